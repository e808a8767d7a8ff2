"""What others do to a workspace during a migration and after it, and migrations that the journal lacks."""

from contextlib import suppress

import pytest

from catalift import CataliftError
from catalift.state.group_journal import GroupJournal
from tests.groups.world import ANN, BOB, Killed, furnish
from tests.support import catalift


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d, account: account.members.append(d.add_user(BOB)), f"would lose its access: {BOB}"),
        (lambda d, account: account.members.clear(), f"would get its access: {ANN}"),
        (lambda d, account: d.find("admins").members.append(account), "is not in admins"),
    ],
)
def test_a_rollback_that_changes_someones_access_waits_to_be_accepted(world, change, message):
    local, account = world.pair("data eng", [ANN])
    flags = ["--source", world.databricks.address, "--yes"]
    catalift("groups", "migrate", *flags)
    change(world.directory, account)
    ended = catalift("groups", "rollback", *flags)
    assert (ended.code, account.assigned) == (1, "USER")
    assert message in ended.out
    assert "--accept 'data eng'" in ended.out
    assert catalift("groups", "rollback", "--accept", "data eng", *flags).code == 0
    assert (local.name, account.assigned) == ("data eng", None)


def test_a_new_group_with_the_old_name_is_kept_apart(world):
    _, account = world.pair("eng", [ANN], "x-eng")
    groups = world.groups(account_group_prefix="x-")
    groups.migrate()
    world.directory.add_group("eng", [BOB], local=True)
    world.databricks.sql("GRANT SELECT ON ANY FILE TO eng")
    groups.migrate()
    assert world.snapshot()["any_file", ()] == {"eng": {"SELECT"}}
    assert "needs the name eng" in groups.rollback().pairs[0].reason
    assert account.assigned


@pytest.mark.parametrize("migrates_again", [False, True])
def test_a_rename_that_someone_undid_is_still_rolled_back(world, migrates_again):
    local, _ = world.pair("eng", [ANN], "x-eng")
    world.add("jobs", eng="CAN_VIEW")
    before, world.permissions.switched_off = world.snapshot(), set()
    groups = world.groups(account_group_prefix="x-")
    groups.migrate()
    local.name = "eng"
    assert not migrates_again or groups.migrate().ok
    assert (groups.rollback().ok, world.snapshot()) == (True, before)


def test_a_rollback_leaves_a_later_partner_alone(world):
    local, _ = world.pair("eng", [ANN])
    world.directory.add_group("x-eng", [ANN])
    world.add("jobs", eng="CAN_VIEW", **{"x-eng": "CAN_VIEW"})
    before = world.snapshot()
    world.databricks.faults.answer(f"PATCH .*Groups/{local.id}$", 403)
    assert not world.groups().migrate().ok
    assert (world.groups(account_group_prefix="x-").rollback().ok, world.snapshot()) == (True, before)


def test_a_resumed_bulk_move_downgrades_nothing(world):
    _, account = world.pair("eng", [ANN])
    job, world.permissions.switched_off = world.add("jobs", eng="CAN_VIEW"), set()
    world.kill_after(2)
    with suppress(Killed), world.past_http():
        world.groups().migrate()
    world.revive()
    world.permissions.grant(*job, account, "CAN_MANAGE")
    assert world.groups().migrate().done == ("eng",)
    assert world.entries(job)["eng*"] == "CAN_MANAGE"


def test_cleanup_lifts_no_deny_unasked(world):
    world.pair("eng", [ANN, BOB])[1].members.pop()
    world.databricks.sql("GRANT SELECT ON ANY FILE TO users", "DENY SELECT ON ANY FILE TO eng")
    world.groups().migrate(accept="eng")
    assert f"would stop holding for {BOB}" in world.groups().cleanup().pairs[0].reason
    assert world.groups().cleanup(accept="eng").done == ("eng",)


def test_the_plan_names_the_local_groups_that_hold_one_and_stay(world):
    furnish(world).directory.add_group("outer", ["eng"], local=True)
    world.directory.find("admins").members.append(world.directory.find("all"))
    (note,) = world.groups(lambda _: False).migrate().plan.notes
    assert note.endswith("yourself: all in admins, eng in outer")


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("stage", ["renamed", "assigned", "copied", "moved"])
def test_what_ucx_began_is_rolled_back_to_its_start(world, stage, finished):
    local, account = world.pair("eng", [ANN])
    job = world.add("jobs", eng="CAN_VIEW")
    before, entries, world.directory.lag = world.snapshot(), world.permissions.entries[job], 0
    world.directory.rename(local, "db-temp-eng")
    account.assigned = None if stage == "renamed" else "USER"
    if stage in ("copied", "moved"):
        entries[account] = entries.pop(local) if stage == "moved" else entries[local]
    assert not finished or world.groups().migrate().ok
    assert world.groups(include_group_names=[] if finished else "eng").rollback().done == ("eng",)
    assert world.snapshot() == before


def test_a_lost_state_folder_rolls_back_the_groups_that_are_named(world):
    before, world.permissions.switched_off = furnish(world).snapshot(), set()
    world.groups().migrate()
    flags = ["--source", world.databricks.address, "--state", "another", "--yes"]
    ended = catalift("groups", "rollback", *flags)
    assert (ended.code, "catalift groups rollback --group eng" in ended.out) == (1, True)
    assert catalift("groups", "rollback", "--group", "all,eng", *flags).code == 0
    assert world.snapshot() == before


def test_a_backup_that_is_deleted_cannot_be_named_for_rollback(world):
    furnish(world).groups().migrate()
    world.groups(include_group_names="all").cleanup()
    with pytest.raises(CataliftError, match="backups are deleted: all"):
        world.groups(include_group_names="all,eng").rollback()
    assert world.groups().rollback().done == ("eng",)


@pytest.mark.parametrize("bulk", [True, False])
def test_cleanup_keeps_a_backup_that_was_granted_more_during_the_migration(world, monkeypatch, bulk):
    world.permissions.switched_off -= world.permissions.switched_off if bulk else set()
    local, _ = world.pair("eng", [ANN])
    world.add("jobs", eng="CAN_VIEW")
    repo, end = world.add("repos"), GroupJournal.end

    def granting(journal, result):
        world.permissions.grant(*repo, local, "CAN_READ")
        end(journal, result)

    with monkeypatch.context() as patch:
        patch.setattr(GroupJournal, "end", granting)
        assert world.groups().migrate().done == ("eng",)
    assert (world.groups().cleanup(accept="eng").ok, local.deleted) == (False, False)
    assert (world.groups().migrate().done, world.groups().cleanup().done) == (("eng",), ("eng",))
    assert world.entries(repo) == {"eng*": "CAN_READ"}
