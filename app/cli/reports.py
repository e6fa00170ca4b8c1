"""What the `report` command does with periods and groups."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import solvi_engine as sv
from solvi_engine.errors import EncoderError, InputError
from solvi_workbench.cli.common import Command, print_result, progress_line

_OPTIONS = (
    click.option("--from", "start", metavar="DAY", help="A period's first day, such as 2026-01-01, or a time."),
    click.option("--to", "end", metavar="DAY", help="Its last day, which counts whole; by default, today."),
    click.option("--timezone", metavar="ZONE", help="Where its days begin, such as Europe/Berlin; by default, UTC."),
    click.option(
        "--by",
        multiple=True,
        metavar="COLUMN",
        help="Results for each group of it; for a period also day, week, month, quarter or year. Repeatable.",
    ),
)


def options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def of_period(
    workspace: "sv.Workspace", name: str, html: Path | None, by: tuple[str, ...], of_version: bool, **period: str | None
) -> None:
    """`of_version` says whether options were given that only a version's report has."""
    if of_version:
        raise InputError("A period report covers every version and quotes no case. Drop --version and --with-examples.")
    start, end, zone = period["start"], period["end"], period["timezone"]
    with progress_line() as progress:
        report = workspace.report(name, start, end, by=by, timezone="UTC" if zone is None else zone, progress=progress)
    from solvi_workbench.presentation.period import period_data, period_file

    if html:
        write(html, period_file(report))
    else:
        print_result(period_data(report), report.explain())


def weak_spots(system: "sv.BuiltSystem") -> dict[str, Any]:
    with suppress(EncoderError):  # The report's text says so.
        return {"weak_spots": system.weak_spots()}
    return {"weak_spots": None}


def write(path: Path, page: str) -> None:
    from solvi_engine.public import overwrite

    try:
        overwrite(path, page.encode())
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    print_result({"html": str(path)}, f"Wrote {path}")
