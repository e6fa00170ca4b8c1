"""The task whose answer is one of a set of classes, learned from the columns of a table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, DecisionTrace
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.wording import ERASED
from solvi_engine.errors import BuildError
from solvi_engine.heads import Head, kind_of
from solvi_engine.heads.head import Rows
from solvi_engine.progress import Progress, part_of
from solvi_engine.tables.columns import Column, Value
from solvi_engine.tasks.class_scorer import ClassScorer
from solvi_engine.tasks.example_use import CALIBRATION, FIT, SLOW_CALIBRATION, UNUSED, ExampleUse
from solvi_engine.tasks.examples import Example, Examples
from solvi_engine.tasks.leakage import giveaways, language_of, question_about, telling
from solvi_engine.tasks.profile import BLANK, OUTSIDE, USUAL_ROWS, USUAL_SHARE, Profile
from solvi_engine.tasks.scorer import features_of
from solvi_engine.tasks.settings import MOST_SLOW_ROWS
from solvi_engine.tasks.task import LEAST_EXAMPLES, FitSummary, SlowQuestion, Task, TrainingData, Values

LOOKED_UP = "Facts were looked up as they stand today. If they were set after these decisions, the figures flatter."


class ClassTask(Task[ClassScorer]):
    def labels(self, examples: Examples) -> NDArray[np.int64]:
        return np.array([self._places[example.label] for example in examples.rows])

    def reviewed_label(self, case: Case, answers: Mapping[str, Option]) -> Option | None:
        (question,) = self.questions
        found = question.answer.find(answers[question.name])
        return answers[question.name] if found is None and question.answer.kind == "choice" else found

    def relabelled(self, examples: Examples, renames: Mapping[str, Option]) -> tuple[Question, ...]:
        """Reviewers' new labels join the options, each in the first spelling that it had."""
        (question,) = self.questions
        if question.answer.kind != "choice":
            return self.questions
        spellings: dict[str, Option] = {}

        def current(label: Option) -> Option:
            label = renames.get(str(label), label)
            return spellings.setdefault(str(label).strip().casefold(), label)

        for option in question.answer.options:
            current(option)
        examples.rows = [row._replace(label=current(row.label)) for row in examples.rows]
        return (replace(question, answer=Answer.choice(list(spellings.values()))),)

    def fit(self, data: TrainingData, progress: Progress) -> tuple[ClassScorer, ExampleUse, FitSummary]:
        examples, columns, left_out, values, labels, roles, _, plan, _ = data
        reached = add_facts(data) if plan.steps else np.ones(len(roles), bool)
        roles[(roles == FIT) & ~reached] = UNUSED
        fit = np.flatnonzero(roles == FIT).tolist()
        calibration = np.flatnonzero(np.isin(roles, (CALIBRATION, SLOW_CALIBRATION)) & reached).tolist()
        self._refuse_hopeless(data)
        profiles, fit_values = profiled(columns, values, fit, calibration)
        scorer, use, summary = self._fit_rows(data, profiles, list(zip(*fit_values, strict=True)), progress)
        labels, names = self._as_classes(data)
        shares = {} if self.settings.pairs else telling(examples.columns, values, labels.tolist(), fit)
        late = question_about(shares, left_out)
        limits = (
            *summary.limits,
            *([f"Timing: {late}"] if late else []),
            *(language_of(c.name, cells) for c, cells in zip(columns, fit_values, strict=True) if c.kind == "text"),
            *periods(examples.columns, values),
            *[LOOKED_UP] * plan.reads_knowledge,
        )
        leaks = giveaways(columns, fit_values, labels[fit], names)
        return scorer, use, structs.replace(summary, limits=limits, giveaways=leaks, telling=shares, left_out=left_out)

    def load(self, profiles: Sequence[Profile], head: Head, reader: bytes, use: ExampleUse) -> ClassScorer:
        return ClassScorer(self.questions[0].name, self.classes, self.rare(use), profiles, head, use)

    def rare(self, use: ExampleUse) -> frozenset[int]:
        few = use.has_few(len(self.classes))
        return frozenset(at for at, label in enumerate(self.classes) if few[at] or ERASED in str(label))

    def earns_a_head(self, examples: Examples) -> bool:
        return len(examples.rows) >= max(600, 20 * len(self.classes))  # fewer cannot fill two calibration sets too

    def pose(
        self, scorer: ClassScorer, question: Question, trace: DecisionTrace, shown: Case, lists_only: bool
    ) -> SlowQuestion:
        if not question.answer.is_listed:
            question = replace(question, answer=Answer("choice", self.classes))
        return SlowQuestion(question, shown)

    def dearest_calls(self, examples: Examples) -> tuple[Question, list[Case]]:
        count = len(examples.rows)  # the shares are those that the split gives the slow path and the test set
        share, most = (0.4, MOST_SLOW_ROWS) if self.earns_a_head(examples) else (0.9, 2 * MOST_SLOW_ROWS)
        calls = min(round(share * count), most + round(0.1 * count))
        return self.questions[0], list(map(examples.case, examples.rows[:calls]))

    def class_of(self, answer: Option, trace: DecisionTrace, question: Question, example: Example) -> int:
        return self._places.get(answer, -1)

    @cached_property
    def _places(self) -> dict[Option, int]:
        return {option: place for place, option in enumerate(self.classes)}

    def _as_classes(self, data: TrainingData) -> tuple[NDArray[np.int64], Sequence[Option]]:
        """The labels as a few classes, and how a text would spell those out."""
        return data.labels, self.classes

    def _fit_rows(
        self, data: TrainingData, profiles: list[Profile], rows: Rows, progress: Progress
    ) -> tuple[ClassScorer, ExampleUse, FitSummary]:
        head, use = self._fit_head(data, data.columns, rows, progress)
        return self.load(profiles, head, b"", use), use, FitSummary(head.description, tuple(head.notes), ())

    def _fit_head(
        self, data: TrainingData, columns: Sequence[Column], rows: Rows, progress: Progress
    ) -> tuple[Head, ExampleUse]:
        fit, settings = np.flatnonzero(data.roles == FIT), self.settings
        head = kind_of(settings.head, settings.encoder).fit(
            columns,
            rows,
            data.labels[fit],
            len(self.classes),
            units=data.units[fit],
            seed=settings.seed,
            progress=part_of(progress, 0.03, 0.75),
        )
        held, unknown = head.held_out, head.strangers
        assert held
        return head, ExampleUse(
            np.array([example.number for example in data.examples.rows]),
            data.labels,
            data.roles,
            data.units,
            fit[held.positions],
            held.trust.astype(float),
            held.answers.astype(int),
            held.confidence.astype(float),
            np.array([unknown.trust, unknown.familiarity] if unknown else np.zeros((2, 0)), float),
        )

    def _refuse_hopeless(self, data: TrainingData) -> None:
        if not data.columns:
            reasons = "; ".join(f"“{name}”: {why}" for name, why in data.left_out.items())
            raise BuildError(f"No column is left to learn from ({reasons}). Correct a column's kind if it was misread.")
        if (units := len(np.unique(data.units))) < LEAST_EXAMPLES:
            alike = f"the same “{self.settings.group}”, id or text" if self.settings.group else "the same id or text"
            raise BuildError(
                f"Rows with {alike} count as one example, which leaves {units}. Building needs {LEAST_EXAMPLES} "
                "different ones. If a column holds a few fixed phrases, set its kind to category."
            )
        if len(np.unique(data.labels[data.roles == FIT])) < 2:
            raise BuildError(
                "The examples that the model would learn from all have the same label. Add more of the others."
            )


