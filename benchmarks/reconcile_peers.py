"""One peer's comparison: `python reconcile_peers.py PEER LEFT RIGHT [ADDRESS]`. It prints how many rows differ.

It imports nothing of catalift's, since some peers run in environments of their own.
"""

import sys
import tempfile

KEY = ["l_orderkey", "l_linenumber"]
OFFLINE = {"autoinstall_known_extensions": False, "preserve_insertion_order": False}


def decode(left, right):
    import duckdb

    with duckdb.connect(config=OFFLINE) as connection:
        for file in (left, right):
            # Unlike count or max, last cannot be answered from the footers.
            connection.execute(f"SELECT last(COLUMNS(*)) FROM '{file}'").fetchall()
    return 0


def except_all(left, right):
    import duckdb

    with (
        tempfile.TemporaryDirectory() as spill,
        duckdb.connect(config=OFFLINE | {"temp_directory": spill}) as connection,
    ):
        query = "SELECT count(*) FROM (FROM '{}' EXCEPT ALL FROM '{}')"
        return sum(
            connection.execute(query.format(*files)).fetchall()[0][0] for files in ((left, right), (right, left))
        )


def reladiff(left, right):
    import duckdb
    from reladiff import connect_to_table, diff_tables

    with tempfile.TemporaryDirectory() as folder:
        with duckdb.connect(f"{folder}/peer.duckdb", config=OFFLINE) as connection:
            connection.execute(f"CREATE VIEW a AS FROM '{left}'; CREATE VIEW b AS FROM '{right}'")
            others = tuple(name for name in connection.sql("FROM a").columns if name not in KEY)
        tables = (connect_to_table(f"duckdb://{folder}/peer.duckdb", name, tuple(KEY)) for name in "ab")
        return sum(1 for _ in diff_tables(*tables, extra_columns=others))


def datacompy(left, right):
    import polars
    from datacompy import PolarsCompare

    found = PolarsCompare(polars.read_parquet(left), polars.read_parquet(right), join_columns=KEY)
    changed = len(found.intersect_rows) - found.count_matching_rows()
    return 2 * changed + len(found.df1_unq_rows) + len(found.df2_unq_rows)


def sha256_join(left, right, address):
    from pyspark.sql.connect.session import SparkSession

    spark = SparkSession.builder.remote(address).create()
    text = ", ".join(f"coalesce(trim(CAST({name} AS STRING)), '')" for name in spark.read.parquet(left).columns)
    a, b = (f"(SELECT sha2(concat_ws('|', {text}), 256) AS h FROM parquet.`{file}`)" for file in (left, right))
    return spark.sql(
        f"SELECT count(*) FROM {a} a FULL JOIN {b} b ON a.h = b.h WHERE a.h IS NULL OR b.h IS NULL"
    ).first()[0]


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
