"""Programs from the machine's own Debian or Ubuntu archive, unpacked with no need for root."""

import sysconfig
from dataclasses import dataclass
from pathlib import Path

from tests.servers.cache import cached
from tests.servers.process import run


@dataclass(frozen=True)
class Packages:
    name: str
    packages: tuple[str, ...]

    def fetch(self) -> Path:
        """Return the folder that holds them, and the libraries that the machine lacks, as `/` would."""
        return cached(self.name, repr(self.packages), self._download)

    def environment(self) -> dict[str, str]:
        libraries = f"lib/{sysconfig.get_config_var('MULTIARCH')}"
        return {"LD_LIBRARY_PATH": f"{self.fetch()}/usr/{libraries}:{self.fetch()}/{libraries}"}

    def _download(self, folder: Path) -> None:
        apt = ["apt-get", "-qq", "-o", "Debug::NoLocking=true"]
        for setting, name in ("State::lists", "lists"), ("Cache::archives", "archives"):
            (folder / name / "partial").mkdir(parents=True)
            apt += ["-o", f"Dir::{setting}={folder / name}"]
        apt += ["-o", f"Dir::Cache={folder}"]
        run([*apt, "update"], folder)
        run([*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *self.packages], folder)
        for package in folder.glob("archives/*.deb"):
            run(["dpkg-deb", "--extract", package, "."], folder)
