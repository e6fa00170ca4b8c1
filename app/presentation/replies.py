"""A decision as the API and the command line give it in JSON."""

from typing import Any

import solvi_engine as sv


def decided(decision: "sv.Decision") -> dict[str, Any]:
    return {
        "id": decision.id,
        "answers": answers(decision.verdicts),
        "drift": decision.drift,
        "repeated": decision.repeated,
    }


def answers(verdicts: "dict[str, sv.Verdict]") -> dict[str, Any]:
    return {
        name: {"by": v.by, "answer": v.answer, "why": v.why, "candidates": v.candidates} for name, v in verdicts.items()
    }
