"""Gives each scored verdict its answer or its reason for going to a person: live, and again from a record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import inf
from typing import Any

from solvi_engine.core.decision import NEEDS_CALL, Case, DecisionTrace, Reply, Verdict
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.routing import Routing, Thresholds, eligibility, route
from solvi_engine.core.wording import listed, shown
from solvi_engine.ledger.decisions import DecisionBody, OperatingMode
from solvi_engine.ledger.values import pack_fields
from solvi_engine.promise.tilt import shifted
from solvi_engine.systems.spec import SlowPathSpec
from solvi_engine.tasks.scorer import Scored
from solvi_engine.tasks.task import Task
from solvi_engine.training.slow_path import reply_score

TOLERANCE = 1e-3  # on model scores in a replay: they differ a little between processors
MOST_UNFAMILIAR = 0.03  # beyond this share, hand-overs are no longer like those that calibrated the slow path
Replies = Mapping[int, Reply]  # by the place among the scored verdicts


@dataclass(frozen=True)
class Router:
    task: Task[Any]
    routing: Routing
    slow: SlowPathSpec | None

    def asked(self, scored: Scored) -> list[tuple[int, Question]]:
        """For each scored verdict, the place of its case and its question."""
        return list(product(scored.places, self.task.questions))

    def wants_slow(self, verdict: Verdict, case: Case, mode: OperatingMode) -> bool:
        """For a verdict that is not routed yet."""
        unlike = mode.slow is None and (mode.flag or (mode.unfamiliar or 0) > MOST_UNFAMILIAR)
        if self.routing.slow.overall is None or unlike:
            return False
        scopes, segments = self.routing.scopes, self.routing.scopes.segments(case)
        over = scopes.over(verdict.candidates[0][0], segments) if verdict.candidates else None
        needs = _thresholds(self.routing.model, over, mode)[0]
        return bool(route(*eligibility(verdict), needs)[1]) and not scopes.outside(segments)

    def failure_of(self, reply: Reply) -> str | None:
        """Why this reply shows the slow path to be out of order. A misquote is only a wrong answer."""
        if reply.answer is None:
            return None if reply.misquoted else reply.error
        known = self.slow and reply.model in self.slow.models
        return None if known else f"It is now {shown(reply.model)}, for which the promise was not set."

    def route(self, traces: list[DecisionTrace], scored: Scored, mode: OperatingMode, replies: Replies) -> None:
        questions, width = self.task.questions, len(self.task.questions)
        for at, verdict in enumerate(scored.verdicts):
            self._route(verdict, questions[at % width], traces[scored.places[at // width]].input, mode, replies.get(at))
        for place in scored.places if replies else ():
            self.task.check_slow_answers(traces[place])

    def route_as_recorded(
        self, traces: list[DecisionTrace], scored: Scored, recorded: Sequence[DecisionBody], other_knowledge: bool
    ) -> None:
        """Scores within TOLERANCE of the record's count as the same, and the recorded ones then set the route."""
        for (place, question), verdict in zip(self.asked(scored), scored.verdicts, strict=True):
            body, trace = recorded[place], traces[place]
            old, mode = body.answers[question.name], body.mode or OperatingMode()
            if dict(old.candidates[:1]).keys() == dict(verdict.candidates[:1]).keys():
                verdict.surplus = old.surplus  # the monitor's replay checks it
            if _same_scores(old, verdict):
                verdict.trust, verdict.candidates = old.trust, old.candidates
            wanted = other_knowledge and self.wants_slow(verdict, trace.input, mode)
            if wanted and (not old.slow or pack_fields(trace.facts, describe=True) != body.facts):
                trace.errors[NEEDS_CALL] = "It would take a new call to System 2."
            self._route(verdict, question, trace.input, mode, old.slow)
        for place, bins in zip(scored.places, scored.bins, strict=True):
            self.task.check_slow_answers(traces[place])
            from_backlog = recorded[place].replaces and not recorded[place].bins  # the monitor did not see those
            if bins != recorded[place].bins[:-1][: len(bins)] and not from_backlog:
                traces[place].errors["monitor"] = "The recorded bins are not those of the input."

    def _route(
        self, verdict: Verdict, question: Question, case: Case, mode: OperatingMode, reply: Reply | None
    ) -> None:
        if not (reply and self.slow and self.wants_slow(verdict, case, mode)):
            return route_by_model(verdict, case, self.routing, mode)
        eligible, leaned = eligibility(verdict), verdict.candidates[0][0]
        route_by_model(verdict, case, self.routing, mode)
        verdict.slow = reply
        if mode.stopped:  # it is asked only so that the reviews can show how it would have done
            return None
        if reply.answer is None:
            verdict.cause = "slow_failed"
            verdict.reason = f"System 2 gave no answer: {reply.error} System 1: {verdict.reason}"
            return None
        said = f"{shown(reply.answer)} with confidence {reply.confidence:.2f}"
        score = reply_score(reply, question.answer.concurs(reply.answer, leaned), self.slow.alone)
        if reply.model not in self.slow.models:
            verdict.hand_over(
                "slow_failed",
                f"System 2 said {said}, but it is now {shown(reply.model)}, and the promise was set for "
                f"{listed(self.slow.models)}. Build again.",
            )
        elif route(*eligible, inf, score, self._slow_needs(reply.answer, case, mode))[2]:
            verdict.restate(f"System 2 answered {said}, which keeps the promise on such cases.")
            verdict.by, verdict.answer, verdict.cause = "s2", reply.answer, None
        elif self.slow.alone:
            verdict.hand_over("unsure", f"System 2 said {said}, which is not enough.")
        else:
            first = f"System 1 leaned to {shown(leaned)}. {verdict.reason}"
            verdict.cause, verdict.reason = "unsure", f"System 2 said {said}, which is not enough. {first}"
        return None

    def _slow_needs(self, answer: Option, case: Case, mode: OperatingMode) -> float:
        over = self.routing.scopes.over(answer, self.routing.scopes.segments(case))
        thresholds = self.routing.slow
        if self.routing.model.overall is None:  # it comes first, so the reviews steer its thresholds
            steered = [mode.limits[at] for at in over or () if mode.limits]
            if mode.slow is not None and thresholds.overall is not None:
                thresholds = Thresholds(mode.slow, thresholds.by_limit)
        else:
            steered = [inf for at in over or () if at in mode.over]
        return max(thresholds.needed(over), mode.slow or 0, *steered)


