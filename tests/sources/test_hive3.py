"""What only Hive 3 has."""

import pytest

from catalift.sources.formats import HIVE_FORMATS
from tests.sources.hive_admin import ROLE, USER, admin, idl, storage, table
from tests.sources.reading import read

SCHEMA = "sources_three"


@pytest.fixture(scope="module")
def created(hive3, postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    with admin(hive3) as hive:
        hive.create_catalog(idl.CreateCatalogRequest(idl.Catalog("sources_other", f"file:{folder}/other")))
        for catalog in "hive", "sources_other":
            hive.create_database(idl.Database(SCHEMA, catalog, f"file:{folder}/{catalog}", {}, "etl", USER, catalog))
            hive.create_table(table(SCHEMA, f"in_{catalog}", storage(folder / catalog / "t"), catName=catalog))
        for name in "acid", "insert_only":
            marks = {"transactional": "true", "transactional_properties": "insert_only"}
            orc = storage(folder / name, classes=HIVE_FORMATS["orc"])
            hive.create_table(table(SCHEMA, name, orc, "", marks, "MANAGED_TABLE", ownerType=ROLE))
        text = {"viewOriginalText": "select id from acid", "viewExpandedText": "select `id` from `acid`"}
        hive.create_table(table(SCHEMA, "summary", storage(folder / "summary"), kind="MATERIALIZED_VIEW", **text))
    # A metastore without the query engine's classes refuses to create a full ACID table.
    with postgres.connect(hive3.database.name) as connection:
        connection.execute(
            """UPDATE "TABLE_PARAMS" SET "PARAM_VALUE" = 'default' WHERE "PARAM_KEY" = 'transactional_properties'
            AND "TBL_ID" = (SELECT max("TBL_ID") FROM "TBLS" WHERE "TBL_NAME" = 'acid')"""
        )


@pytest.fixture(scope="module", params=["address", "database_url"])
def found(request, created, hive3):
    return read(getattr(hive3, request.param), SCHEMA)


def test_other_catalogs_are_left_out(found):
    assert found[SCHEMA].comment == "hive"
    assert {item.name for item in found.values()} == {SCHEMA, "in_hive", "acid", "insert_only", "summary"}


@pytest.mark.parametrize("name", ["acid", "insert_only"])
def test_transactional_tables_are_read(found, name):
    acid = found[f"{SCHEMA}.{name}"]
    assert (acid.transactional, acid.managed, acid.format, acid.owner, acid.problem) == (True, True, "orc", "etl", None)


def test_a_materialized_view(found):
    view = found[f"{SCHEMA}.summary"]
    assert (view.kind, view.materialized, view.text) == ("view", True, "select `id` from `acid`")
