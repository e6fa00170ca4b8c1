"""Reads and splits the examples, and has the task fit its scorer. No calibration or test label is learned from."""

from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from solvi_engine.core.plan import Plan
from solvi_engine.core.wording import counted, suggestion
from solvi_engine.errors import BuildError, InputError
from solvi_engine.progress import Progress
from solvi_engine.tables.columns import Column, Value
from solvi_engine.tables.values import reader
from solvi_engine.tasks.example_use import CALIBRATION, FIT, SLOW_CALIBRATION, TEST, UNUSED
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.settings import MOST_SLOW_ROWS, Settings
from solvi_engine.tasks.task import (
    LEAST_EXAMPLES,
    CalibrationSample as CalibrationSample,
    FitSummary,
    Model,
    Task,
    TrainingData,
)
from solvi_engine.training.scoping import check_answers, segmentings_of, share_to_calibrate
from solvi_engine.training.split import Split, split


def fit_model(
    task: Task[Any], examples: Examples, plan: Plan, progress: Progress, sample: CalibrationSample | None
) -> tuple[Model, FitSummary]:
    """`plan` has the catalog's steps and no conditions."""
    progress("Reading the examples", 0.0)
    task = task.prepared(examples, sample)
    settings = task.settings
    values, left_out = _read_columns(examples, settings)
    columns = [column for column in examples.columns if column.name not in left_out and column.name not in plan.steps]
    labels, keys = task.labels(examples), task.repeat_keys(columns, examples.columns, values)
    rows = list(zip(*(values[column.name] for column in columns), strict=True)) or [()] * len(labels)
    times = _times(settings.time, examples.columns, values) if settings.time else None
    check_answers(settings.promise, task.answers)
    segmentings_of(settings, examples)  # refuses a wrong column before the long part
    share = None if settings.slow else share_to_calibrate(settings.promise, task.answer_counts(examples))
    parts = split(
        keys.columns,
        rows,
        labels,
        groups=keys.groups,
        times=times,
        ids=keys.ids,
        seed=settings.seed,
        least_share=share,
        few=task.few_units,
    )
    data = TrainingData(
        examples, columns, left_out, values, labels, _roles(parts, sample, settings), parts.units, plan, sample
    )
    scorer, use, summary = task.fit(data, progress)
    return Model(task, scorer, use), structs.replace(
        summary,
        notes=(*summary.notes, *examples.notes, *parts.notes),
        unlabelled=examples.unlabelled,
        sample=sample.record if sample else None,
    )


def _read_columns(examples: Examples, settings: Settings) -> tuple[dict[str, list[Value]], dict[str, str]]:
    """The values of each column, and the columns that the head does not read."""
    if (count := len(examples.rows)) < LEAST_EXAMPLES:
        raise BuildError(
            f"There {'is' if count == 1 else 'are'} only {counted(count, 'labelled example')}. Building needs "
            f"{LEAST_EXAMPLES}, and a promise of 5 in 100 needs a few hundred."
        )
    given = zip(examples.columns, zip(*(example.values for example in examples.rows), strict=True), strict=True)
    values = {column.name: leniently(reader(column), cells) for column, cells in given}
    return values, _left_out(examples.columns, values, settings)


def leniently(read: Callable[[object], Value], cells: Sequence[object]) -> list[Value]:
    """A cell that cannot be read is a blank to the fit. In calibration its row goes to a person, as it would live."""

    def or_blank(cell: object) -> Value:
        try:
            return read(cell)
        except InputError:
            return None

    try:
        return list(map(read, cells))
    except InputError:
        return list(map(or_blank, cells))


def check_key(key: str | None, columns: Collection[str]) -> None:
    """The examples need not have the key's column, but a near miss is a misspelling."""
    if key and key not in columns and get_close_matches(key, columns, cutoff=0.8):
        raise BuildError(f"The examples have no column “{key}”. {suggestion(key, columns)}")


def _left_out(columns: Sequence[Column], values: dict[str, list[Value]], settings: Settings) -> dict[str, str]:
    """The columns that the head does not read, each with its reason."""
    chosen = dict.fromkeys(settings.exclude, "left out on request")
    chosen |= {settings.group: "keeps groups together"} if settings.group else {}
    chosen |= {settings.time: "orders the rows in time"} if settings.time else {}
    check_key(settings.key, values)
    chosen |= {settings.key: "the key of a case"} if settings.key and settings.key in values else {}
    for name in chosen:
        if name not in values:
            raise BuildError(f"The examples have no column “{name}”. {suggestion(name, values)}")
    empty = {name: "empty" for name, cells in values.items() if all(cell is None for cell in cells)}
    return {column.name: "an id" for column in columns if column.kind == "id"} | empty | chosen


def _times(name: str, columns: Sequence[Column], values: dict[str, list[Value]]) -> list[Any]:
    kind = next(column.kind for column in columns if column.name == name)
    if kind == "number":
        return values[name]
    if kind != "date":
        raise BuildError(f"To split by time, “{name}” must hold dates or numbers; it was read as {kind}.")
    import pandas as pd

    moments = pd.to_datetime(pd.Series(values[name], dtype=object), utc=True)
    return [None if value is None else moment for value, moment in zip(values[name], moments, strict=True)]


def _roles(parts: Split, sample: CalibrationSample | None, settings: Settings) -> NDArray[np.int64]:
    roles = np.full(len(parts.units), FIT)
    if sample is None:
        roles[parts.calibration], roles[parts.test] = CALIBRATION, TEST
    else:  # a repeat of a drawn row must not be fitted on
        roles[np.isin(parts.units, parts.units[list(sample.rows)])] = UNUSED
        roles[list(sample.rows)] = CALIBRATION
    if sample and sample.unused is not None:
        roles[list(sample.unused)] = UNUSED
        return roles
    if not settings.slow:
        return roles

    def move(role: int, share: float) -> None:
        """Give this share of a role's units to the slow path's calibration set."""
        units = np.random.default_rng(settings.seed).permutation(np.unique(parts.units[roles == role]))
        moved = units[: min(round(share * len(units)), MOST_SLOW_ROWS)]
        roles[(roles == role) & np.isin(parts.units, moved)] = SLOW_CALIBRATION

    if not settings.head:
        move(CALIBRATION, 1.0)
        roles[roles == CALIBRATION] = UNUSED
    if sample or settings.time:  # only these rows stand for today's cases
        move(CALIBRATION, 0.5)
    else:
        move(FIT, 0.4 if settings.head else 0.6)
    return roles
