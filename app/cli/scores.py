"""The options that say where a file holds the results of your own model."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

import solvi_engine as sv
from solvi_engine.errors import InputError

_OPTIONS = (
    click.option(
        "--scores/--no-scores",
        default=None,
        help="Keep the answers of your own model, and find its columns; or learn a model instead.",
    ),
    click.option("--prediction", metavar="COLUMN", help="The column of your model's answer."),
    click.option("--confidence", metavar="COLUMN", help="The column of its confidence in that answer."),
    click.option(
        "--probability",
        multiple=True,
        metavar="ANSWER=COLUMN",
        help="Instead: the column of one answer's probability. Repeatable.",
    ),
    click.option("--model-version", metavar="COLUMN", help="The column that names the version of your model."),
    click.option(
        "--scale",
        type=click.Choice(["probability", "percent", "log", "logit", "levels"]),
        help="The scale of its scores; by default, their values decide.",
    ),
    click.option("--levels", metavar="LOW,...,HIGH", help="The words of its confidence, least sure first."),
    click.option("--no-refine", is_flag=True, help="Do not learn from the other columns when it is wrong."),
)


def takes_scores(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the command one argument, `scores`, as `sv.build` takes it."""

    @wraps(command)
    def run(*arguments: Any, scores: bool | None, probability: tuple[str, ...], **given: Any) -> Any:
        names = ("prediction", "confidence", "model_version", "scale", "levels", "no_refine")
        answer, confidence, version, scale, levels, no_refine = options = [given.pop(name) for name in names]
        if not (probability or any(options)):
            return command(*arguments, scores=scores, **given)
        if scores is False or not (answer or probability):
            raise InputError("The options about your model need --prediction or --probability, and not --no-scores.")
        if odd := next((pair for pair in probability if "=" not in pair), None):
            raise InputError(f"--probability takes ANSWER=COLUMN, such as spam=p_spam; got “{odd}”.")
        columns = dict(pair.rsplit("=", 1) for pair in probability)
        named = sv.Scores(
            answer, confidence, columns, version, scale, levels.split(",") if levels else (), not no_refine
        )
        return command(*arguments, scores=named, **given)

    for option in reversed(_OPTIONS):
        run = option(run)
    return run
