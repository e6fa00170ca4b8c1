"""A fitted model at work: reads a case, scores it, says why, and holds the score against a threshold."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from itertools import accumulate
from operator import call, itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, DecisionTrace, Verdict, to_person
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.wording import listed, shown
from solvi_engine.errors import InputError
from solvi_engine.heads import Head, Scores
from solvi_engine.heads.head import Rows
from solvi_engine.learn.examples import Example
from solvi_engine.learn.profile import BLANK, OUTSIDE, Profile
from solvi_engine.ledger.decisions import OperatingMode
from solvi_engine.progress import Progress, no_progress
from solvi_engine.tables.columns import Value

ROLES = ("fit", "calibration", "test", "unused", "dispatch")  # the last calibrates System 2
FIT, CALIBRATION, TEST, UNUSED, DISPATCH = range(len(ROLES))
RARE = 5  # an answer with fewer examples to fit on is never given alone
MOST_CANDIDATES = 5
_CHUNK = 1_024
Row = tuple[Value, ...]


@dataclass(frozen=True)
class Usage:
    """What became of each example, in the examples' order, and how the fit rows fared out of fold.

    An example has one entry for each of the model's questions.
    """

    numbers: NDArray[np.int64]
    labels: NDArray[np.int64]  # positions among the model's classes
    roles: NDArray[np.int64]
    units: NDArray[np.int64]
    held_out: NDArray[np.int64]  # positions among the examples
    held_out_trust: NDArray[np.float64]
    held_out_answers: NDArray[np.int64]
    held_out_confidence: NDArray[np.float64]
    strangers: NDArray[np.float64]  # (2, n): trust and familiarity of fit rows whose class was left out; may be empty

    def dump(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **{field.name: getattr(self, field.name) for field in fields(self)})
        return buffer.getvalue()

    @classmethod
    def load(cls, data: bytes) -> "Usage":
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return cls(**arrays)


@dataclass(frozen=True, slots=True)
class Scored:
    """The cases that reached the head. Each verdict holds its evidence in `why`, and waits for `route`."""

    places: list[int]  # among the traces
    verdicts: list[Verdict]  # for each case, one for each of the model's questions
    bins: list[tuple[int, ...]]
    signal: NDArray[np.floating]  # how familiar each case is; where the head cannot tell, how sure it is


class SlowQuestion(NamedTuple):
    """One question about one case, as a slow path gets it."""

    question: Question
    case: Case
    meaning: Callable[[Option], Option]  # of its reply; raises InputError for one that fails its check


class Model:
    """`classes` are the answers that the head tells apart. The first `inputs` profiles are read from the case."""

    match: Option | None = None  # for pairs, the answer that means "the same"
    erased: frozenset[int] = frozenset()  # the numbers of examples that no reason may name

    def __init__(
        self,
        question: Question,
        profiles: Sequence[Profile],
        head: Head,
        usage: Usage,
        classes: Sequence[Option] = (),
        inputs: int | None = None,
    ) -> None:
        self.question = question
        self.questions: tuple[Question, ...] = (question,)
        self.classes = tuple(classes) or question.answer.options
        self._places = {option: place for place, option in enumerate(self.classes)}
        self.profiles = tuple(profiles)
        self.head = head
        self.usage = usage
        self.names = self._weighed = [profile.column.name for profile in profiles[:inputs]]
        self.offsets = [0, *accumulate(profile.size for profile in profiles)]
        self._pick = itemgetter(*self.names, self.names[0])  # the spare name makes it a tuple for one column too
        self._readers = [profile.reader() for profile in profiles[:inputs]]
        self._placers = [profile.placer(offset) for profile, offset in zip(profiles, self.offsets, strict=False)]
        self._uncovered = frozenset(
            offset + odd
            for profile, offset in zip(profiles, self.offsets, strict=False)
            for odd in (BLANK, OUTSIDE)
            if odd not in profile.usual
        )
        fit = usage.roles == FIT
        self._fit_numbers, self._fit_labels = usage.numbers[fit], usage.labels[fit]
        counts = np.bincount(self._fit_labels, minlength=len(self.classes))
        self.rare = frozenset(np.flatnonzero(counts < RARE).tolist())

    def score(self, traces: Sequence[DecisionTrace], progress: Progress = no_progress) -> Scored:
        """Put a verdict into every trace that the checks left open."""
        if len(traces) <= _CHUNK:
            return self._score(traces, 0)
        parts = []
        for start in range(0, len(traces), _CHUNK):
            progress(f"Decided {start:,} of {len(traces):,}", 0.9 * start / len(traces))
            parts.append(self._score(traces[start : start + _CHUNK], start))
        return Scored(
            [place for part in parts for place in part.places],
            [verdict for part in parts for verdict in part.verdicts],
            [bins for part in parts for bins in part.bins],
            np.concatenate([part.signal for part in parts]),
        )

    def class_of(self, answer: Option, trace: DecisionTrace, question: Question, example: Example) -> int:
        """The class of an answer to this example, or -1. It is right when that is the example's own class."""
        return self._places.get(answer, -1)

    def pose(self, question: Question, trace: DecisionTrace, shown: Case, lists_only: bool) -> SlowQuestion:
        if not question.answer.is_listed:
            question = Question(question.name, question.text, Answer("choice", self.classes))
        return SlowQuestion(question, shown, lambda answer: answer)

    def settle(self, traces: Sequence[DecisionTrace], scored: Scored) -> None:
        """A last look at the verdicts, once they are routed."""

    def dump_reader(self) -> bytes:
        return b""

    def _derive(self, rows: Rows) -> tuple[Rows, Rows]:
        """The rows for the profiles, and those for the head."""
        return rows, rows

    def _score(self, traces: Sequence[DecisionTrace], first: int) -> Scored:
        name = self.question.name
        places, rows = [], []
        for place, trace in enumerate(traces):
            if not trace.answers:
                case = features_of(trace)
                try:
                    rows.append(tuple(map(call, self._readers, self._pick(case))))
                    places.append(place)
                except (KeyError, InputError):
                    trace.answers[name] = self._unreadable(case)
        if not rows:
            return Scored([], [], [], np.zeros(0))

        profiled, read = self._derive(rows)
        scores = self.head.predict(read)
        ranks, chances = _ranked(scores.probabilities, MOST_CANDIDATES)
        evidence, nearest = self._evidence(read, [rank[0] for rank in ranks], scores)
        options = self.classes
        verdicts, bins = [], []
        for place, row, rank, chance, trust, why, near in zip(
            places,
            profiled,
            ranks,
            chances,
            scores.trust.astype(float).round(6).tolist(),
            evidence,
            nearest,
            strict=True,
        ):
            candidates = [(options[rank[0]], chance[0]), (options[rank[1]], chance[1])]
            if len(rank) > 2:
                candidates += [(options[index], p) for index, p in zip(rank[2:], chance[2:], strict=True) if p >= 0.005]
            verdict = traces[place].answers[name] = Verdict("human", why, None, None, tuple(candidates), trust, near)
            seen = tuple(map(call, self._placers, row))
            if not self._uncovered.isdisjoint(seen):
                verdict.cause, verdict.reason = "uncovered", self._oddities(row, seen)
            elif rank[0] in self.rare:
                verdict.cause = "rare"
                verdict.reason = (
                    f"The likeliest answer, {shown(options[rank[0]])}, has too few examples to be given alone."
                )
            verdicts.append(verdict)
            bins.append(seen)
        similarity = None if scores.similarities is None else scores.similarities[:, 0]
        signal = next(signal for signal in (scores.familiarity, similarity, scores.trust) if signal is not None)
        return Scored([first + place for place in places], verdicts, bins, signal)

    def _evidence(self, rows: Rows, answers: list[int], scores: Scores) -> tuple[list[str], list[tuple[int, ...]]]:
        """A reason to check for each row, and the numbers of its nearest examples."""
        evidence = [""] * len(rows)
        nearest: list[tuple[int, ...]] = [()] * len(rows)
        if (weights := self.head.weights(rows, answers, scores)) is not None:
            names = self._weighed
            for place, (row, rank, weight) in enumerate(zip(rows, *_ranked(weights, 3), strict=True)):
                parts = [f"{names[i]} = {_brief(row[i])}" for i, pull in zip(rank, weight, strict=True) if pull > 0]
                evidence[place] = f" Weighed most: {', '.join(parts)}." if parts else " It is the usual answer."
        if scores.neighbours is not None:
            options = self.classes
            numbers, labels = (
                self._fit_numbers[scores.neighbours].tolist(),
                self._fit_labels[scores.neighbours].tolist(),
            )
            for place, (near, near_labels) in enumerate(zip(numbers, labels, strict=True)):
                examples = {n: label for n, label in zip(near, near_labels, strict=True) if n not in self.erased}
                parts = [f"#{number} ({_brief(options[label])})" for number, label in examples.items()]
                evidence[place] += f" Nearest labelled examples: {', '.join(parts)}." if parts else ""
                nearest[place] = tuple(examples)
        return evidence, nearest

    def _oddities(self, row: Row, bins: tuple[int, ...]) -> str:
        columns = zip(self.profiles, self.offsets, row, bins, strict=False)
        return " ".join(
            [profile.oddity(value, bin - start) for profile, start, value, bin in columns if bin in self._uncovered][:3]
        )

    def _unreadable(self, case: Case) -> Verdict:
        if missing := [name for name in self.names if name not in case]:
            names = listed(f"“{name}”" for name in missing)
            return to_person(
                "missing", f"The input {names} is missing." if len(missing) == 1 else f"The inputs {names} are missing."
            )
        whys = []
        for name, read in zip(self.names, self._readers, strict=True):
            try:
                read(case[name])
            except InputError as error:
                whys.append(f"The input “{name}” cannot be read: {error}.")
        return to_person("missing", " ".join(whys[:3]))


