"""Putting cases to a slow path and scoring its replies, in the same way for calibration and for live decisions."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from solvi_engine.core.decision import DecisionTrace, Reply
from solvi_engine.core.questions import Option, Question
from solvi_engine.errors import InputError
from solvi_engine.progress import Progress
from solvi_engine.slow.path import FunctionPath, SlowAnswer, SlowPath
from solvi_engine.slow.waiting import reporting
from solvi_engine.tables.columns import Column
from solvi_engine.tables.documents.original import without_file
from solvi_engine.tasks.scorer import features_of
from solvi_engine.tasks.task import Model, SlowQuestion

AGREEING = 0.5  # a reply scores above this just when it agrees with the model
_CALLS_AT_ONCE = 64  # between advances of the progress; twice the most that run at once


class Probe(NamedTuple):
    """An example that the slow path answered rightly at its calibration."""

    number: int
    question: str
    digest: str  # of the answer, which may be a quote and so is not stored

    @classmethod
    def of(cls, number: int, question: str, answer: Option) -> "Probe":
        return cls(number, question, sha256(f"{number} {answer}".encode(errors="replace")).hexdigest()[:8])


def reply_score(reply: Reply, agrees: bool, alone: bool) -> float:
    """From 0 to 1. Unless the slow path is `alone`, agreeing with the model ranks above any confidence without that."""
    return reply.confidence if alone else (agrees + 0.02 + 0.96 * reply.confidence) / 2


def ask_slow(
    slow: SlowPath,
    model: Model,
    asked: Sequence[tuple[DecisionTrace, Question]],
    columns: Sequence[Column],
    progress: Progress,
) -> list[Reply]:
    """It sees the examples' `columns` and the computed facts, and so never a label that a file still carries."""
    names = [column.name for column in columns if column.name not in model.task.settings.exclude]
    posed = []
    for trace, question in asked:
        features = features_of(trace)
        shown = {name: features[name] for name in (*names, *trace.facts) if name in features}
        shown = without_file(shown)  # A file's path may hold its label.
        posed.append(model.task.pose(model.scorer, question, trace, shown, not isinstance(slow, FunctionPath)))
    replies: dict[int, Reply] = {}

    def standing() -> tuple[str, float]:
        return f"System 2 has answered {len(replies):,} of {len(posed):,}", len(replies) / len(posed)

    for name in dict.fromkeys(each.question.name for each in posed):
        places = [at for at, each in enumerate(posed) if each.question.name == name]
        for start in range(0, len(places), _CALLS_AT_ONCE):
            progress(*standing())
            some = places[start : start + _CALLS_AT_ONCE]
            with reporting(progress, standing):
                given = slow.answer_many(posed[some[0]].question, [posed[at].case for at in some])
            replies |= {at: _reply(posed[at], each) for at, each in zip(some, given, strict=True)}
    return [replies[at] for at in range(len(posed))]


def _reply(posed: SlowQuestion, given: SlowAnswer) -> Reply:
    answer, misquoted = posed.question.answer.find(given.answer), False
    error = None if answer is not None else given.error or "Its answer is not one of the options."
    try:
        answer = None if answer is None else posed.meaning(answer)
    except InputError as fault:
        answer, error, misquoted = None, f"Its quote fails the check: {fault}", True
    confidence = round(float(given.confidence), 6)
    return Reply(
        answer, confidence, given.model, given.reply, error, given.tokens, given.cost, misquoted, given.estimated
    )
