"""The embedded DuckDB, set up one way for every use."""

import shutil
import tempfile
import weakref

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    """A database in memory that downloads nothing and spills to a private folder. Give each thread a ``cursor()``."""
    spill = tempfile.mkdtemp(prefix="catalift-")
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            # A cached block would hide a file that has changed since, and hold memory that is never read twice.
            "enable_external_file_cache": False,
            "preserve_insertion_order": False,
            "temp_directory": spill,
        }
    )
    weakref.finalize(connection, shutil.rmtree, spill, ignore_errors=True)
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL enable_geoparquet_conversion = false")
    return connection
