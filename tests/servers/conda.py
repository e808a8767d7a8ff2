"""Programs from conda-forge, installed with no need for root or for conda itself."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import rattler

from tests.servers.cache import ROOT, cached


@dataclass(frozen=True)
class Programs:
    name: str
    specs: tuple[str, ...]

    def fetch(self) -> Path:
        """Return the prefix that holds the programs, under `bin`."""
        return cached(self.name, repr(self.specs), lambda prefix: asyncio.run(self._download(prefix)))

    def install_copy(self, prefix: Path) -> Path:
        """Install the cached packages once more, for a user who cannot read the cache."""
        records = [rattler.PrefixRecord.from_path(path) for path in self.fetch().glob("conda-meta/*.json")]
        asyncio.run(_install(records, prefix))
        return prefix

    async def _download(self, prefix: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            self.specs,
            gateway=rattler.Gateway(cache_dir=ROOT / "conda-index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await _install(records, prefix)


async def _install(records: list[rattler.RepoDataRecord], prefix: Path) -> None:
    await rattler.install(records, prefix, cache_dir=ROOT / "conda-packages", show_progress=False)
