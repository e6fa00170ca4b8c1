"""Works out how far to trust someone else's model. Every example calibrates, unless a learned signal is worth more."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.wording import counted, listed
from solvi_engine.errors import InputError
from solvi_engine.heads import Head
from solvi_engine.progress import Progress, part_of
from solvi_engine.tables.columns import Column, Value
from solvi_engine.tasks.classes import LOOKED_UP, ClassTask, add_facts, periods, profiled
from solvi_engine.tasks.example_use import CALIBRATION, FIT, TEST, UNUSED, ExampleUse
from solvi_engine.tasks.leakage import giveaways
from solvi_engine.tasks.mistake_signal import Learned, learn_signal
from solvi_engine.tasks.own_scorer import Weighing, derived_columns, watched_values
from solvi_engine.tasks.profile import BLANK, OUTSIDE, Profile
from solvi_engine.tasks.score_columns import unnamed_confidence
from solvi_engine.tasks.score_reader import ScoreReader, described
from solvi_engine.tasks.task import FitSummary, TrainingData
from solvi_engine.tasks.trust_curve import Floats, TrustCurve, fit_curve, trust_of

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

LEAST_OF_A_VERSION = 30  # examples
LEAST_TO_REFINE, LEAST_TO_TEST = 800, 5_000  # examples; with fewer, the promise needs them all
# The rows that tried a signal calibrate after all if it does not help. So both outcomes are tests, and share `delta`.
DELTA_WITH_SIGNAL, DELTA_WITHOUT = 0.25, 0.75
_MARKS_MISTAKES = re.compile(r"correct|right|wrong|error|mistake|match|agree|\bhit|\bok", re.IGNORECASE)
_NO_HEAD = Head(description="", notes=[], columns=0, bias=np.zeros(2))


class _Refined(NamedTuple):
    learned: Learned
    rows: Ints  # that it was fitted on
    profiles: list[Profile]
    weighings: dict[int, Weighing]  # by version
    giveaways: dict[str, float]


class OwnFit:
    """One fit. Like any, it sets the examples' `roles` in place."""

    def __init__(self, task: ClassTask, reader: ScoreReader, data: TrainingData) -> None:
        self._task, self._settings, self._reader, self._data = task, task.settings, reader, data
        count, versions = len(data.labels), task.settings.model_versions
        self._versions, self._answers, self._sureness = np.full(count, -1), np.full(count, -1), np.zeros(count)
        self._uncovered = np.zeros(count, bool)  # of another version
        self._watched: dict[int, list[Value]] = {}
        classes = {option: place for place, option in enumerate(task.classes)}
        for at, case in enumerate(map(data.examples.case, data.examples.rows)):
            try:
                name, said = reader.version(case), reader.read(case)
            except InputError:
                continue
            if name is not None and name not in versions:
                self._uncovered[at] = True
                continue
            self._versions[at] = 0 if name is None else versions.index(name)
            self._answers[at], self._sureness[at] = classes[said.answer], said.sureness
            own, derived = watched_values(reader, case, said)
            self._watched[at] = own + derived
        self._right: Mask = self._answers == data.labels
        self._known: Mask = (self._versions >= 0) & (add_facts(data) if data.plan.steps else True)
        self._left_out = {name: why for name, why in data.left_out.items() if name not in reader.scores.columns}

    def run(self, progress: Progress) -> tuple[list[Profile], Head, list[Weighing], ExampleUse, FitSummary]:
        data, others = self._data, self._other_columns()
        with_signal, without = self._roles_with_signal(), self._roles_without()
        tries = bool(others) and self._reader.scores.refine and len(np.unique(data.units)) >= LEAST_TO_REFINE
        refined = self._refined(others, with_signal, without, part_of(progress, 0.03, 0.75)) if tries else None
        data.roles[:] = with_signal if refined else without
        data.roles[self._uncovered | ((data.roles == FIT) & ~self._known)] = UNUSED
        shaping = data.roles == (FIT if data.sample and data.sample.is_held_out else CALIBRATION)
        weighings = [
            (refined and refined.weighings.get(version)) or Weighing(self._curve(version, shaping))
            for version in range(len(self._settings.model_versions) or 1)
        ]
        if not refined:
            why = "it told no more about the mistakes" if tries else "not tried as a sign of mistakes"
            self._left_out |= dict.fromkeys((column.name for column in others), why)
            if unnamed := unnamed_confidence(self._reader.scores, (column.name for column in others)):
                self._left_out[unnamed] = "it looks like your model's confidence, but was not named as that"
        share = DELTA_WITH_SIGNAL if refined else DELTA_WITHOUT if tries else 1.0
        summary = FitSummary(
            f"The answers are your own model's, and none is changed. {described(self._reader.scores)}",
            (*self._accuracies(), *self._on_refining(refined, bool(others), tries)),
            (*self._limits(), *periods(data.examples.columns, data.values), *[LOOKED_UP] * data.plan.reads_knowledge),
            giveaways=refined.giveaways if refined else {},
            left_out=self._left_out,
            own_model="refined" if refined else "plain",
            delta_share=data.sample.delta_share if data.sample else share,
        )
        head = refined.learned.head if refined else _NO_HEAD
        return self._profiles(refined.profiles if refined else []), head, weighings, self._use(refined), summary

    def _roles_with_signal(self) -> Ints:
        """A signal needs fewer rows than a whole model, so a third of the training set calibrates too."""
        data, roles = self._data, self._data.roles.copy()
        if not (data.sample or self._settings.time):
            units = np.random.default_rng(self._settings.seed).permutation(np.unique(data.units[roles == FIT]))
            roles[np.isin(data.units, units[: len(units) // 3])] = CALIBRATION
        return roles

    def _roles_without(self) -> Ints:
        data, roles = self._data, self._data.roles.copy()
        if not (data.sample and data.sample.is_held_out):
            roles[roles == FIT] = UNUSED if data.sample else CALIBRATION
        if not self._settings.time and len(np.unique(data.units)) < LEAST_TO_TEST:
            roles[roles == TEST] = CALIBRATION
        return roles

    def _other_columns(self) -> list[Column]:
        """Files of results often say which were right. No new case will."""
        data, rows = self._data, np.flatnonzero(self._known & (self._data.roles == FIT)).tolist()
        columns = [column for column in data.columns if column.name not in self._reader.scores.columns]
        marks = [column for column in columns if _MARKS_MISTAKES.search(column.name)]
        if marks and rows:
            values = [[data.values[column.name][row] for row in rows] for column in marks]
            leaks = giveaways(marks, values, self._right[rows].astype(np.int64), ("wrong", "right"))
            self._left_out |= dict.fromkeys(leaks, "it says whether your model was right")
        return [column for column in columns if column.name not in self._left_out]

    def _refined(self, others: list[Column], roles: Ints, without: Ints, progress: Progress) -> _Refined | None:
        """It is judged on its own training rows alone, out of fold."""
        data, fit = self._data, self._known & (roles == FIT)
        counts = np.bincount(self._versions[fit])
        curves = {int(at): self._curve(int(at), fit) for at in np.flatnonzero(counts >= LEAST_OF_A_VERSION)}
        rows, base = np.flatnonzero(fit & np.isin(self._versions, list(curves))), np.zeros(len(roles))
        if not curves:
            return None
        for version, curve in curves.items():
            base[self._versions == version] = curve(self._sureness[self._versions == version])
        profiles, values = profiled(others, data.values, rows.tolist(), np.flatnonzero(roles == CALIBRATION).tolist())
        table, labels, classes = list(zip(*values, strict=True)), data.labels[rows], self._task.classes
        said = self._answers[rows], base[rows]
        learned = learn_signal(
            others,
            table,
            labels,
            *said,
            len(classes),
            data.units[rows],
            self._settings.seed,
            self._settings.encoder,
            progress,
        )
        if learned is None:
            return None
        held = rows[learned.positions]
        plain, better = self._share(base[held], held, without), self._share(learned.logits, held, roles)
        if better <= plain and plain > 0:
            return None
        leaks = giveaways(others, values, labels, classes)
        weighings = {version: Weighing(curve, learned.signal) for version, curve in curves.items()}
        return _Refined(learned, rows, profiles, weighings, leaks)

    def _share(self, scores: Floats, rows: Ints, roles: Ints) -> float:
        """Roughly what these `scores` would answer alone, if the calibration set of these `roles` had to prove it."""
        promise, size = self._settings.promise, max(int((roles == CALIBRATION).sum()), 1)
        share = np.arange(1, len(rows) + 1) / len(rows)
        mistakes = np.cumsum(~self._right[rows][np.argsort(-scores, kind="stable")]) / len(rows)
        if promise.level >= 1:  # only single answers are limited, and any better order serves them
            return 0.0
        doubt = 1.5 * np.sqrt(promise.level * (1 - promise.level) * share / size)
        allowed = promise.level if promise.kind == "max_risk" else promise.level * share - doubt
        return float(share[mistakes <= allowed].max(initial=0))

    def _curve(self, version: int, rows: Mask) -> TrustCurve:
        own = self._versions == version
        own = own & rows if (own & rows).any() else own
        return fit_curve(self._sureness[own], self._right[own]) if own.any() else TrustCurve([0.0], [0.0])

    def _profiles(self, others: list[Profile]) -> list[Profile]:
        scores, roles = self._reader.scores, self._data.roles
        kinds = dict.fromkeys(() if scores.levels else scores.numbers, "number")
        columns = [Column(name, "number" if name in kinds else "category") for name in scores.columns]
        used = [row for at, row in self._watched.items() if roles[at] not in (TEST, UNUSED)]
        profiles = [
            Profile.of(column, [row[place] for row in used])
            for place, column in enumerate([*columns, *derived_columns(self._reader)])
        ]
        for place, column in enumerate(columns):
            if column.name in scores.probabilities.values():
                seen = [value for value in self._data.values[column.name] if isinstance(value, int | float)] or [0]
                profiles[place] = Profile(column, float(min(seen)), float(max(seen)), usual=(BLANK, OUTSIDE))
        return [*profiles[: len(columns)], *others, *profiles[len(columns) :]]

    def _use(self, refined: _Refined | None) -> ExampleUse:
        data = self._data
        held = refined.rows[refined.learned.positions] if refined else np.zeros(0, np.int64)
        trust = trust_of(refined.learned.logits) if refined else np.zeros(0)
        numbers = np.array([example.number for example in data.examples.rows])
        return ExampleUse(
            numbers, data.labels, data.roles, data.units, held, trust, self._answers[held], trust, np.zeros((2, 0))
        )

    def _accuracies(self) -> list[str]:
        rows = (self._versions >= 0) & (self._data.roles != UNUSED)
        right, sureness = self._right[rows], self._sureness[rows]
        lines = (
            [f"Your model is right in {right.mean():.1%} of {counted(len(right), 'example')}."]
            if rows.any() and not self._settings.model_versions
            else []
        )
        if 0 < right.sum() < len(right) and np.median(sureness[~right]) > np.median(sureness[right]):
            lines.append("It is surer of its mistakes than of its right answers. Is a higher score really surer?")
        return lines

    def _on_refining(self, refined: _Refined | None, has_others: bool, tried: bool) -> list[str]:
        if refined:
            how = "gives a second opinion" if refined.learned.signal.second_opinion else "has learned where it fails"
            return [f"A model of the other columns {how}. That only sets the trust.", *refined.learned.head.notes]
        if has_others and self._reader.scores.refine and not tried:
            return [f"From {LEAST_TO_REFINE} examples on, the other columns are tried for a better sign of mistakes."]
        return []

    def _limits(self) -> list[str]:
        scores = self._reader.scores
        lines = ["Goes to a person: a case whose result from your model is missing, out of range or not an answer."]
        if not scores.version:
            return [*lines, "A changed model or prompt: no column names its version, so only the monitor can notice."]
        covered = listed(self._settings.model_versions)
        return [*lines, f"Versions of your model other than {covered}: their cases go to a person until it is proved."]
