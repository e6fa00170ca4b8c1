"""The command line. Exit status: 0 done, 1 a check failed, 2 unusable input, 3 an erasure is pending.

Each command imports the engine only when it runs, so that --help is instant.
"""

import sys
from typing import Any

import click

from solvi_engine.errors import SolviError
from solvi_workbench.cli import (
    deciding,
    knowledge,
    labelling,
    layer,
    ledger,
    money,
    monitoring,
    serving,
    space,
    systems,
    team,
)
from solvi_workbench.cli.common import say


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except SolviError as error:
            say(f"Error: {error}", err=True)
            sys.exit(2)
        except UnicodeEncodeError as error:
            say(f"Error: {error.object[:200]!a} is not valid Unicode. Type it in UTF-8.", err=True)
            sys.exit(2)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)  # In the order in which a user needs them, not by the alphabet.


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="solvi-workbench")
def main() -> None:
    """Decisions you can check. Start with `solvi-workbench demo`."""


for module in (serving, systems, labelling, deciding, monitoring, money, knowledge, ledger, team, layer, space):
    main.commands.update(module.commands.commands)
