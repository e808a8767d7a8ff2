"""Programs from npm, with a Node of their own."""

import os
from dataclasses import dataclass
from pathlib import Path

from tests.servers.cache import ROOT, cached
from tests.servers.conda import Programs
from tests.servers.process import run

NODE = Programs("node", ("nodejs=24",))


@dataclass(frozen=True)
class Package:
    name: str
    version: str

    def fetch(self) -> Path:
        """Return the folder that holds the package's programs."""
        return cached(self.name, self.version, self._download) / "node_modules/.bin"

    def _download(self, folder: Path) -> None:
        quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        command = [NODE.fetch() / "bin/npm", "install", "--prefix=.", f"--cache={ROOT / 'npm-packages'}", *quiet]
        run([*command, f"{self.name}@{self.version}"], folder, env=environment())


def environment() -> dict[str, str]:
    return {"PATH": f"{NODE.fetch() / 'bin'}{os.pathsep}{os.environ['PATH']}"}
