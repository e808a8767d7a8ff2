"""Azure's blob storage: Microsoft's emulator, Azurite. It has no hierarchical namespace."""

import base64
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tests.servers import npm
from tests.servers.database import PASSWORD, USER
from tests.servers.process import HOST, free_port, listening, scratch, serve

PACKAGE = npm.Package("azurite", "3.37.0")
KEY = base64.b64encode(PASSWORD.encode()).decode()
SETTINGS = ("--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry", "--silent")


@dataclass(frozen=True)
class Azure:
    port: int

    @property
    def connection_string(self) -> str:
        return f"AccountName={USER};AccountKey={KEY};BlobEndpoint=http://{HOST}:{self.port}/{USER}"

    @property
    def environment(self) -> dict[str, str]:
        """The variables that lead a client here."""
        return {"AZURE_STORAGE_CONNECTION_STRING": self.connection_string}

    @cached_property
    def client(self) -> Any:
        """Microsoft's, to see the server without going through catalift."""
        from azure.storage.blob import BlobServiceClient

        return BlobServiceClient.from_connection_string(self.connection_string)

    def create_bucket(self, name: str | None = None) -> str:
        """Return the location of a new, empty container."""
        name = name or f"test-{uuid.uuid4().hex[:12]}"
        self.client.create_container(name)
        return f"abfss://{name}@{USER}.dfs.core.windows.net"


@contextmanager
def azurite() -> Iterator[Azure]:
    with scratch("azure") as folder, free_port() as port:
        command = [PACKAGE.fetch() / "azurite-blob", f"--blobHost={HOST}", f"--blobPort={port}", *SETTINGS]
        environment = npm.environment() | {"AZURITE_ACCOUNTS": f"{USER}:{KEY}"}
        with serve("Azurite", command, folder, ready=lambda: listening(port), env=environment):
            yield Azure(port)
