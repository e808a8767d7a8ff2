"""Runs in fakesnow's own environment: `python fakesnow_server.py HOST PORT`."""

import sys

import duckdb
import uvicorn
from fakesnow import transforms
from sqlglot import exp

_connect, _to_decimal = duckdb.connect, transforms.to_decimal


def connect_offline(*arguments, config, **named):
    return _connect(*arguments, config=config | {"autoinstall_known_extensions": False}, **named)


def to_decimal(node):
    """Adds what fakesnow lacks: TO_NUMBER with the format for hexadecimal digits."""
    if isinstance(node, exp.ToNumber) and node.args.get("format") and set(node.args["format"].name) == {"X"}:
        return exp.cast(exp.DPipe(this=exp.Literal.string("0x"), expression=node.this), "bigint")
    return _to_decimal(node)


if __name__ == "__main__":
    duckdb.connect, transforms.to_decimal = connect_offline, to_decimal
    uvicorn.run("fakesnow.server:app", host=sys.argv[1], port=int(sys.argv[2]))
