"""Listings whose every page has the token of the next."""

from collections.abc import Callable, Iterator
from typing import Any


def paged(ask: Callable[[dict[str, str]], Any], key: str) -> Iterator[Any]:
    """The items under a key. ``ask`` adds what it is given to its request. An empty page may not be the last."""
    place: dict[str, str] = {}
    while True:
        page = ask(place)
        yield from page.get(key) or ()
        if not (token := page.get("next_page_token")):
            return
        place = {"page_token": token}
