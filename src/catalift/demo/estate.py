"""Harbour Roasters: a coffee company's metastore and files, with the untidiness that real ones have."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import duckdb
from msgspec.structs import replace

from catalift.demo.metastore import write_metastore
from catalift.demo.writers import Writer
from catalift.model import locations
from catalift.model.catalog import SKIP_MARK
from catalift.model.errors import FatalError
from catalift.model.objects import Column, Function, HiveObject, Schema, Table, View
from catalift.storage import duck

_HIVE = "org.apache.hadoop.hive"
_METASTORE = "metastore.db"
GRANTS_FILE = "grants.csv"

_GRANTS = """\
principal,action_type,catalog,database,table
users,USAGE,hive_metastore,,
analysts,SELECT,hive_metastore,sales,
analysts,SELECT,hive_metastore,web,
contractors,DENIED_SELECT,hive_metastore,sales,customers
sales-team,OWN,hive_metastore,sales,customers
sales-team,OWN,hive_metastore,sales,orders
dara@harbour.example,SELECT,hive_metastore,finance,budget
"""

_SEED = """
CREATE MACRO pick(n, choices) AS choices[1 + CAST(hash(n) % len(choices) AS INTEGER)];
CREATE TABLE products AS
    SELECT CAST(row_number() OVER (ORDER BY origin, grams) AS INTEGER) AS product_id,
        origin || ' ' || grams || ' g' AS name,
        origin, CAST(grams * 0.034 + length(origin) / 2 AS DECIMAL(8, 2)) AS price
    FROM unnest(['Brazil', 'Colombia', 'Ethiopia', 'Guatemala', 'Kenya', 'Sumatra']) AS o(origin),
        unnest([250, 500, 1000]) AS g(grams);
CREATE TABLE customers AS
    SELECT n AS customer_id,
        pick(n, ['Ana', 'Björn', 'Chidi', 'Dara', 'Emre', 'Fen', 'Grace']) || ' '
            || pick(-n, ['Okafor', 'Novak', 'O''Neill', 'Sato', 'Haddad']) AS name,
        {'city': pick(n, ['Lisbon', 'Leeds', 'Lyon', 'Leipzig']),
            'country': pick(n, ['PT', 'GB', 'FR', 'DE'])} AS address,
        DATE '2021-01-01' + CAST(hash(n) % 1400 AS INTEGER) AS joined
    FROM range(1, 2001) AS t(n);
CREATE TABLE orders AS
    SELECT n AS order_id, CAST(1 + hash(n) % 2000 AS BIGINT) AS customer_id, product_id,
        CAST(1 + n % 3 AS INTEGER) AS quantity, CAST(price * (1 + n % 3) AS DECIMAL(10, 2)) AS amount,
        make_timestamptz(1735718400000000 + n * 259000000) AS placed_at, strftime(placed_at, '%Y-%m') AS month
    FROM range(1, 60001) AS t(n) JOIN products ON product_id = 1 + hash(-n) % 18;
"""


def build(folder: Path, export: str) -> str:
    """Writes the estate into an empty folder, unless it is there already, and returns its metastore's address.

    Beside it goes an export of the products, in which one price is wrong.
    """
    metastore = folder.resolve() / _METASTORE
    if not (metastore.exists() and (folder / "lake").is_dir()):
        if folder.exists() and any(folder.iterdir()):
            raise FatalError(f"{folder} is not empty", "Give the demo a new folder")
        with closing(duck.connect()) as connection:
            write_metastore(metastore, list(_objects(connection, locations.from_user(str(metastore.parent)))))
            planted = "SELECT * REPLACE (price + 0.01 * (product_id = 7)::INTEGER AS price) FROM products"
            connection.sql(f"{planted} ORDER BY product_id").write_csv(str(metastore.with_name(export)))
    if not (folder / GRANTS_FILE).exists():
        (folder / GRANTS_FILE).write_text(_GRANTS)
    return f"sqlite:///{metastore}"


def _objects(connection: duckdb.DuckDBPyConnection, root: str) -> Iterator[HiveObject]:
    connection.execute(_SEED)
    writer = Writer(connection, root)
    for name, comment in ("sales", "Orders and customers"), ("web", "The online shop"), ("finance", "Month-end"):
        yield Schema(name, f"{root}/warehouse/{name}.db", comment, owner="data-platform")
    for item in (*_sales(writer), *_web(writer), *_finance(writer)):
        yield replace(item, owner=f"{item.schema}-team")


def _sales(writer: Writer) -> Iterator[Table | View]:
    orders = writer.parquet("sales.orders", "FROM orders", partition="month")
    yield replace(orders, comment="One row for each order", properties={"retention": "7 years"})
    customers = writer.delta(
        "sales.customers",
        "FROM customers WHERE joined < '2024-01-01'",
        "FROM customers WHERE joined >= '2024-01-01'",
        managed=True,
    )
    yield customers
    products = writer.parquet("sales.products", "FROM products", managed=True)
    yield replace(products, serde=f"{_HIVE}.ql.io.parquet.serde.ParquetHiveSerDe")
    yield replace(
        writer.parquet("sales.orders_backup", "FROM orders LIMIT 100", managed=True), properties={SKIP_MARK: "true"}
    )
    yield _view(
        "sales.revenue_by_origin",
        "-- For the Monday meeting\n"
        "SELECT p.origin, count(*) AS orders, sum(o.amount) AS revenue\n"
        "FROM orders o JOIN products p USING (product_id)\nGROUP BY p.origin",
        origin="string",
        orders="bigint",
        revenue="decimal(20,2)",
    )
    yield _view(
        "sales.daily_totals",
        "SELECT to_date(refunded_at) AS day, sum(amount) AS total FROM sales.refunds GROUP BY 1",
        day="date",
        total="decimal(20,2)",
    )


def _web(writer: Writer) -> Iterator[Table | View | Function]:
    visits = writer.parquet(
        "web.visits",
        "SELECT order_id AS visit_id, pick(order_id, ['/', '/shop', '/basket']) AS page, month FROM orders",
        partition="month",
    )
    yield writer.archive_first_partition(visits)
    yield writer.delta(
        "web.reviews",
        "SELECT order_id, CAST(1 + hash(order_id) % 5 AS INTEGER) AS stars FROM orders WHERE order_id % 9 = 0",
    )
    sessions = writer.empty("web.sessions", Column("session_id", "bigint"), Column("started", "timestamp"))
    yield replace(sessions, format="orc", serde=f"{_HIVE}.ql.io.orc.OrcSerde", transactional=True)
    yield Function("web", "parse_agent", "com.harbour.udf.ParseAgent", ("hdfs:///lib/harbour-udfs.jar",))


def _finance(writer: Writer) -> Iterator[Table | View]:
    planned = 'CAST(sum(price) * 4500 AS DECIMAL(12, 2)) AS "Planned Revenue"'
    budget = f'SELECT origin AS "Origin", {planned} FROM products GROUP BY 1'
    yield writer.parquet("finance.budget", budget, managed=True)
    yield _view(
        "finance.against_budget",
        "WITH actual AS (SELECT origin, revenue FROM sales.revenue_by_origin)\n"
        "SELECT actual.origin, revenue - `Planned Revenue` AS ahead_by\n"
        "FROM actual JOIN budget ON budget.Origin = actual.origin",
        origin="string",
        ahead_by="decimal(21,2)",
    )


def _view(key: str, text: str, **columns: str) -> View:
    schema, name = key.split(".")
    typed = tuple(Column(column, kind) for column, kind in columns.items())
    return View(schema, name, typed, text=text, context=("spark_catalog", schema), query_columns=tuple(columns))
