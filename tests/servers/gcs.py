"""Google Cloud Storage, as a third party emulates it. It checks no credentials."""

import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import urllib3

from tests.servers.process import HOST, free_port, listening, scratch, serve


@dataclass(frozen=True)
class Gcs:
    port: int

    @property
    def environment(self) -> dict[str, str]:
        """The variables that lead a client here."""
        return {"STORAGE_EMULATOR_HOST": f"http://{HOST}:{self.port}"}

    def create_bucket(self) -> str:
        """Return the location of a new, empty bucket."""
        name = f"test-{uuid.uuid4().hex[:12]}"
        with urllib3.PoolManager(retries=False) as pool:
            pool.request("POST", f"http://{HOST}:{self.port}/storage/v1/b?project=test", json={"name": name})
        return f"gs://{name}"


@contextmanager
def gcs_emulator() -> Iterator[Gcs]:
    with scratch("gcs") as folder, free_port() as port:
        command = [sys.executable, "-m", "gcp_storage_emulator", "start", f"--host={HOST}", f"--port={port}"]
        with serve("GCS", [*command, "--in-memory", "--quiet"], folder, ready=lambda: listening(port)):
            yield Gcs(port)
