"""Splits the examples and fits the head. Nothing here learns from a calibration or test row's label."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.plan import Plan
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import counted, suggestion
from solvi_engine.errors import BuildError, InputError
from solvi_engine.heads import Head, kind_of
from solvi_engine.heads.head import Rows
from solvi_engine.learn.examples import Examples, classes_of
from solvi_engine.learn.leaks import giveaways, language_of, question_about, telling
from solvi_engine.learn.model import CALIBRATION, DISPATCH, FIT, TEST, UNUSED, Model, Usage, features_of
from solvi_engine.learn.profile import BLANK, OUTSIDE, USUAL_ROWS, USUAL_SHARE, Profile
from solvi_engine.learn.report import Fit
from solvi_engine.learn.settings import Settings
from solvi_engine.learn.split import Split, split
from solvi_engine.progress import Progress
from solvi_engine.tables.columns import Column, Value
from solvi_engine.tables.values import reader

LEAST_EXAMPLES = 10
MOST_DISPATCH = 2_000  # rows taken at a time to calibrate a slow path; each may cost a call
LOOKED_UP = "Facts were looked up as they stand today. If they were set after these decisions, the figures flatter."


@dataclass(frozen=True)
class Drawn:
    """Calibration rows that were chosen beforehand, as positions among the examples. None is spared for measuring."""

    sample: str  # the record of the draw
    calibration: Sequence[int]


class Fitting(NamedTuple):
    """The rows that a head may learn from."""

    columns: Sequence[Column]
    rows: Rows
    labels: NDArray[np.int64]
    settings: Settings


class Reading(NamedTuple):
    """Those rows as the head reads them, and the kind of model that reads later cases so."""

    columns: Sequence[Column]
    rows: Rows
    model: Callable[[Question, Sequence[Profile], Head, Usage, Sequence[Option]], Model] = Model
    notes: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()


def fit_model(
    question: Question,
    examples: Examples,
    plan: Plan,
    settings: Settings,
    progress: Progress,
    drawn: Drawn | None = None,
    read: Callable[[Fitting], Reading] = lambda fitting: Reading(fitting.columns, fitting.rows),
) -> tuple[Model, Fit]:
    """`plan` has the catalog's steps and no condition table: conditions may change later without a new fit."""
    count = len(examples.rows)
    progress("Reading the examples", 0.0)
    values, left_out = read_columns(examples, settings)
    columns = [column for column in examples.columns if column.name not in left_out and column.name not in plan.steps]
    classes = classes_of(question, examples)
    index = {option: place for place, option in enumerate(classes)}
    labels = np.array([index[example.label] for example in examples.rows])
    parts, roles = deal(columns, examples.columns, values, labels, settings, drawn)
    reached = _add_facts(plan, examples, columns, values) if plan.steps else np.ones(count, bool)
    roles[(roles == FIT) & ~reached] = UNUSED
    fit, calibration = (
        np.flatnonzero(roles == FIT).tolist(),
        np.flatnonzero(np.isin(roles, (CALIBRATION, DISPATCH)) & reached).tolist(),
    )
    _refuse_hopeless(columns, left_out, labels[fit], parts, settings)

    profiles, fit_values = [], []
    for column in columns:
        cells = values[column.name]
        profile = Profile.of(column, [cells[row] for row in fit])
        if column.kind == "category":
            cells = list(map(profile.reader(), cells))
        profiles.append(_with_usual(profile, [cells[row] for row in calibration]))
        fit_values.append([cells[row] for row in fit])
    reading = read(Fitting(columns, list(zip(*fit_values, strict=True)), labels[fit], settings))
    head = kind_of(settings.head).fit(
        reading.columns,
        reading.rows,
        labels[fit],
        len(index),
        units=parts.units[fit],
        seed=settings.seed,
        progress=lambda doing, done: progress(doing, 0.03 + 0.72 * done),
    )
    held_out = head.held_out
    assert held_out
    usage = Usage(
        np.array([example.number for example in examples.rows]),
        labels,
        roles,
        parts.units,
        np.array(fit)[held_out.positions],
        held_out.trust.astype(float),
        held_out.answers.astype(int),
        held_out.confidence.astype(float),
        np.array([head.strangers.trust, head.strangers.familiarity] if head.strangers else np.zeros((2, 0)), float),
    )
    texts = [(column.name, cells) for column, cells in zip(columns, fit_values, strict=True) if column.kind == "text"]
    shares = {} if settings.pairs else telling(examples.columns, values, labels.tolist(), fit)
    late = question_about(shares, left_out)
    return reading.model(question, profiles, head, usage, classes), Fit(
        description=head.description,
        unlabelled=examples.unlabelled,
        left_out=left_out,
        notes=(*reading.notes, *examples.notes, *parts.notes, *head.notes),
        giveaways=giveaways(columns, fit_values, labels[fit], classes),
        limits=(
            *reading.limits,
            *([f"Timing: {late}"] if late else []),
            *(language_of(name, cells) for name, cells in texts),
            *_periods(examples.columns, values),
            *[LOOKED_UP] * plan.reads_knowledge,
        ),
        sample=drawn.sample if drawn else None,
        telling=shares,
    )


def read_columns(examples: Examples, settings: Settings) -> tuple[dict[str, list[Value]], dict[str, str]]:
    """The values of each column, and the columns that the head does not read."""
    if (count := len(examples.rows)) < LEAST_EXAMPLES:
        raise BuildError(
            f"There {'is' if count == 1 else 'are'} only {counted(count, 'labelled example')}. Building needs "
            f"{LEAST_EXAMPLES}, and a promise of 5 in 100 needs a few hundred."
        )
    given = zip(examples.columns, zip(*(example.values for example in examples.rows), strict=True), strict=True)
    values = {column.name: _leniently(reader(column), cells) for column, cells in given}
    return values, _left_out(examples.columns, values, settings)