def _thresholds(calibrated: Thresholds, over: Sequence[int] | None, mode: OperatingMode) -> tuple[float, float]:
    """The `needs` and the `floor` of `route`. The reviews may have moved any threshold, up or down."""
    if calibrated.overall is None or over is None:
        return inf, inf
    if mode.threshold == calibrated.overall and not mode.limits:
        return (needs := calibrated.needed(over)), needs
    now = Thresholds(mode.threshold, mode.limits or calibrated.by_limit)
    overall = calibrated.overall if now.overall is None else min(calibrated.overall, now.overall)
    return Thresholds(overall, tuple(map(min, calibrated.by_limit, now.by_limit))).needed(over), now.needed(over)


def route_by_model(verdict: Verdict, case: Case, routing: Routing, mode: OperatingMode) -> None:
    """Let the model answer, or say why it does not. A verdict that a check or the scorer settled is left as it is."""
    if verdict.cause or verdict.by == "check":
        return
    if mode.stopped:
        verdict.hand_over("stopped", f"The system has stopped answering alone. {mode.stopped}")
        return
    answer, scopes, segments = verdict.candidates[0][0], routing.scopes, routing.scopes.segments(case)
    needs, floor = _thresholds(routing.model, over := scopes.over(answer, segments), mode)
    if mode.threshold is None and mode.unfamiliar is not None:
        verdict.cause, verdict.reason = "unsure", "Too many recent inputs are unfamiliar to answer alone."
    elif mode.threshold is None or routing.model.overall is None:
        verdict.cause, verdict.reason = "no_promise", "The examples support no promise for the model."
    elif over is None and (outside := scopes.outside(segments)):
        verdict.cause = "uncovered"
        verdict.reason = f"The promise holds for each common value of “{outside[0]}”, and this case has none of them."
    elif over is None:
        verdict.cause = "reserved"
        verdict.reason = f"The likeliest answer is {shown(answer)}, which the promise leaves to a person."
    elif inf in (needs, floor):
        verdict.cause, verdict.reason = "no_promise", "The promise cannot be shown for this answer to such a case."
    else:
        if mode.tilt and verdict.surplus:
            needs, floor = (shifted(each, mode.tilt * verdict.surplus) for each in (needs, floor))
        verdict.needs = round(max(needs, floor), 3)
        if route(verdict.trust, False, needs, floor=floor)[0]:
            verdict.by, verdict.answer, verdict.reason = "s1", answer, "Sure enough."
        else:
            verdict.cause, verdict.reason = "unsure", "Not sure enough."


def _same_scores(old: Verdict, new: Verdict) -> bool:
    if old.trust is None or new.trust is None or not old.candidates:
        return False
    if old.candidates[0][0] not in (chances := dict(new.candidates)):
        return False
    # A candidate near the end of the list may drop off it, but then it is no likelier than the last that stayed.
    gaps = [abs(chances[a] - p) if a in chances else p - max(min(chances.values()), 0.005) for a, p in old.candidates]
    return max(*gaps, abs(old.trust - new.trust), new.candidates[0][1] - old.candidates[0][1]) <= TOLERANCE
