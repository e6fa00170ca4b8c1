"""Runs the checks, the scorer and the slow path on the rows that no model learned from."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from solvi_engine.core.decision import Case, DecisionTrace, Verdict
from solvi_engine.core.plan import Plan
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.routing import eligibility
from solvi_engine.errors import BuildError
from solvi_engine.progress import Progress, part_of
from solvi_engine.slow.path import SlowPath
from solvi_engine.tasks.example_use import CALIBRATION, SLOW_CALIBRATION, TEST, UNUSED
from solvi_engine.tasks.examples import Example, Examples
from solvi_engine.tasks.task import Model
from solvi_engine.training.calibration import HoldoutResults, Ints, Predictions, Proposed, calibrate_beside_slow
from solvi_engine.training.scoping import has_default, segmentings_of, supply_of
from solvi_engine.training.slow_path import Probe, ask_slow, reply_score

PILOT = 80  # training rows that the slow path also answers, to fix which thresholds are tried; each costs a call
PROBES = 12  # examples on which a slow function is checked when it is loaded; they are spread over the answers
MOST_FAILED = 0.2  # of its calls; with more, an outage would be calibrated and not the model


class _Row(NamedTuple):
    """One question about one example."""

    trace: DecisionTrace
    question: Question
    example: Example

    @property
    def verdict(self) -> Verdict:
        return self.trace.answers[self.question.name]


class Holdout:
    """Positions are those of the model's `use`. Examples that were erased since the fit are left out."""

    def __init__(self, plan: Plan, model: Model, examples: Examples) -> None:
        self._plan, self._model, self._examples = plan, model, examples
        self._legend = model.task.legend(model.use)
        self._by_number = {example.number: example for example in examples.rows}
        self._forced = self._forced_places()
        self._model = model._replace(use=model.use.without_held_out(self._forced))

    def run(self, slow: SlowPath | None, progress: Progress, drawn: bool = False) -> HoldoutResults:
        """`drawn` says that the calibration rows are a sample of recent decisions."""
        task, scorer, use = self._model
        places = self._present(np.flatnonzero(np.isin(use.roles, (CALIBRATION, TEST, SLOW_CALIBRATION))))
        rows, width = self._rows(places), len(task.questions)
        scored = scorer.score(
            [row.trace for row in rows[::width]],
            lambda _, done: progress("Trying it on examples that it has not seen", 0.75 + 0.1 * done),
        )
        verdicts, signal = [row.verdict for row in rows], np.full(len(rows), np.nan)
        signal.reshape(-1, width)[scored.places] = scored.signal[:, None]
        bins = dict(zip(scored.places, scored.bins, strict=True))
        answers = [v.candidates[0][0] if v.candidates else v.answer for v in verdicts]
        trust, rare = np.array(list(map(eligibility, verdicts)), float).reshape(-1, 2).T
        segmentings = segmentings_of(task.settings, self._examples)
        pilot = Predictions(use.held_out_trust, use.held_out_answers, use.labels[use.held_out], self._pilot_cases())
        results = HoldoutResults(
            [row.trace.input for row in rows],
            use.roles[places],
            use.units[places],
            use.labels[places],
            Proposed(answers, self._classes(answers, rows), trust, pilot),
            forced=np.array([verdict.answer is not None for verdict in verdicts], bool),
            rare=rare.astype(bool),
            confidence=np.array([v.candidates[0][1] if v.candidates else np.nan for v in verdicts]),
            signal=signal,
            bins=[bins[at // width] for at, verdict in enumerate(verdicts) if verdict.candidates],
            training_is_older=bool(task.settings.time) or drawn,
            slow_alone=not task.settings.head,
            supply=supply_of(task, use, self._examples, segmentings, self._forced),
            segmentings=segmentings,
            legend=self._legend,
        )
        return self._with_slow(results, rows, slow, part_of(progress, 0.85, 0.95)) if slow else results

    def _with_slow(
        self, results: HoldoutResults, rows: list[_Row], slow: SlowPath, progress: Progress
    ) -> HoldoutResults:
        """The slow path is asked only what the model would hand over."""
        task, _, use = self._model
        routing = calibrate_beside_slow(results, task.settings.promise)
        offered = np.flatnonzero(results.routes(routing)[1] & (results.roles != CALIBRATION)).tolist()
        # Its pilot is the start of the model's, shuffled: up to the row where it has been offered enough.
        order = np.random.default_rng(task.settings.seed).permutation(len(use.held_out))
        order = order[np.isin(use.held_out[order], self._present(use.held_out))]
        left = results.left_by_model(routing)[order]
        order, left = (each[left.cumsum() - left < PILOT] for each in (order, left))
        pilot = order[left]
        asked, count = [*(rows[at] for at in offered), *self._rows(use.held_out[pilot])], len(offered)
        replies = ask_slow(slow, self._model, [row[:2] for row in asked], self._examples.columns, progress)
        errors = [reply.error for reply in replies if reply.error and not reply.misquoted]
        if len(errors) > MOST_FAILED * len(replies):
            raise BuildError(
                f"System 2 failed on {len(errors):,} of {len(replies):,} examples, so nothing was built. {errors[0]}"
            )

        given = self._classes([reply.answer for reply in replies], asked)
        leaned = zip(replies, offered, strict=False)
        agreed = [rows[at].question.answer.concurs(reply.answer, results.model.answers[at]) for reply, at in leaned]
        named = given[count:] < len(self._legend.written)
        agreed += (named & (given[count:] == use.held_out_answers[pilot])).tolist()
        scored = np.array([reply_score(*each, results.slow_alone) for each in zip(replies, agreed, strict=True)], float)
        scored[given < 0] = -np.inf
        answers, classes, scores = np.full(len(rows), None), np.full(len(rows), -1), np.full(len(rows), -np.inf)
        answers[offered], classes[offered] = [reply.answer for reply in replies[:count]], given[:count]
        scores[offered] = scored[:count]
        tried = results.model.pilot.only(order)._replace(scores=np.full(len(order), -np.inf))
        tried.scores[left], tried.classes[left] = scored[count:], given[count:]
        right = np.flatnonzero(given == np.append(results.labels[offered], use.labels[use.held_out[pilot]]))
        by_answer: dict[int, list[Probe]] = {}
        for at in right[np.argsort(-scored[right], kind="stable")].tolist():
            probe = Probe.of(asked[at].example.number, asked[at].question.name, str(replies[at].answer))
            by_answer.setdefault(given[at], []).append(probe)
        probes = tuple(filter(None, chain.from_iterable(zip_longest(*by_answer.values()))))[:PROBES]
        return replace(results, slow=Proposed(answers.tolist(), classes, scores, tried), replies=replies, probes=probes)

    def _forced_places(self) -> list[int]:
        """Of all the rows that a check answers. The default limit on missed answers must not count on those."""
        task, _, use = self._model
        if not (any(self._plan.hardness.values()) and has_default(task.settings.promise, len(task.answers))):
            return []
        places = self._present(np.flatnonzero(use.roles != UNUSED))
        verdicts = (row.trace.answers.get(row.question.name) for row in self._rows(places))
        return [at for at, each in zip(places.tolist(), verdicts, strict=True) if each and each.answer is not None]

    def _pilot_cases(self) -> list[Case]:
        """Only segments need them. An erased example is in none."""
        if not self._model.task.settings.segments:
            return []
        found = map(self._by_number.get, self._model.use.numbers[self._model.use.held_out].tolist())
        return [self._examples.case(example) if example else {} for example in found]

    def _classes(self, answers: Sequence[Option | None], rows: list[_Row]) -> Ints:
        class_of, number_of, pairs = self._model.task.class_of, self._legend.number_of, zip(answers, rows, strict=True)
        return np.array([-1 if a is None else number_of(a, class_of(a, *row)) for a, row in pairs], int)

    def _present(self, places: Ints) -> Ints:
        return places[np.isin(self._model.use.numbers[places], list(self._by_number))]

    def _rows(self, places: Ints) -> list[_Row]:
        numbers, questions = self._model.use.numbers[places].tolist(), self._model.task.questions
        cases = {number: self._examples.case(self._by_number[number]) for number in dict.fromkeys(numbers)}
        traces = dict(zip(cases, self._plan.run_all(list(cases.values())), strict=True))
        return [
            _Row(traces[number], questions[place % len(questions)], self._by_number[number])
            for place, number in zip(places.tolist(), numbers, strict=True)
        ]
