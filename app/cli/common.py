"""Options and output that the commands share."""

import functools
import gc
import importlib
import json
import re
import runpy
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import click

import solvi_engine as sv
from solvi_engine.errors import InputError, SolviError
from solvi_engine.public import DOWNLOADING

if TYPE_CHECKING:
    from solvi_engine.public import Progress

Command = Callable[..., None]
FILE = click.Path(dir_okay=False, path_type=Path)
CASES = click.Path(path_type=Path)  # a table, a document, or a folder or ZIP of documents
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

as_json = click.option(
    "--json",
    is_flag=True,
    expose_value=False,  # Only `print_result` needs it, and finds it in the context.
    callback=lambda context, option, given: context.meta.update(json=given),
    help="Print the result as JSON.",
)
by_whom = click.option("--by", help="Your name, for the ledger.")


def in_workspace(
    *, create: bool = False, default: str = "workspace", code: bool = False
) -> Callable[[Command], Command]:
    """Adds --workspace (and with `code`, --system), and passes the open Workspace first."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(workspace: str, system: Sequence[str] = (), **options: Any) -> None:
            with sv.Workspace(workspace, create=create or bool(system)) as opened:
                gc.freeze()  # The engine stays loaded, so no collection need walk it, nor those at exit.
                for target in system:
                    load_code(opened, target)
                command(opened, **options)

        wrapped: Command = run
        if code:
            text = "A System written in Python, or NAME=MODULE:ATTRIBUTE for the Catalog of a built one. Repeatable."
            wrapped = click.option("--system", multiple=True, metavar="MODULE:ATTRIBUTE", help=text)(wrapped)
        return click.option(
            "--workspace",
            "-w",
            default=default,
            envvar="SOLVI_WORKSPACE",
            show_default=True,
            show_envvar=True,
            metavar="FOLDER|URL",
            help="The workspace.",
        )(wrapped)

    return decorate


def reads_file(command: Command) -> Command:
    """Adds the options that settle an ambiguous file, and passes them as `reading`."""

    @click.option("--sheet", help="The sheet, the table or the file in an archive, where there are several.")
    @click.option(
        "--header-row", type=click.IntRange(0), metavar="N", help="The row that names the columns; 0 if none does."
    )
    @click.option("--separator", help="A character, tab, space, or none for one text a line.")
    @click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where the numbers do not show it."
    )
    @click.option("--day-first/--month-first", default=None, help="The date order, where the dates do not show it.")
    @click.option("--encoding", metavar="NAME", help="Of a text file that is misread, such as cp1250.")
    @click.option("--keep-rows", is_flag=True, default=None, help="Keep rows that look like units or a footer.")
    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        names = ("sheet", "header_row", "separator", "decimal", "day_first", "encoding", "keep_rows")
        reading = {name: options.pop(name) for name in names}
        command(*arguments, reading=reading, **options)

    return run


def reads_cases(command: Command) -> Command:
    """As `reads_file`, for a command that also takes documents."""

    @click.option("--labels", type=FILE, help="For documents: a table with a column of their file names.")
    @functools.wraps(command)
    def run(*arguments: Any, labels: Path | None, reading: dict[str, Any], **options: Any) -> None:
        command(*arguments, reading=reading | {"labels": labels}, **options)

    return reads_file(run)


column_kinds = click.option(
    "--kind", multiple=True, metavar="COLUMN=KIND", help="number, category, text, date or id. Repeatable."
)
encoder = click.option(
    "--encoder",
    metavar="NAME",
    help="What reads texts for meaning: auto (at first), english, multilingual, a hub model or a folder.",
)


def say_notes(notes: Sequence[str]) -> None:
    """What the reader did to a file."""
    for note in notes:
        say(note, err=True)


def kinds_of(pairs: Sequence[str]) -> dict[str, Any]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"--kind takes COLUMN=KIND, such as postcode=category; got “{wrong[0]}”.")
    return dict(pair.rsplit("=", 1) for pair in pairs)


def load_code(workspace: "sv.Workspace", target: str) -> None:
    """Make the code that `target` names known to the workspace."""
    name, _, place = target.rpartition("=")
    module, _, attribute = place.rpartition(":")
    if not module or not attribute:
        raise InputError(f"--system takes module:attribute, such as claims:system; got “{target}”.")
    if "" not in sys.path:
        sys.path.insert(0, "")
    try:
        code = SimpleNamespace(**runpy.run_path(module)) if module.endswith(".py") else importlib.import_module(module)
        found = getattr(code, attribute, None)
    except SolviError:
        raise
    except Exception as error:  # the user's own code
        raise InputError(f"“{module}” could not be imported: {type(error).__name__}: {error}") from None
    if name and isinstance(found, sv.Catalog):
        workspace.system(name, catalog=found)
    elif isinstance(found, sv.System):
        workspace.registry.adopt(found)
    elif hasattr(found, "attach"):  # a guard, an agent or a specialist
        found.attach(workspace)  # type: ignore[union-attr]
    else:
        raise InputError(f"“{place}” is {'missing' if found is None else 'not a System'}.")


def say(text: str, *, err: bool = False) -> None:
    """Print text with its control characters escaped, so that users' data cannot drive the terminal."""
    safe = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(safe.encode(encoding, "replace").decode(encoding), err=err)


def print_result(data: object, *lines: str) -> None:
    """Print `data` as JSON if the command was given --json, and otherwise the lines."""
    if click.get_current_context().meta["json"]:
        import msgspec

        click.echo(json.dumps(json.loads(msgspec.json.encode(data, enc_hook=str)), indent=2))
    else:
        say("\n".join(lines))


@contextmanager
def progress_line() -> Iterator["Progress"]:
    """Report progress on standard error: as one updating line at a terminal, and elsewhere only for downloads."""
    live, last = sys.stderr.isatty(), ""

    def show(doing: str, done: float) -> None:
        nonlocal last
        if live:
            click.echo(f"\r\x1b[K{done:4.0%}  {doing}", err=True, nl=False)
        elif doing != last and doing == DOWNLOADING:
            click.echo(doing, err=True)
        last = doing

    try:
        yield show
    finally:
        if live:
            click.echo("\r\x1b[K", err=True, nl=False)


def condition_table(path: Path | None) -> Any:
    try:
        table = path and json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"The condition table {path} cannot be read: {error}") from None
    if path and not isinstance(table, list):
        raise InputError(f"The condition table {path} must be a JSON list of conditions.")
    return table
