"""Who answers a scored case: System 1, System 2 or a person. Live, and again from a record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from solvi_engine.core.decision import NEEDS_CALL, DecisionTrace, Reply, Verdict
from solvi_engine.core.questions import Question
from solvi_engine.documents.counterparts import hand_over
from solvi_engine.learn.dispatch import Dispatch
from solvi_engine.learn.model import Model, Scored, route
from solvi_engine.ledger.decisions import DecisionBody, OperatingMode
from solvi_engine.ledger.values import pack_fields

TOLERANCE = 1e-3  # on model scores in a replay: they differ a little between processors
Replies = Mapping[int, Reply]  # by the place among the scored verdicts


@dataclass(frozen=True)
class Router:
    model: Model
    dispatch: Dispatch | None
    one_counterpart: bool

    def asked(self, scored: Scored) -> list[tuple[int, Question]]:
        """For each scored verdict, its case and its question."""
        return list(product(scored.places, self.model.questions))

    def wants_slow(self, verdict: Verdict, mode: OperatingMode) -> bool:
        return bool(self.dispatch and self.dispatch.wants(verdict, mode))

    def route(self, traces: list[DecisionTrace], scored: Scored, mode: OperatingMode, replies: Replies) -> None:
        self._route(scored.verdicts, mode, replies)
        self.model.settle(traces, scored)

    def route_as_recorded(
        self, traces: list[DecisionTrace], scored: Scored, recorded: Sequence[DecisionBody], other_knowledge: bool
    ) -> None:
        """Scores within TOLERANCE of the record's count as the same, and the recorded ones then set the route."""
        for place, bins in zip(scored.places, scored.bins, strict=True):
            if bins != recorded[place].bins[:-1]:
                traces[place].errors["monitor"] = "The recorded bins are not those of the input."
        for (place, question), verdict in zip(self.asked(scored), scored.verdicts, strict=True):
            body, trace = recorded[place], traces[place]
            old, mode = body.answers[question.name], body.mode or OperatingMode()
            if _same_scores(old, verdict):
                verdict.trust, verdict.candidates = old.trust, old.candidates
            wanted = other_knowledge and self.wants_slow(verdict, mode)
            if wanted and (not old.slow or pack_fields(trace.facts, describe=True) != body.facts):
                trace.errors[NEEDS_CALL] = "It would take a new call to System 2."
            self._route([verdict], mode, {0: old.slow} if old.slow else {})
            if self.one_counterpart and verdict.answer == self.model.match:
                hand_over(verdict, old.rival)
        self.model.settle(traces, scored)

    def _route(self, verdicts: list[Verdict], mode: OperatingMode, replies: Replies) -> None:
        handed = [(verdicts[at], reply) for at, reply in replies.items() if self.wants_slow(verdicts[at], mode)]
        route(verdicts, mode)
        for verdict, reply in handed:
            assert self.dispatch
            self.dispatch.route(verdict, reply, self.model.question.answer)


def _same_scores(old: Verdict, new: Verdict) -> bool:
    if old.trust is None or new.trust is None or not old.candidates:
        return False
    chances = dict(new.candidates)
    # A candidate near the end of the list may drop off it, but then it is no likelier than the last that stayed.
    gaps = [abs(chances[a] - p) if a in chances else p - max(min(chances.values()), 0.005) for a, p in old.candidates]
    return max(*gaps, abs(old.trust - new.trust), new.candidates[0][1] - old.candidates[0][1]) <= TOLERANCE
