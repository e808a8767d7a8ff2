"""Google Cloud Storage."""

import datetime
import os
from contextlib import suppress
from typing import IO, Any, Self
from urllib.parse import urlsplit

from pyarrow.fs import GcsFileSystem

from catalift.model.errors import needs_extra
from catalift.storage.stores import CHUNK, DeniedError, LoginError, Store
from catalift.storage.stores.remote import Fault, Remote, size_of

with needs_extra("gcs", LoginError):
    from google.cloud.storage import Client
    from google.cloud.storage.retry import DEFAULT_RETRY

_PATIENCE = 15


def connect(root: str) -> Store:
    return Gcs(root).checked()


class Gcs(Remote):
    service = "Google Cloud Storage"
    advice = "Run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS"
    faults = {  # noqa: RUF012
        Fault.NO_BUCKET: r"^NotFound: .*(/o\?|bucket does not exist)",
        Fault.MISSING: r"^NotFound",
        Fault.TAKEN: r"^PreconditionFailed",
        Fault.LOGIN: r"^(DefaultCredentialsError|RefreshError|Unauthorized)|Status\(UNAUTHENTICATED",
        Fault.DENIED: r"^(Forbidden|PermissionError)|Status\(PERMISSION_DENIED",
        Fault.DOWN: r"^(RetryError|ConnectionError|TransportError|ServiceUnavailable)|Status\(UNAVAILABLE",
    }

    def __init__(self, root: str) -> None:
        super().__init__(root)
        emulator = urlsplit(os.environ.get("STORAGE_EMULATOR_HOST", ""))
        elsewhere = {"anonymous": True, "scheme": emulator.scheme, "endpoint_override": emulator.netloc}
        self._retry = DEFAULT_RETRY.with_timeout(_PATIENCE)
        with self.explained(root):
            self._bucket = Client(project=None).bucket(self.bucket)
            patience = datetime.timedelta(seconds=_PATIENCE)
            self._filesystem = GcsFileSystem(retry_time_limit=patience, **(elsewhere if emulator.netloc else {}))

    def filesystem(self) -> Any:
        return self._filesystem

    def checked(self) -> Self:
        """To pyarrow, a missing bucket is a missing folder."""
        with suppress(DeniedError), self.explained(self.root):
            list(self._bucket.list_blobs(max_results=1, retry=self._retry))
        return self

    def upload(self, stream: IO[bytes], key: str, exclusive: bool) -> None:
        self._bucket.blob(key, chunk_size=CHUNK).upload_from_file(
            stream, size=size_of(stream), if_generation_match=0 if exclusive else None, retry=self._retry
        )

    def duplicate(self, other: Self, source: str, key: str, size: int) -> None:
        self._filesystem.copy_file(f"{other.bucket}/{source}", f"{self.bucket}/{key}")

    def delete(self, key: str) -> None:
        self._bucket.delete_blob(key, retry=self._retry)
