"""The command line. Exit status: 0 done, 1 a check failed, 2 unusable input, 3 an erasure is pending.

Most of a short command's time goes on starting. So only the module of the command that runs is loaded, and a command
imports the engine only when it runs, which keeps --help instant.
"""

import gc
import sys
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from solvi_engine.errors import SolviError

# The commands of each module, in the order in which a user needs them. A test holds this against the modules.
COMMANDS = {
    "serving": "demo serve",
    "systems": "build report revise archive unarchive rename",
    "labelling": "label",
    "policy": "policy",
    "deciding": "ask decide export batches withdraw",
    "monitoring": "status outcomes maintain relearn promote redecide resume",
    "money": "costs recommend value order doubts",
    "knowledge": "knowledge",
    "ledger": "search verify replay checkpoint key receipt verify-receipt erase finish-erasures export-ledger backup "
    "restore move rebuild-views",
    "team": "team",
    "layer": "mcp eval install uninstall list-targets guard",
    "hook": "hook",
    "space": "space",
}
OBJECTS_BETWEEN_COLLECTIONS = 100_000  # more than loading the engine makes


class CommandTable(UserDict[str, Any]):
    """Holds each command's module by name, and gives the command."""

    def __getitem__(self, name: str) -> Any:
        return import_module(f"{__name__}.{self.data[name]}").commands.commands[name]


class Commands(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Runs as the program. Most of its objects stay to the end, so it seldom looks for garbage."""
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        return self.main(*arguments, **options)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except SolviError as error:
            cause = str(error)
        except UnicodeEncodeError as error:
            cause = f"{error.object[:200]!a} is not valid Unicode. Type it in UTF-8."
        from solvi_workbench.cli.common import say

        say(f"Error: {cause}", err=True)
        sys.exit(2)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)  # not by the alphabet


@click.group(
    cls=Commands,
    commands=CommandTable({name: module for module, names in COMMANDS.items() for name in names.split()}),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="solvi-workbench")
def main() -> None:
    """Decisions you can check. Start with `solvi-workbench demo`."""
