"""Runs the whole system on the rows that the head never saw, and sets the thresholds from the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, DecisionTrace, Reply, Verdict
from solvi_engine.core.questions import Question
from solvi_engine.errors import BuildError
from solvi_engine.learn.dispatch import MISQUOTED, ask_slow, is_hand_over, parts_of, score
from solvi_engine.learn.examples import Example, Examples
from solvi_engine.learn.model import CALIBRATION, DISPATCH, TEST, Model
from solvi_engine.learn.settings import Settings
from solvi_engine.progress import Progress
from solvi_engine.promise.threshold import Promise, calibrate
from solvi_engine.slow.path import SlowPath

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
RunAll = Callable[[Sequence[Case]], list[DecisionTrace]]
Thresholds = tuple[float | None, float | None]  # of System 1 and System 2

PILOT = 80  # fit rows that System 2 answers first; they fix which thresholds are tried
MOST_FAILED = 0.2  # of its calls; more would calibrate the outage and not the model


@dataclass(frozen=True)
class Second:
    """System 2's part of a trial, one entry a row."""

    alone: bool
    answers: Ints  # -1 where it was not asked or gave none
    scores: Floats  # -inf likewise
    rare: Mask  # handed over whatever the trust
    pilot: tuple[Floats, Mask]  # scores, and which were wrong
    replies: list[Reply]


@dataclass(frozen=True)
class Trial:
    """One entry a row."""

    roles: Ints
    units: Ints
    labels: Ints
    answers: Ints  # forced, or System 1's likeliest; -1 for none
    forced: Mask
    trust: Floats  # -inf where System 1 could never answer alone
    confidence: Floats  # NaN where the row did not reach the head, as is the next
    signal: Floats
    bins: list[tuple[int, ...]]  # of the rows that reached the head
    grid: tuple[Floats, Mask]  # the fit rows out of fold: trust, and which were wrong
    older: bool  # the fit rows come from an earlier time than these
    second: Second | None = None

    @property
    def wrong(self) -> Mask:
        return np.asarray(self.answers != self.labels)

    @property
    def likeliest(self) -> Ints:
        """The answers of whichever system comes first."""
        return self.second.answers if self.second and self.second.alone else self.answers

    @property
    def scored(self) -> Mask:
        return ~np.isnan(self.confidence)

    @property
    def measuring(self) -> int:
        return next((role for role in (TEST, DISPATCH) if (self.roles == role).any()), CALIBRATION)

    def rows(self, role: int) -> Mask:
        """The rows of this role that the promise is about: all but the forced ones."""
        return np.asarray((self.roles == role) & ~self.forced)

    def first_evidence(self) -> Any:
        rows = self.rows(CALIBRATION)
        return self.trust[rows], self.wrong[rows], self.units[rows], *self.grid, self.older

    def second_evidence(self, first: float | None, promise: Promise) -> Any:
        assert self.second
        rows = self.rows(DISPATCH)
        handed = self.handed(first)
        scores = np.where(handed, self.second.scores, -np.inf)
        if promise.kind == "max_error":  # a risk is a share of all inputs; an error only of the answered ones
            rows &= handed
        return scores[rows], (self.second.answers != self.labels)[rows], self.units[rows], *self.second.pilot

    def handed(self, first: float | None) -> Mask:
        assert self.second
        unsure = np.isfinite(self.trust) & (self.trust < (np.inf if first is None else first))
        return np.asarray(unsure | self.second.rare)

    def thresholds(self, promise: Promise) -> Thresholds:
        if self.second is None:
            return calibrate(promise, *self.first_evidence()), None
        of_first, of_second = parts_of(promise, self.second.alone)
        first = calibrate(of_first, *self.first_evidence()) if of_first else None
        return first, calibrate(of_second, *self.second_evidence(first, of_second))

    def answered(self, thresholds: Thresholds) -> tuple[Mask, Mask, Mask]:
        """The rows that System 1 answers, those that System 2 answers, and the wrong ones among both."""
        first, second = (np.inf if threshold is None else threshold for threshold in thresholds)
        by_first = self.trust >= first
        if self.second is None:
            return by_first, np.zeros(len(by_first), bool), by_first & self.wrong
        by_second = self.handed(thresholds[0]) & (self.second.scores >= second)
        return by_first, by_second, (by_first & self.wrong) | (by_second & (self.second.answers != self.labels))