def features_of(trace: DecisionTrace) -> Case:
    """What a head may read: the input, the computed facts, and how each check came out."""
    return {**trace.input, **trace.facts, **trace.checks} if trace.facts or trace.checks else trace.input


def route(verdicts: Sequence[Verdict], mode: OperatingMode) -> None:
    """Give each scored verdict its answer, or its reason for going to a person."""
    threshold = mode.threshold
    needs = f"{threshold or 0:.3f}"
    for verdict in verdicts:
        if verdict.cause or verdict.by == "check":
            continue
        trust: Any = verdict.trust
        if mode.stopped:
            verdict.cause, verdict.reason = "stopped", f"The system has stopped answering alone. {mode.stopped}"
        elif threshold is None and mode.unfamiliar is not None:
            verdict.cause, verdict.reason = (
                "unsure",
                f"Too many recent inputs are unfamiliar to answer alone.{verdict.reason}",
            )
        elif threshold is None:
            verdict.cause, verdict.reason = (
                "no_promise",
                f"The examples support no promise for the model.{verdict.reason}",
            )
        elif trust >= threshold:
            verdict.by, verdict.answer = "s1", verdict.candidates[0][0]
            verdict.reason = f"Sure enough: trust {trust:.3f}, needs {needs}.{verdict.reason}"
        else:
            verdict.cause, verdict.reason = (
                "unsure",
                f"Not sure enough: trust {trust:.3f}, needs {needs}.{verdict.reason}",
            )


def _ranked(table: NDArray[np.floating], most: int) -> tuple[list[list[int]], list[list[float]]]:
    """For each row, the places of its largest values, and those values."""
    order = (-table).argsort(axis=1, kind="stable")[:, :most]
    return order.tolist(), table[np.arange(len(table))[:, None], order].astype(float).round(4).tolist()


def _brief(value: object) -> object:
    if type(value) is str and len(value) > 40:
        return value[:39] + "…"
    return "blank" if value is None else value
