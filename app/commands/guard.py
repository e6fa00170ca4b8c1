"""The guard's commands."""

import click

COMMANDS: tuple[click.Command, ...] = ()
