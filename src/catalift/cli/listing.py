"""The list of commands in ``--help``."""

from typing import Any

from typer.core import TyperGroup


class Listing(TyperGroup):
    """Each command with the whole of its first sentence, which wraps where Typer would cut it off."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            helps = ((name, self.commands[name].help or "") for name in self.list_commands(ctx))
            formatter.write_dl([(name, text.partition(". ")[0].removesuffix(".")) for name, text in helps])
