"""Replaying an evaluation: its answers are worked out again from the recorded readings, with no call."""

from collections.abc import Sequence

import msgspec

from solvi_engine.core.wording import listed
from solvi_engine.errors import SolviError
from solvi_engine.layer.records import EvaluationBody
from solvi_engine.ledger.chain import Ledger
from solvi_engine.ledger.records import Record
from solvi_engine.slow.answers import answers_from, asks_of
from solvi_engine.slow.backend import Reading
from solvi_engine.slow.contract import WIDEST, read_questions


def differences(ledger: Ledger, record: Record, code: Sequence[object]) -> str | None:
    """What comes out differently now, in words, from the record alone. A failed evaluation has nothing to compare."""
    try:
        body = record.read(EvaluationBody)
        if body.error is not None:
            return None
        questions, readings = read_questions(body.questions, WIDEST), msgspec.convert(body.readings, list[Reading])
        if len(readings) != len(asks_of(questions)):
            return "Its readings do not match its questions."
        answers = answers_from(questions, readings)
    except (SolviError, ValueError) as error:
        return f"Its answers cannot be worked out again: {error}"
    changed = [f"“{name}”" for name in answers | body.answers if answers.get(name) != body.answers.get(name)]
    return f"The recorded readings give another answer to {listed(changed)}." if changed else None
