"""A decision as the API and the command line give it in JSON."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec import structs

import solvi_engine as sv

if TYPE_CHECKING:
    from solvi_engine.public import Revision


def decided(decision: "sv.Decision") -> dict[str, Any]:
    return {
        "id": decision.id,
        "answers": answers(decision.verdicts),
        "drift": decision.drift,
        "repeated": decision.repeated,
    }


def answers(verdicts: "dict[str, sv.Verdict]") -> dict[str, Any]:
    return {
        name: {"by": v.by, "answer": v.answer, "why": v.why, "candidates": v.candidates}
        | ({"quote": structs.asdict(v.quote)} if v.quote else {})
        for name, v in verdicts.items()
    }


def revisions(changes: "Sequence[Revision]") -> list[dict[str, Any]]:
    return [
        vars(one) | {"facts": [fact._asdict() for fact in one.facts], "answers": one.answers and answers(one.answers)}
        for one in changes
    ]
