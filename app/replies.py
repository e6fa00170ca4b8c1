"""A decision as the API and the command line give it in JSON."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from solvi_engine.public import Decision, Verdict


def decided(decision: "Decision") -> dict[str, Any]:
    return {"id": decision.id, "answers": answers(decision.verdicts), "drift": decision.drift}


def answers(verdicts: "dict[str, Verdict]") -> dict[str, Any]:
    return {
        name: {"by": v.by, "answer": v.answer, "why": v.why, "candidates": v.candidates} for name, v in verdicts.items()
    }
