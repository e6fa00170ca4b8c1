"""The space's commands."""

import click

COMMANDS: tuple[click.Command, ...] = ()