def add_facts(data: TrainingData) -> NDArray[np.bool_]:
    """Add each computed fact and soft check as a column. Returns which examples the checks let through."""
    import pandas as pd

    from solvi_engine.tables.reading import type_frame

    plan, examples = data.plan, data.examples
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
        data.columns.extend(column for column in table.columns if column.kind != "id")
        data.values.update({name: table.values(name) for name in names})
    return np.array([stop is None for stop in stops])


def profiled(
    columns: Sequence[Column], values: Values, fit: Sequence[int], calibration: Sequence[int]
) -> tuple[list[Profile], list[list[Value]]]:
    """Each column's profile, and its values in the `fit` rows as that profile spells them."""
    profiles, fit_values = [], []
    for column in columns:
        cells = values[column.name]
        profile = Profile.of(column, [cells[row] for row in fit])
        if column.kind == "category":
            cells = list(map(profile.reader(), cells))
        profiles.append(_with_usual(profile, [cells[row] for row in calibration]))
        fit_values.append([cells[row] for row in fit])
    return profiles, fit_values


def _with_usual(profile: Profile, calibration: Sequence[Value]) -> Profile:
    counts = Counter(map(profile.placer(0), calibration))
    least = max(USUAL_ROWS, USUAL_SHARE * len(calibration))
    return structs.replace(profile, usual=tuple(odd for odd in (BLANK, OUTSIDE) if counts[odd] >= least))


def periods(columns: Sequence[Column], values: Values) -> list[str]:
    lines = []
    for column in columns:
        if column.kind == "date" and (days := [str(day)[:10] for day in values[column.name] if day is not None]):
            lines.append(
                f"Period: the examples run from {min(days)} to {max(days)} ({column.name}). Later cases may differ."
            )
    return lines or ["Period: the examples carry no date, so nothing shows whether they still resemble today's cases."]