def run_trial(
    run_all: RunAll, model: Model, examples: Examples, settings: Settings, slow: SlowPath | None, progress: Progress
) -> Trial:
    usage, width = model.usage, len(model.questions)
    cases = _Cases(run_all, model, examples)
    places = cases.present(np.flatnonzero(np.isin(usage.roles, (CALIBRATION, TEST, DISPATCH))))
    answers, forced = np.full(len(places), -1), np.zeros(len(places), bool)
    trust = np.full(len(places), -np.inf)
    confidence, signal = np.full((2, len(places)), np.nan)
    asked = cases.asked(places)
    scored = model.score(
        [each.trace for each in asked[::width]],
        lambda _, done: progress("Trying it on examples that it has not seen", 0.75 + 0.1 * done),
    )
    signal.reshape(-1, width)[scored.places] = scored.signal[:, None]
    seen, bins = dict(zip(scored.places, scored.bins, strict=True)), []
    for row, each in enumerate(asked):
        verdict = each.verdict
        if verdict.answer is not None:
            answers[row], forced[row] = model.class_of(verdict.answer, *each), True
        elif verdict.candidates:
            answers[row], confidence[row] = model.class_of(verdict.candidates[0][0], *each), verdict.candidates[0][1]
            trust[row] = -np.inf if verdict.cause else verdict.trust
            bins.append(seen[row // width])
    grid = (usage.held_out_trust, usage.held_out_answers != usage.labels[usage.held_out])
    older = bool(settings.time) or not (usage.roles == TEST).any()  # relearning keeps no test rows
    roles, units, labels = usage.roles[places], usage.units[places], usage.labels[places]
    trial = Trial(roles, units, labels, answers, forced, trust, confidence, signal, bins, grid, older)
    return replace(trial, second=_ask_second(trial, asked, cases, settings, slow, progress)) if slow else trial


class _Asked(NamedTuple):
    trace: DecisionTrace
    question: Question
    example: Example

    @property
    def verdict(self) -> Verdict:
        return self.trace.answers[self.question.name]


class _Cases:
    """The entries of a model's usage, by their position. Erased examples are absent."""

    def __init__(self, run_all: RunAll, model: Model, examples: Examples) -> None:
        self.model, self.examples, self._run_all = model, examples, run_all
        self._by_number = {example.number: example for example in examples.rows}

    def present(self, places: Ints) -> Ints:
        return places[np.isin(self.model.usage.numbers[places], list(self._by_number))]

    def asked(self, places: Ints) -> list[_Asked]:
        numbers, questions = self.model.usage.numbers[places].tolist(), self.model.questions
        cases = {number: self.examples.case(self._by_number[number]) for number in dict.fromkeys(numbers)}
        traces = dict(zip(cases, self._run_all(list(cases.values())), strict=True))
        return [
            _Asked(traces[number], questions[place % len(questions)], self._by_number[number])
            for place, number in zip(places.tolist(), numbers, strict=True)
        ]


def _ask_second(
    trial: Trial, asked: list[_Asked], cases: _Cases, settings: Settings, slow: SlowPath, progress: Progress
) -> Second:
    model, usage, alone = cases.model, cases.model.usage, not settings.head
    of_first = parts_of(settings.promise, alone)[0]
    first = calibrate(of_first, *trial.first_evidence()) if of_first else None
    verdicts = [each.verdict for each in asked]
    rows = [
        row
        for row, v in enumerate(verdicts)
        if v.candidates and trial.roles[row] != CALIBRATION and is_hand_over(v, first)
    ]

    doubted = np.flatnonzero(usage.held_out_trust < (np.inf if first is None else first))
    doubted = np.random.default_rng(settings.seed).permutation(doubted)
    doubted = doubted[np.isin(usage.held_out[doubted], cases.present(usage.held_out))][:PILOT]
    put = [*(asked[row] for row in rows), *cases.asked(usage.held_out[doubted])]
    replies = ask_slow(
        slow,
        model,
        [(each.trace, each.question) for each in put],
        cases.examples.columns,
        settings,
        lambda doing, done: progress(doing, 0.85 + 0.1 * done),
    )
    errors = [reply.error for reply in replies if reply.error and not reply.error.startswith(MISQUOTED)]
    if len(errors) > MOST_FAILED * len(replies):
        raise BuildError(
            f"System 2 failed on {len(errors):,} of {len(replies):,} examples, so nothing was built. {errors[0]}"
        )

    said = zip(replies, put, strict=True)
    given = np.array([-1 if reply.answer is None else model.class_of(reply.answer, *each) for reply, each in said], int)
    agreed = [
        model.question.answer.agrees(r.answer, verdicts[row].candidates[0][0])
        for r, row in zip(replies, rows, strict=False)
    ]
    agreed += (given[len(rows) :] == usage.held_out_answers[doubted]).tolist()
    scored = np.array([score(agrees, reply, alone) for agrees, reply in zip(agreed, replies, strict=True)], float)
    scored[given < 0] = -np.inf
    answers, scores = np.full(len(asked), -1), np.full(len(asked), -np.inf)
    answers[rows], scores[rows] = given[: len(rows)], scored[: len(rows)]
    pilot = (scored[len(rows) :], given[len(rows) :] != usage.labels[usage.held_out[doubted]])
    return Second(alone, answers, scores, np.array([v.cause == "rare" for v in verdicts], bool), pilot, replies)
