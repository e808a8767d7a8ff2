"""Python packages that need an environment of their own."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.servers.cache import cached
from tests.servers.process import run


@dataclass(frozen=True)
class Environment:
    name: str
    packages: tuple[str, ...]

    def fetch(self) -> Path:
        """Return the environment's Python."""
        return cached(self.name, repr((self.packages, sys.version)), self._install) / "env/bin/python"

    def _install(self, folder: Path) -> None:
        uv = os.environ.get("UV", "uv")
        run([uv, "venv", "--no-project", "--python", sys.executable, "env"], folder)
        run([uv, "pip", "install", "--compile-bytecode", "--python", "env", *self.packages], folder)
