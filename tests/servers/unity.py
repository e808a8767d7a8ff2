"""The open-source Unity Catalog server."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3

from tests.servers import java
from tests.servers.maven import Jars
from tests.servers.process import HOST, ServerError, free_port, listening, run, scratch, serve

JARS = Jars("unity", ("io.unitycatalog:unitycatalog-server:0.8.0",))


@dataclass(frozen=True)
class Unity:
    """`token` is the administrator's, or None with authorization off. Local tables must lie under `root`."""

    url: str
    token: str | None
    root: Path
    log: Path

    def request(self, method: str, path: str, body: object = None) -> Any:
        """Call the catalog API as the administrator, as in `request("GET", "tables/main.sales.orders")`."""
        return self._call(method, f"2.1/unity-catalog/{path}", body)

    def add_user(self, email: str) -> None:
        user = {"displayName": email, "emails": [{"value": email, "primary": True}]}
        self._call("POST", "1.0/unity-control/scim2/Users", user)

    def _call(self, method: str, path: str, body: object) -> Any:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with urllib3.PoolManager(headers=headers, retries=False, timeout=120) as pool:
            response = pool.request(method, f"{self.url}/api/{path}", json=body)
        if response.status >= 400:
            raise ServerError(f"{method} {path} gave {response.status}: {response.data.decode()}")
        return response.json() if response.data.startswith(b"{") else None


@contextmanager
def unity_catalog(*, authorization: bool = True, also_allow: Iterable[Path] = ()) -> Iterator[Unity]:
    """Run an empty catalog. It accepts tables under the folder for temporary files, and under `also_allow`."""
    root = Path(tempfile.gettempdir()).resolve()
    roots = ",".join(map(str, [root, *also_allow]))
    with scratch("unity") as folder, free_port() as port:
        (folder / "etc/conf").mkdir(parents=True)
        (folder / "etc/conf/server.properties").write_text(
            f"server.authorization={'enable' if authorization else 'disable'}\nserver.external-local-roots={roots}\n"
        )
        command = [*java.command("io.unitycatalog.server.UnityCatalogServer", JARS.fetch(), folder), "-p", str(port)]
        with serve("Unity Catalog", command, folder, ready=lambda: listening(port), env=java.environment()) as log:
            yield Unity(f"http://{HOST}:{port}", _admin_token(folder) if authorization else None, root, log)


def _admin_token(folder: Path) -> str:
    command = java.command("io.unitycatalog.server.security.AdminTokenCommand", JARS.fetch(), folder)
    return run(command, folder, env=java.environment()).split()[-1]
