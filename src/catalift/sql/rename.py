"""The edits that give a table another name, and keep the columns that mention it resolving."""

from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

from catalift.sql.quoting import backtick, spark_name
from catalift.sql.references import Name, TableUse, words
from catalift.sql.splice import Edit
from catalift.sql.tokens import unreadable

_FIX = "Give the table an alias, and use that to qualify its columns"


def rename(text: str, use: TableUse, new: Sequence[str], prefixes: Container[str]) -> Iterator[Edit]:
    """``prefixes`` are the words that may be used as a table's bare name in the text."""
    old = use.name[-1]
    yield from respell(text, use.name, len(use.name), new)
    # The old name as an alias keeps t.col resolving, and keeps the new name from capturing another table's columns.
    bare = new[-1].lower()
    needs_alias = not use.aliased and bare != old.word and (old.word in prefixes or bare in prefixes)
    if needs_alias:
        if use.alias_at is None:
            raise unreadable(text, old.start, "there is no telling where the renamed table's alias goes", _FIX)
        yield Edit(use.alias_at, use.alias_at, f" AS {spark_name(old.word)}")
    for column, length, unique in use.qualifiers:
        if needs_alias and not unique:
            raise unreadable(text, column[0].start, f"two tables are called {old.word}, and one is renamed", _FIX)
        yield from respell(text, column, length, [old.word] if needs_alias else new)


def respell(text: str, name: Name, length: int, new: Sequence[str]) -> Iterator[Edit]:
    """Replaces the first ``length`` parts of a name. A part that stays keeps its case and quotes."""
    if [word.lower() for word in new] == list(words(name[:length])):
        return
    if any(a.start == b.start for a, b in pairwise(name)) or text[name[0].end - 1] == ")":
        # IDENTIFIER(...) gives way to the name that it spells.
        rest = [word if word == "*" else spark_name(word) for word in words(name[length:])]
        yield Edit(name[0].start, name[-1].end, ".".join([spark_name(*new), *rest]))
        return
    added = len(new) - length
    if added > 0:
        yield Edit(name[0].start, name[0].start, spark_name(*new[:added]) + ".")
    elif added < 0:
        yield Edit(name[0].start, name[-added].start, "")
    for part, word in zip(reversed(name[:length]), reversed(new), strict=False):
        if part.word != word.lower():
            yield Edit(part.start, part.end, backtick(word) if text[part.start] == "`" else spark_name(word))
