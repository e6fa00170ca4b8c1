"""Which of System 1's hand-overs System 2 may answer.

Each system keeps its own part of the promise, calibrated on rows of its own, so the promise holds for both together
whatever the mix. For `max_error` both keep the level and share `delta`; for `max_risk` they share the level.
"""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct

from solvi_engine.core.decision import Case, DecisionTrace, Reply, Verdict
from solvi_engine.core.questions import Answer, Question
from solvi_engine.core.wording import listed, shown
from solvi_engine.errors import InputError
from solvi_engine.learn.model import Model, SlowQuestion, features_of
from solvi_engine.learn.settings import Settings
from solvi_engine.ledger.decisions import OperatingMode
from solvi_engine.progress import Progress, no_progress
from solvi_engine.promise.threshold import Promise
from solvi_engine.slow.path import FunctionPath, SlowAnswer, SlowPath
from solvi_engine.tables.columns import Column

RISK_OF_SYSTEM_2 = 0.4  # its part of a max_risk level
MOST_UNFAMILIAR = 0.03  # beyond this, the hand-overs are no longer like those that it was calibrated on
MISQUOTED = "Its quote fails the check:"
_CALLS_AT_ONCE = 200


class Dispatch(Struct, frozen=True):
    identity: str  # of the slow path that was calibrated: its model, mode and prompt
    settings: dict[str, object] | None  # to make it again; None where it is code
    models: tuple[str, ...]  # as its server named itself then
    first_threshold: float | None  # System 1's, below which a case is a hand-over
    threshold: float | None  # on `score`; None: System 2 is never used
    alone: bool  # there is no System 1 worth agreeing with

    def wants(self, verdict: Verdict, mode: OperatingMode) -> bool:
        """For a verdict that was scored and not yet routed."""
        calm = not mode.flag and (mode.unfamiliar or 0) <= MOST_UNFAMILIAR
        return calm and self.threshold is not None and is_hand_over(verdict, self.first_threshold)

    def route(self, verdict: Verdict, reply: Reply, answer: Answer) -> None:
        """System 1 has handed this over; let System 2 answer, or tell the person what both said."""
        verdict.slow = reply
        if reply.answer is None:
            verdict.cause, verdict.reason = (
                "slow_failed",
                f"System 2 gave no answer: {reply.error} System 1: {verdict.reason}",
            )
            return
        said = f"{shown(reply.answer)} with confidence {reply.confidence:.2f}"
        agrees = answer.agrees(reply.answer, verdict.candidates[0][0])
        if reply.model not in self.models:
            verdict.cause = "slow_failed"
            verdict.reason = (
                f"System 2 said {said}, but it is now {shown(reply.model)}, and the promise was set for "
                f"{listed(self.models)}. Build again."
            )
        elif self.threshold is not None and score(agrees, reply, self.alone) >= self.threshold:
            verdict.by, verdict.answer, verdict.cause = "s2", reply.answer, None
            verdict.reason = f"System 2 answered {said}, which keeps the promise on such cases."
        else:
            verdict.cause = "unsure"
            first = "" if self.alone else f" System 1 leaned to {shown(verdict.candidates[0][0])}. {verdict.reason}"
            verdict.reason = f"System 2 said {said}, which is not enough.{first}"


def is_hand_over(verdict: Verdict, threshold: float | None) -> bool:
    """Only for want of confidence: a case that is not covered, or that a check sends on, is a person's."""
    return verdict.cause == "rare" or (
        verdict.cause is None and verdict.by != "check" and (threshold is None or (verdict.trust or 0) < threshold)
    )


def score(agrees: bool, reply: Reply, alone: bool) -> float:
    """From 0 to 1. Agreement with System 1 ranks above any confidence without it."""
    return reply.confidence if alone else (agrees + 0.02 + 0.96 * reply.confidence) / 2


def parts_of(promise: Promise, alone: bool) -> tuple[Promise | None, Promise]:
    """The promises of System 1 and of System 2."""
    if alone:
        return None, promise
    if promise.kind == "max_error":
        return (half := replace(promise, delta=promise.delta / 2)), half
    second = promise.level * RISK_OF_SYSTEM_2
    return replace(promise, level=promise.level - second), replace(promise, level=second)


def shown_to_slow(trace: DecisionTrace, columns: Sequence[Column], settings: Settings) -> Case:
    """The columns that it was calibrated with, and the computed facts. Never a label that a file still carries."""
    names = [column.name for column in columns if column.name not in settings.exclude]
    features = features_of(trace)
    return {name: features[name] for name in (*names, *trace.facts) if name in features}


def ask_slow(
    slow: SlowPath,
    model: Model,
    asked: Sequence[tuple[DecisionTrace, Question]],
    columns: Sequence[Column],
    settings: Settings,
    progress: Progress = no_progress,
) -> list[Reply]:
    lists_only = not isinstance(slow, FunctionPath)
    posed = [model.pose(q, trace, shown_to_slow(trace, columns, settings), lists_only) for trace, q in asked]
    replies: dict[int, Reply] = {}
    for name in dict.fromkeys(each.question.name for each in posed):
        places = [at for at, each in enumerate(posed) if each.question.name == name]
        for start in range(0, len(places), _CALLS_AT_ONCE):
            progress(f"System 2 has answered {len(replies):,} of {len(posed):,}", len(replies) / len(posed))
            some = places[start : start + _CALLS_AT_ONCE]
            given = slow.answer_many(posed[some[0]].question, [posed[at].case for at in some])
            replies |= {at: _reply(posed[at], each) for at, each in zip(some, given, strict=True)}
    return [replies[at] for at in range(len(posed))]


def _reply(posed: SlowQuestion, given: SlowAnswer) -> Reply:
    answer = posed.question.answer.find(given.answer)
    error = None if answer is not None else given.error or "Its answer is not one of the options."
    try:
        answer = None if answer is None else posed.meaning(answer)
    except InputError as fault:
        answer, error = None, f"{MISQUOTED} {fault}"
    return Reply(answer, round(float(given.confidence), 6), given.model, given.reply, error, given.tokens, given.cost)
