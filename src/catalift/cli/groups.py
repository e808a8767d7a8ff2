"""The commands that move workspace-local groups to account groups."""

from typing import TYPE_CHECKING, Annotated, NamedTuple, NoReturn

import msgspec
from typer import Context, Exit, Option, Typer

from catalift.cli import options as o
from catalift.cli.flag_sets import with_flag_sets
from catalift.cli.screen import Screen
from catalift.cli.settings import given_for, of_command
from catalift.cli.summaries import groups as summaries
from catalift.model.errors import FatalError
from catalift.model.group_steps import GroupPlan, GroupResult
from catalift.model.groups import PAIRING, GroupSettings

if TYPE_CHECKING:
    from catalift.apply.groups.commands import Groups

groups = Typer(no_args_is_help=True, help="Move a workspace's local groups to account groups.")

Names = Annotated[list[str] | None, Option("--group", metavar="NAME", help="Only these groups. Repeatable.")]
Accept = Annotated[
    list[str] | None, Option("--accept", metavar="NAME", help="Accept how this group's pair differs. Repeatable.")
]
BackupPrefix = Annotated[
    str | None, Option("--backup-prefix", metavar="TEXT", help="Before a renamed group's name. Default: ucx-renamed-")
]


class Pairing(NamedTuple):
    account_group_prefix: Annotated[
        str | None,
        Option("--prefix", metavar="TEXT", help='The account group has this before the name. "" pairs by name.'),
    ] = None
    account_group_suffix: Annotated[
        str | None, Option("--suffix", metavar="TEXT", help="The account group has this after the name.")
    ] = None
    workspace_group_regex: Annotated[
        str | None, Option("--pattern", metavar="REGEX", help="In the local name, for --replace or --account-pattern.")
    ] = None
    workspace_group_replace: Annotated[
        str | None, Option("--replace", metavar="TEXT", help="What the account group's name has in place of --pattern.")
    ] = None
    account_group_regex: Annotated[
        str | None,
        Option("--account-pattern", metavar="REGEX", help="Pair where this and --pattern find the same text."),
    ] = None
    group_match_by_external_id: Annotated[
        bool | None, Option("--external-id", help="Pair by the identity provider's id.")
    ] = None


class Skipping(NamedTuple):
    skip_table_acls: Annotated[
        bool | None, Option("--skip-table-acls", help="For a workspace that has no table ACLs.")
    ] = None
    skip_objects: Annotated[
        list[str] | None,
        Option("--skip-object", metavar="TYPE[/ID]", help="Leave behind what cannot be read. Repeatable."),
    ] = None


class Asking(NamedTuple):
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan, and change nothing.")] = False
    yes: o.Yes = False


class Common(NamedTuple):
    everything: o.All = False
    source: Annotated[
        str | None, Option("--source", metavar="ADDRESS", help="The workspace: databricks://[PROFILE].")
    ] = None
    ucx_config: o.UcxConfig = None
    state: o.State = None
    as_json: o.Json = False


@groups.command()
@with_flag_sets
def validate(
    context: Context,
    *,
    names: Names = None,
    pairing: Pairing,
    renamed_group_prefix: BackupPrefix = None,
    common: Common,
) -> None:
    """Pair the groups, and show who would gain or lose. Later commands pair in the same way."""
    finish(context, opened(context).validate())


@groups.command()
@with_flag_sets
def create(
    context: Context,
    *,
    names: Names = None,
    pairing: Pairing,
    compare: Annotated[
        list[str] | None,
        Option("--compare", metavar="ADDRESS", help="Another workspace, whose namesakes must be equal. Repeatable."),
    ] = None,
    accept: Accept = None,
    renamed_group_prefix: BackupPrefix = None,
    asking: Asking,
    common: Common,
) -> None:
    """Make the missing account groups, with their members and nesting. One that exists is never changed."""
    finish(context, opened(context).create(compare or (), accept or ()))


@groups.command()
@with_flag_sets
def migrate(
    context: Context,
    *,
    names: Names = None,
    pairing: Pairing,
    accept: Accept = None,
    renamed_group_prefix: BackupPrefix = None,
    batch_size: Annotated[
        int | None, Option("--batch-size", metavar="N", help="Groups to each reading of permissions. Default: 200")
    ] = None,
    bulk: Annotated[
        bool | None, Option("--bulk/--no-bulk", help="Use the bulk endpoint, where it is on. Default: yes")
    ] = None,
    skipping: Skipping,
    asking: Asking,
    common: Common,
) -> None:
    """Put account groups in the place of local ones. Each permission is read afresh, given, and read back."""
    finish(context, opened(context).migrate(accept or ()))


@groups.command()
@with_flag_sets
def cleanup(
    context: Context,
    *,
    names: Names = None,
    accept: Accept = None,
    renamed_group_prefix: BackupPrefix = None,
    skipping: Skipping,
    asking: Asking,
    common: Common,
) -> None:
    """Verify each backup group afresh, and delete it. This cannot be rolled back."""
    finish(context, opened(context).cleanup(accept or ()))


@groups.command()
@with_flag_sets
def rollback(
    context: Context,
    *,
    names: Names = None,
    delete_created: Annotated[
        bool, Option("--delete-created", help="Also delete the account groups that create made, if unchanged.")
    ] = False,
    accept: Accept = None,
    renamed_group_prefix: BackupPrefix = None,
    skipping: Skipping,
    asking: Asking,
    common: Common,
) -> None:
    """Give local groups their names and permissions back. Their account groups leave the workspace."""
    finish(context, opened(context).rollback(delete_created, accept or ()))


def opened(context: Context) -> "Groups":
    """With the running command's flags over the settings. It shows each plan, and asks."""
    flags, settings = context.params, of_command(context)
    screen = Screen(flags["as_json"])
    given = given_for(GroupSettings, flags | {"include_group_names": flags.get("names")})
    # A way to pair that is given here replaces the whole of the file's.
    cleared = dict.fromkeys(PAIRING) if given.keys() & PAIRING else {}
    try:
        chosen = msgspec.convert(msgspec.structs.asdict(settings.groups) | cleared | given, GroupSettings)
    except msgspec.ValidationError as error:
        raise FatalError("--batch-size must be 1 or more, and --backup-prefix cannot be empty") from error

    def review(plan: GroupPlan) -> bool:
        summaries.show_plan(screen, plan, flags["everything"])
        if plan.steps and not (flags.get("dry_run") or flags["yes"]):
            screen.confirm(summaries.question(plan))
        return not flags.get("dry_run")

    return settings.migration().groups(chosen, review=review, progress=screen.progress)


def finish(context: Context, result: GroupResult) -> NoReturn:
    screen = Screen(context.params["as_json"])
    summaries.show_result(screen, result, context.params["everything"])
    screen.document(summaries.document(result))
    raise Exit(0 if result.ok else 1)
