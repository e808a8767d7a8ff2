"""Tells the files that may not be for Databricks at all. A repository often keeps them beside those that are."""

import re

from catalift.lint.formats.cells import Cell
from catalift.lint.parse.sql_tokens import statements

OTHER_SCHEMAS = frozenset({"dbo", "sys", "public", "pg_catalog"})
"""Those that other databases come with."""

_OTHER_SQL = re.compile(
    r"""\nGO[ \t\r]*(?:\n|\Z)|\]\.\[|"\."\w+"|\b(?:NOLOCK|NVARCHAR|VARCHAR2|DATETIME2|UNIQUEIDENTIFIER|OPENROWSET"""
    r"|AUTO_?INCREMENT|BIGSERIAL|SERIAL\s+PRIMARY|ON\s+CONFLICT|PLPGSQL|DISTKEY|USE\s+(?:WAREHOUSE|ROLE)(?=\s+\w)"
    r"|CREATE\s+(?:OR\s+REPLACE\s+)?(?:(?:UNIQUE\s+|(?:NON)?CLUSTERED\s+)*INDEX|TRIGGER|SEQUENCE|EXTENSION|STAGE|PROC)"
    r"|CREATE\s+OR\s+ALTER|SELECT\s+TOP\s+\d+|SET\s+NOCOUNT|IDENTITY\s*\(\d+|DECLARE\s+@\w+)\b"
)
_OTHER_RUNTIME = re.compile(r"(?:from|import) +(snowflake\.snowpark|awsglue)\b")
_SQL_EXTENSION = re.compile(r"(?m)^[ \t]*%(?:re)?load_ext +sql\b")
_OWN_SPARK = re.compile(r"""aster\(\s*["']local\b""")
_CATALOG_PLUGIN = re.compile(r"spark\.sql\.catalog\.(?!spark_catalog\b)(\w+)")


def doubt_about(cells: list[Cell]) -> str:
    """Why no fix in this file is safe."""
    for cell in cells:
        is_plain = cell.number is None
        if cell.kind == "sql":
            if is_plain and any(_OTHER_SQL.search("\n" + code.upper()) for _, _, code in statements(cell.text)):
                return "its file seems to be in another database's SQL"
        elif ("snowpark" in cell.text or "awsglue" in cell.text) and (runtime := _OTHER_RUNTIME.search(cell.text)):
            return f"its file imports {runtime[1]}, so it may not run on Databricks"
        elif "load_ext" in cell.text and _SQL_EXTENSION.search(cell.text):
            return "its notebook loads Jupyter's sql extension, which sends SQL to another database"
        elif is_plain and _OWN_SPARK.search(cell.text):
            return "its file starts a local Spark, which has no Unity Catalog"
    return ""


def plugged_catalogs(cells: list[Cell]) -> set[str]:
    """Those that the code gives Spark itself, such as Iceberg's. They stand where a schema would."""
    return {name.lower() for cell in cells for name in _CATALOG_PLUGIN.findall(cell.text)}
