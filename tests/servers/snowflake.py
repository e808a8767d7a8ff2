"""fakesnow as a server, for the real Snowflake driver to talk to.

It needs an older sqlglot than catalift does, so it has an environment of its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.servers.process import HOST, free_port, listening, scratch, serve
from tests.servers.pypi import Environment

PACKAGES = Environment("fakesnow", ("fakesnow[server]==0.12.1", "snowflake-connector-python<5"))
NO_PROBES = {"SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true"}
# -P keeps this folder off its path, where this file would shadow the driver.
_SERVER = ("-P", Path(__file__).with_name("fakesnow_server.py"))


@contextmanager
def snowflake_server() -> Iterator[str]:
    """Yields an address."""
    python = PACKAGES.fetch()
    with (
        scratch("fakesnow") as folder,
        free_port() as port,
        serve("fakesnow", [python, *_SERVER, HOST, str(port)], folder, ready=lambda: listening(port), env=NO_PROBES),
    ):
        yield f"snowflake://fake:snow@fakesnow/SHOP/PUBLIC?host={HOST}&port={port}&protocol=http"
