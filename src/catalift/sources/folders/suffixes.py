"""What a file's name says of its format."""

_FORMATS = {
    "parquet": "parquet",
    "parq": "parquet",
    "pq": "parquet",
    "csv": "csv",
    "tsv": "csv",
    "psv": "csv",
    "json": "json",
    "jsonl": "json",
    "ndjson": "json",
    "orc": "orc",
    "avro": "avro",
}
_CODECS = {"gz", "gzip", "bz2", "zst", "zstd", "deflate", "snappy", "lz4"}


def format_of(name: str) -> str | None:
    suffixes = [suffix for suffix in name.lower().split(".")[1:] if suffix not in _CODECS]
    return _FORMATS.get(suffixes[-1]) if suffixes else None
