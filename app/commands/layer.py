"""The decision layer's commands."""

import click

COMMANDS: tuple[click.Command, ...] = ()
