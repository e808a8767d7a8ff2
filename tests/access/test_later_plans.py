import pytest

from catalift.model.objects import Schema
from tests.access.world import World, rules
from tests.support import view


def test_a_later_plan_knows_the_schema_for_its_own_where_nobody_has_a_grant(estate):
    estate.add(Schema("db", owner="root"))
    estate.table("db.t", owner="root")
    first = estate.plan()
    estate.migration().apply(first)
    assert estate.plan().access.lost == first.access.lost != ()


@pytest.mark.parametrize("text", ["SELECT id FROM main.db.pay", "SELECT id FROM db.missing"])
def test_a_view_that_takes_a_tables_name_opens_that_table_to_nobody(text):
    shared = "ann@x USAGE db", "bob@x USAGE db", "ann@x SELECT db", "bob@x SELECT db"
    world = World("db.pay", grants=rules(*shared, "bob@x DENIED_SELECT db.pay"))
    world.migrate()
    world.objects, world.grants = [view("db.pay", text)], rules(*shared)
    world.migrate()
    assert {line.split()[0] for line in world.held() if "SELECT" in line} == {"ann@x"}
