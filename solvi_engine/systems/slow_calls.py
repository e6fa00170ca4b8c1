"""Calls a built system's slow path on the cases that its model offers, and notices when that is out of order."""

from collections.abc import Callable, Collection, Sequence

from solvi_engine.core.decision import DecisionTrace, Reply
from solvi_engine.errors import InputError, SolviError
from solvi_engine.ledger.decisions import OperatingMode
from solvi_engine.monitor.records import Outages
from solvi_engine.progress import Progress, no_progress
from solvi_engine.slow.path import FunctionPath, SlowPath, charged, slow_path_from
from solvi_engine.systems.calibrating import Definition
from solvi_engine.systems.routing import Router
from solvi_engine.tables.columns import Column
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.scorer import Scored
from solvi_engine.tasks.scores import OWN_MODEL_HINT
from solvi_engine.tasks.task import Model
from solvi_engine.training.slow_path import Probe, ask_slow

MOST_CHANGED = 1 / 3  # of the probes' answers: a function that calls a language model varies a little
FAILURES_IN_A_ROW = 3  # of the slow path, before it counts as failing: one or two may be bad luck


class SlowCaller:
    def __init__(self, definition: Definition, model: Model, router: Router, columns: Sequence[Column]) -> None:
        self._path, self._storage = definition.slow, definition.storage
        self._model, self._router, self._columns = model, router, columns
        self._failures = FAILURES_IN_A_ROW  # since its last reply; until it has given one, a single failure counts
        self._examples: Callable[[Collection[int]], Examples] | None = None  # while a function is still to be checked
        self._plan, self._swapped = definition.plan, False

    def doubt(self, examples: Callable[[Collection[int]], Examples]) -> None:
        """Check a function on these stored `examples` before its first use: the same code may hold another model."""
        if isinstance(self._path, FunctionPath) and self._router.slow and self._router.slow.probes:
            self._examples = examples

    def take_over(self, other: "SlowCaller") -> None:
        """The same function, in the same process, is as checked as it was."""
        self._examples, self._swapped = other._examples, other._swapped

    def path(self) -> SlowPath | None:
        """The one that was passed, or else the stored one made again."""
        if (stored := self._router.slow) and self._path is None:
            if stored.settings is None:
                raise InputError(
                    f"The slow path is a Python function, and it is not loaded. Pass it as slow=. {OWN_MODEL_HINT}"
                )
            self._path = slow_path_from(stored.settings)
        return self._path

    def obstacle(self) -> str | None:
        """Why it cannot be called, if the version would call it."""
        try:
            if self._router.routing.slow.overall is not None:
                self._calibrated()
        except SolviError as error:
            return str(error)
        return None

    def ask(
        self, traces: list[DecisionTrace], scored: Scored, mode: OperatingMode, progress: Progress, found: Outages
    ) -> dict[int, Reply]:
        """The replies by the verdict's place. Whether the slow path works is added to what was `found`."""
        wanted = {
            at: (traces[place], question)
            for at, (place, question) in enumerate(self._router.asked(scored))
            if self._router.wants_slow(scored.verdicts[at], traces[place].input, mode)
        }
        if not wanted:
            return {}
        try:
            slow, found["slow path"] = charged(self._calibrated(), self._storage), None
        except SolviError as error:
            found["slow path"] = str(error)
            return dict.fromkeys(wanted, Reply(error=str(error)))
        replies = ask_slow(slow, self._model, [*wanted.values()], self._columns, progress)
        for reply in replies:
            failure = self._router.failure_of(reply)
            self._failures = self._failures + 1 if failure else 0
        if not failure or self._failures >= FAILURES_IN_A_ROW:
            found["calls"] = failure
        return dict(zip(wanted, replies, strict=True))

    def _calibrated(self) -> SlowPath:
        slow, stored = self.path(), self._router.slow
        if not (slow and stored) or slow.identity != stored.identity:
            raise InputError("Its model or prompt has changed since the promise was calibrated; build again.")
        if self._examples:
            self._probe(slow, self._examples, stored.probes)
        if self._swapped:
            raise InputError(
                "The function answers the stored examples otherwise than when the promise was calibrated. "
                "Load the one that it was built with, or build again."
            )
        return slow

    def _probe(self, slow: SlowPath, load: Callable[[Collection[int]], Examples], probes: Sequence[Probe]) -> None:
        """A function that only fails has shown nothing, and is checked again next time."""
        examples, questions = load({probe.number for probe in probes}), self._model.task.questions
        cases = [examples.case(example) for example in examples.rows]
        traces = self._plan(questions, self._columns).run_all(cases)
        by_number = {example.number: trace for example, trace in zip(examples.rows, traces, strict=True)}
        probes, named = [each for each in probes if each.number in by_number], {each.name: each for each in questions}
        asked = [(by_number[probe.number], named[probe.question]) for probe in probes]
        replies = ask_slow(slow, self._model, asked, self._columns, no_progress)
        same = [p == Probe.of(*p[:2], r.answer) for p, r in zip(probes, replies, strict=True) if r.answer is not None]
        if same or not probes:
            self._examples, self._swapped = None, same.count(False) > MOST_CHANGED * len(same)
