"""Keeps passwords out of everything that is stored or printed."""

import re
from collections.abc import Mapping
from functools import lru_cache

HIDDEN = "***"
REDACTED_BY_SPARK = "*********(redacted)"

_WORDS = (
    r"(?:password|passwd|passphrase|pwd|secret|token|credentials?|jaas\.config|connection[._-]?string|user\.info"
    r"|(?:access|account|api|private|secret|storage|master|encryption)[._-]?key)"
)
_SECRET_KEY = re.compile(rf"{_WORDS}(?![a-z]*(?:_?count|izer|ized))|(?:^|[._-])(?:pass|pw|sas|auth)(?:$|[._-])", re.I)
# A password may hold any character, "@" and "/" included, so it runs to the last "@" of the word.
_IN_ADDRESS = re.compile(r"(://[^\s:/@]*:)(?!\d+[/?;]\S*$|\d+(?:,thrift://\S+)?\?principal=)(?:(\S*)(?=@)|\S*)")
_IN_ORACLE_ADDRESS = re.compile(r"(jdbc:oracle:\w+:[^\s/@]+/)\S*(?=@)", re.I)
_IN_PAIR = re.compile(rf"""((?:{_WORDS}|\bsig) ?= ?)(?:\{{[^}}]*\}}|"[^"]*"|'[^']*'|[^\s&;'"]+)""", re.I)
_IN_LOWER_CASE = re.compile(rf"{_WORDS}|sig")
_ENDS_IN_SECRET = re.compile(rf"(?:{_WORDS}|\bsig) ?= ?(?:\{{[^}}]*|(?!\{{)[^&;]*)\Z", re.I)
# Issuers mark these, so that they can be told anywhere: Databricks, AWS, GitHub, Slack, Google, Stripe, Entra, a JWT.
_TOKEN = re.compile(
    r"(?:dapi|dose)[0-9a-f]{32}|A[KS]IA[A-Z2-7]{16}(?:[\s:,|/][\w+/]{40})?|gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{40,}"
    r"|xox[abprs]-\d[\w-]{20,}|AIza[\w-]{35}|[sr]k_live_[A-Za-z0-9]{20,}|\dQ~[\w.~-]{31,}|eyJ[\w-]{8,200}\.eyJ[\w.-]+"
)
_SHORTEST_TOKEN = 20


def ends_in_secret(address: str) -> bool:
    """Whether a secret's value runs to its end, so that whatever was cut from it may be more of that."""
    return _ENDS_IN_SECRET.search(address) is not None


def redact(text: str) -> str:
    """Hides passwords in addresses and in ``password=...`` pairs, and tokens of a known make."""
    if "@" in text:
        text = _IN_ORACLE_ADDRESS.sub(rf"\1{HIDDEN}", _IN_ADDRESS.sub(_without_password, text))
    if len(text) >= _SHORTEST_TOKEN:
        text = _TOKEN.sub(HIDDEN, text)
    # A search that minds case is several times quicker, and most texts have no such word.
    if "=" not in text or (text.isascii() and not _IN_LOWER_CASE.search(text.lower())):
        return text
    return _IN_PAIR.sub(rf"\1{HIDDEN}", text)


def _without_password(match: re.Match[str]) -> str:
    """A word with no "@" is matched whole, so that it is not searched again from each "://" in it."""
    return match[0] if match[2] is None else match[1] + HIDDEN


@lru_cache(maxsize=4096)
def names_a_secret(key: str) -> bool:
    # A constraint's name says what it checks, as in delta.constraints.has_token.
    return not key.startswith("delta.constraints.") and _SECRET_KEY.search(key) is not None


def redact_values(pairs: Mapping[str, str]) -> dict[str, str]:
    """Hides the secrets among a table's options or properties."""
    return {key: HIDDEN if names_a_secret(key) else redact(value) for key, value in pairs.items()}


def without_secrets(pairs: Mapping[str, str]) -> dict[str, str]:
    """The pairs that may be carried to a target: those with nothing to hide."""
    return {key: value for key, value in redact_values(pairs).items() if HIDDEN not in value}
