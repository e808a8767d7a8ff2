"""How one request to Databricks goes wrong. What ends a whole run is a ``FatalError``."""

from catalift.model.errors import CataliftError


class RefusedError(CataliftError):
    """The workspace answered one request with an error."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(f"Databricks answered {status}: {message}")
        self.status = status
        self.code = code
        """Such as ``PERMISSION_DENIED``. Empty where the answer has none."""


class UnknownOutcomeError(CataliftError):
    """A change was sent and no answer came back. It may have taken effect, or may yet, so look before repeating it."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"It is not known whether the change took effect: {cause}", "Run again, which looks first")
