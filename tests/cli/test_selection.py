"""Flags that narrow a migration hold for one command, and a plan that is wider than the last says so."""

import pytest

from tests.support import catalift


@pytest.mark.parametrize(
    "commands",
    [
        ["migrate --include sales {} --yes", "migrate"],
        ["assess --include sales --source {source}", "plan {}", "assess", "apply"],
        ["assess --source {source}", "plan --include sales {}", "plan"],
    ],
)
def test_a_wider_plan_says_so_before_it_asks(estate, commands):
    estate.table("sales.orders")
    estate.table("hr.salaries")
    flags = " ".join(map(str, estate.flags()))
    typed = (command.format(flags, source=estate.source).split() for command in commands)
    *earlier, last = (catalift(*words, "--state", estate.state).out for words in typed)
    assert ("only  --include sales\n" in "".join(earlier), "Wider" in "".join(earlier)) == (True, False)
    assert "Wider than the last plan, whose --include sales left out hr.salaries." in last
    assert estate.states()["hr.salaries"] == "pending"
    assert "Wider" not in catalift("plan", "--state", estate.state).out
