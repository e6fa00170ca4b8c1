"""The options that state a promise."""

from collections.abc import Callable
from typing import Any

import click


def given(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    """For a repeatable option: None if it is left out, which keeps a term, and no values for "", which clears it."""
    return [value for value in values if value] if values else None


def _levels(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> object:
    from solvi_engine.public import read_levels

    return read_levels(values) if values else None


def _overall(context: click.Context, option: click.Parameter, value: str | None) -> float | None:
    return None if value is None else value != "none" and click.FLOAT(value, option, context)


def _repeatable(name: str, metavar: str, callback: Any, help: str) -> Any:
    return click.option(
        name, multiple=True, metavar=metavar, callback=callback, help=f'{help} Repeatable; "" for none.'
    )


_OPTIONS = (
    click.option(
        "--max-error",
        metavar="SHARE",
        callback=_overall,
        help='At most this share of the answers given alone is wrong; "none" removes that limit.',
    ),
    click.option("--max-risk", type=float, help="At most this share of all cases is answered alone and wrong."),
    _repeatable(
        "--max-missed",
        "ANSWER=SHARE",
        _levels,
        'At most this share of the answer\'s cases gets another answer alone. The "default" is 0.2, up to 5 answers.',
    ),
    _repeatable("--max-wrong", "ANSWER=SHARE", _levels, "At most this share is wrong where the answer is given alone."),
    _repeatable("--never-alone", "ANSWER", given, "This answer always needs a person."),
    _repeatable("--segments", "COLUMN", given, "Keep the promise within each value of this column."),
)


def promise_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
