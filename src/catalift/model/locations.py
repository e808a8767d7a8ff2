"""Storage locations, in one spelling.

A location is ``scheme://authority/path`` with no slash at its end. As in Hadoop and the metastore, the path is
literal: ``%2F`` in it is three characters of a folder's name.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

_PARTS = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*):)?(?://([^/]*))?(.*)", re.S)
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")
_ESCAPED_IN_FOLDERS = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")


def split(location: str) -> tuple[str, str, str]:
    """The scheme, authority and path. A bare path is a local file."""
    match = _PARTS.fullmatch(location)
    assert match is not None
    return (match[1] or "file").lower(), match[2] or "", match[3]


def normalize(location: str) -> str:
    """The one spelling of an absolute location."""
    scheme, authority, path = split(location)
    if not path.startswith("/") or path.endswith("/") or "//" in path or "/." in path:
        path = posixpath.normpath("/" + path.lstrip("/")).rstrip("/")
    return f"{scheme}://{authority}{path}"


def scheme_of(location: str) -> str:
    return location.partition(":")[0]


def is_within(location: str, folder: str) -> bool:
    """Whether it is the folder or lies below it, on a path boundary."""
    return location == folder or location.startswith(folder + "/")


def ancestors(location: str) -> Iterator[str]:
    """The folders above a location, nearest first."""
    root = location.find("://") + 3
    while (cut := location.rfind("/", root)) >= 0:
        location = location[:cut]
        yield location


def partition_folder(column: str, value: str | None) -> str:
    """The ``column=value`` folder name, escaped as Hive and Spark do."""
    return f"{_escape(column)}={_escape(value) if value else NULL_PARTITION}"


def parse_partition_folder(folder: str) -> tuple[str, str | None] | None:
    """The column and value that a folder's name spells, if it spells any."""
    column, equals, value = folder.partition("=")
    if not (column and equals and value):
        return None
    # Hive escapes single characters, not UTF-8 bytes.
    return unquote(column, "latin-1"), None if value == NULL_PARTITION else unquote(value, "latin-1")


def _escape(text: str) -> str:
    return _ESCAPED_IN_FOLDERS.sub(lambda match: f"%{ord(match[0]):02X}", text)


def from_user(text: str) -> str:
    """A location as typed on a command line: a URL, or a local path that may be relative."""
    if _URL.match(text):
        return normalize(text)
    return normalize("file://" + os.path.abspath(os.path.expanduser(text)))


def for_user(location: str) -> str:
    """A location as people write it: a local one is a plain path."""
    return location.removeprefix("file://")


def from_uri(uri: str, folder: str) -> str:
    """The location of a percent-encoded path, as logs hold them. It may be relative to the folder."""
    path = unquote(uri)
    if _URL.match(uri):
        return normalize(path)
    if uri.startswith("/"):
        scheme, authority, _ = split(folder)
        return normalize(f"{scheme}://{authority}{path}")
    return normalize(f"{folder}/{path}")


def to_uri(location: str) -> str:
    scheme, authority, path = split(location)
    return f"{scheme}://{authority}{quote(path, safe='/=')}"
