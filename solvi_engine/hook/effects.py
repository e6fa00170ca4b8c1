"""What is asked about one run of a program, and the form of the answer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from solvi_engine.hook.actions import Objection, ShellText
from solvi_engine.hook.places import Project


class Invocation(NamedTuple):
    program: str  # without its folder
    arguments: list[ShellText]
    stdin: ShellText
    project: Project


class ProgramEffects(NamedTuple):
    reads: Sequence[ShellText] = ()
    writes: Sequence[ShellText] = ()
    deletes: Sequence[ShellText] = ()
    output: ShellText | None = None  # None: unknown, and downloaded if anything that it takes in is
    saves: Sequence[ShellText] = ()  # the files that get the output
    commands: Sequence[Sequence[ShellText]] = ()  # that it runs
    script: ShellText | None = None  # shell code that it runs
    code: ShellText | None = None  # in another language
    source: ShellText | None = None  # the file from which it takes its script or code, in place of that
    parameters: Sequence[ShellText] = ()  # of the script, from $0
    variables: Sequence[ShellText] = ()  # NAME=value, for its commands
    folders: Sequence[ShellText] = ()  # that it changes to first
    objections: Sequence[Objection] = ()


Describer = Callable[[Invocation], ProgramEffects]


def by_name(table: dict[str, Describer]) -> dict[str, Describer]:
    """Each key holds the names of several programs."""
    return {name: describe for names, describe in table.items() for name in names.split()}
