"""What is asked about one run of a program, and the form of the answer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from solvi_engine.hook.actions import SOME_NAME, Objection, ShellText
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
    links: Sequence[ShellText] = ()  # that it makes
    commands: Sequence[Sequence[ShellText]] = ()  # that it runs
    script: ShellText | None = None  # shell code that it runs
    code: ShellText | None = None  # in another language
    source: ShellText | None = None  # the file from which it takes its script or code, in place of that
    parameters: Sequence[ShellText] = ()  # of the script, from $0
    variables: Sequence[ShellText] = ()  # NAME=value, for its commands
    folders: Sequence[ShellText] = ()  # that it changes to first
    objections: Sequence[Objection] = ()
    is_elsewhere: bool = False  # Its commands and script run on another machine, or in a container.


RUNS_DOWNLOAD = Objection("download_into_shell", "It runs code that it downloads.")
Describer = Callable[[Invocation], ProgramEffects]


def below(folders: Sequence[ShellText]) -> list[ShellText]:
    """Stands for some of these files, or of the files in these folders; by default, in the present one."""
    return [folder.saying(f"{folder.text}/{SOME_NAME}") for folder in folders or [ShellText(".")]]


def by_name(table: dict[str, Describer]) -> dict[str, Describer]:
    """Each key holds the names of several programs."""
    return {name: describe for names, describe in table.items() for name in names.split()}
