"""The two ways in which text or a setting can fail to give a value."""

from catalift.model.errors import CataliftError

REWRITE = "Pass --engine sc://HOST:PORT, so that Spark reads it"


class MalformedError(Exception):
    """Spark cannot read the text either. Unless told to fail, it gives NULL."""


class NeedsSparkError(CataliftError):
    """Spark reads this, and catalift cannot be sure of reading it the same way."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, REWRITE)


def unsure(what: str, text: str) -> NeedsSparkError:
    return NeedsSparkError(f"holds the {what} {text[:80]!r}, which catalift cannot be sure of reading as Spark does")