def deal(
    read: Sequence[Column],
    columns: Sequence[Column],
    values: dict[str, list[Value]],
    labels: NDArray[np.int64],
    settings: Settings,
    drawn: Drawn | None,
) -> tuple[Split, NDArray[np.int64]]:
    """The split, and each example's role. `read` are those of the `columns` that the head reads."""
    rows: Rows = list(zip(*(values[column.name] for column in read), strict=True)) or [()] * len(labels)
    groups: Any = values[settings.group] if settings.group else None
    ids: list[Any] = [values[column.name] for column in columns if column.kind == "id"]
    if pairs := settings.pairs:  # a record is in many pairs, so only a whole pair is a repeat
        lefts, rights = (list(zip(*(values[field[side]] for field in pairs.fields), strict=True)) for side in (1, 2))
        read, ids = [], [list(zip(lefts, rights, strict=True))]
        groups = lefts if groups is None and pairs.new_records else groups
    times = _times(settings.time, columns, values) if settings.time else None
    parts = split(read, rows, labels, groups=groups, times=times, ids=ids, seed=settings.seed)
    return parts, _roles(parts, drawn, settings)


def _leniently(read: Callable[[object], Value], cells: Sequence[object]) -> list[Value]:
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


def _left_out(columns: Sequence[Column], values: dict[str, list[Value]], settings: Settings) -> dict[str, str]:
    """The columns that the head does not read, each with its reason."""
    chosen = dict.fromkeys(settings.exclude, "left out on request")
    chosen |= {settings.group: "keeps groups together"} if settings.group else {}
    chosen |= {settings.time: "orders the rows in time"} if settings.time else {}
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


def _roles(parts: Split, drawn: Drawn | None, settings: Settings) -> NDArray[np.int64]:
    roles = np.full(len(parts.units), FIT)
    if drawn is None:
        roles[parts.calibration], roles[parts.test] = CALIBRATION, TEST
    else:  # a repeat of a drawn row must not be fitted on
        roles[np.isin(parts.units, parts.units[list(drawn.calibration)])] = UNUSED
        roles[list(drawn.calibration)] = CALIBRATION
    if not settings.slow:
        return roles

    def move(role: int, share: float) -> None:
        units = np.random.default_rng(settings.seed).permutation(np.unique(parts.units[roles == role]))
        roles[(roles == role) & np.isin(parts.units, units[: min(round(share * len(units)), MOST_DISPATCH)])] = DISPATCH

    if not settings.head:
        move(CALIBRATION, 1.0)
        roles[roles == CALIBRATION] = UNUSED
    if drawn or settings.time:  # only these rows stand for today's cases
        move(CALIBRATION, 0.5)
    else:
        move(FIT, 0.4 if settings.head else 0.6)
    return roles


def _add_facts(
    plan: Plan, examples: Examples, columns: list[Column], values: dict[str, list[Value]]
) -> NDArray[np.bool_]:
    """Add each computed fact and soft check as a column. Returns which examples the checks let through."""
    import pandas as pd

    from solvi_engine.tables.reading import type_frame

    names = [name for name, step in plan.steps.items() if step.role != "hard check"]
    facts, stops = [], []
    for example in examples.rows:
        (trace,) = plan.run_all([examples.case(example)])
        stops.append(next(iter(trace.answers.values()), None))
        features = {} if trace.answers else features_of(trace)
        facts.append([features.get(name) for name in names])
    if stops[0] and all(stops):
        raise BuildError(f"The catalog lets no example through to the model. For the first: {stops[0].why}")
    if names:
        table = type_frame(pd.DataFrame(facts, columns=names, dtype=object))
        columns += [column for column in table.columns if column.kind != "id"]
        values |= {name: table.values(name) for name in names}
    return np.array([stop is None for stop in stops])


def _refuse_hopeless(
    columns: Sequence[Column], left_out: dict[str, str], fit_labels: NDArray[np.int64], parts: Split, settings: Settings
) -> None:
    if not columns:
        reasons = "; ".join(f"“{name}”: {why}" for name, why in left_out.items())
        raise BuildError(f"No column is left to learn from ({reasons}). Correct a column's kind if it was misread.")
    if (units := len(np.unique(parts.units))) < LEAST_EXAMPLES:
        alike = f"the same “{settings.group}”, id or text" if settings.group else "the same id or text"
        raise BuildError(
            f"Rows with {alike} count as one example, which leaves {units}. Building needs {LEAST_EXAMPLES} "
            "different ones. If a column holds a few fixed phrases, set its kind to category."
        )
    if len(np.unique(fit_labels)) < 2:
        raise BuildError(
            "The examples that the model would learn from all have the same label. Add more of the others."
        )


def _with_usual(profile: Profile, calibration: Sequence[Value]) -> Profile:
    counts = Counter(map(profile.placer(0), calibration))
    least = max(USUAL_ROWS, USUAL_SHARE * len(calibration))
    return msgspec.structs.replace(profile, usual=tuple(odd for odd in (BLANK, OUTSIDE) if counts[odd] >= least))


def _periods(columns: Sequence[Column], values: dict[str, list[Value]]) -> list[str]:
    lines = []
    for column in columns:
        if column.kind == "date" and (days := [str(day)[:10] for day in values[column.name] if day is not None]):
            lines.append(
                f"Period: the examples run from {min(days)} to {max(days)} ({column.name}). Later cases may differ."
            )
    return lines or ["Period: the examples carry no date, so nothing shows whether they still resemble today's cases."]
