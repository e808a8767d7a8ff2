"""Files by location. Every other module reaches storage through these functions."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from catalift.model import locations
from catalift.model.errors import CataliftError

SCHEMES = frozenset({"file"})
_DRAFT = ".catalift-draft-"


class File(msgspec.Struct, frozen=True, gc=False):
    location: str
    size: int
    modified: int
    """Nanoseconds since 1970."""

    @property
    def name(self) -> str:
        return self.location.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.location.rpartition("/")[0]


def path_of(location: str) -> str:
    """The name by which a connection from ``duck.connect`` reads a location."""
    scheme, _, path = locations.split(location)
    if scheme not in SCHEMES:
        raise CataliftError(f"{location} is on {scheme} storage, which catalift cannot read yet")
    return path or "/"


def real(location: str) -> str:
    """The location with symbolic links followed, for telling whether two overlap."""
    if locations.scheme_of(location) != "file":
        return location
    return locations.normalize("file://" + os.path.realpath(path_of(location)))


def walk(location: str, enter: Callable[[str], bool] = lambda _: True) -> list[File]:
    """The files below a folder, sorted, or the one file at the location. ``enter`` picks subfolders by name.

    Raises ``FileNotFoundError`` where there is neither.
    """
    found: list[File] = []
    folders = [location]
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(path_of(folder)))
        except NotADirectoryError:
            return [stat(location)]
        for entry in entries:
            if not entry.is_dir():
                # A writer's temporary file can vanish between the listing and this call.
                with suppress(FileNotFoundError):
                    status = entry.stat()
                    found.append(File(f"{folder}/{entry.name}", status.st_size, status.st_mtime_ns))
            elif enter(entry.name):
                folders.append(f"{folder}/{entry.name}")
    return sorted(found, key=lambda file: file.location)


def contents(folder: str) -> tuple[list[File], list[str]]:
    """A folder's own files, and the names of its subfolders. Nothing deeper is listed.

    Raises ``FileNotFoundError`` where there is no such folder.
    """
    subfolders: list[str] = []

    def note(name: str) -> bool:
        subfolders.append(name)
        return False

    return walk(folder, note), sorted(subfolders)


def names_in(folder: str) -> list[str]:
    """The names of a folder's files and subfolders. One that does not exist has none."""
    try:
        return sorted(os.listdir(path_of(folder)))
    except (FileNotFoundError, NotADirectoryError):
        return []


def stat(location: str) -> File:
    status = os.stat(path_of(location))
    return File(location, status.st_size, status.st_mtime_ns)


def read(location: str) -> bytes:
    with open(path_of(location), "rb") as file:
        return file.read()


def open_input(location: str) -> Any:
    """A seekable pyarrow file."""
    import pyarrow

    return pyarrow.OSFile(path_of(location))


@contextmanager
def writing(location: str, *, exclusive: bool = False) -> Iterator[str]:
    """A local path to write to. The file appears at the location whole or not at all.

    With ``exclusive`` a file that is already there stays, and ``FileExistsError`` is raised.
    """
    path = path_of(location)
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    draft = f"{folder}/{_DRAFT}{uuid.uuid4().hex}"
    try:
        yield draft
        (os.link if exclusive else os.replace)(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def is_draft(name: str) -> bool:
    """Whether a file is one that a killed run left half written."""
    return name.startswith(_DRAFT)


def write(location: str, data: bytes, *, exclusive: bool = False) -> None:
    with writing(location, exclusive=exclusive) as draft, open(draft, "wb") as file:
        file.write(data)


def copy(source: str, destination: str) -> None:
    with writing(destination) as draft:
        shutil.copyfile(path_of(source), draft)


def remove(location: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path_of(location))


def is_file(location: str) -> bool:
    return os.path.isfile(path_of(location))


def prune(location: str) -> None:
    """Removes a folder, if nothing but empty folders is left in it."""
    for folder, _, _ in os.walk(path_of(location), topdown=False):
        with suppress(OSError):
            os.rmdir(folder)
