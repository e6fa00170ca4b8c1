"""Decisions as a table for people: the inputs as they were typed, and the results beside them."""

from collections.abc import Iterable
from typing import Any

import msgspec
import pandas as pd

from solvi_engine.audit.decisions import StoredDecision
from solvi_engine.tables.as_typed import as_typed

_HOW = {
    "s1": "Answered alone",
    "s2": "Answered by System 2",
    "check": "Forced by a check",
    "human": "Sent to a person",
}
_MEANINGS = {  # in the order of the columns
    "answer": "What the system answered. Empty if it sent the case to a person.",
    "answered_by": "s1: the model or a rule answered alone (System 1). s2: the slow path, such as an LLM, answered "
    "(System 2). check: a hard check or a condition forced the answer. human: the case was sent to a person.",
    "why": "The system's reason.",
    "decision_id": "The decision's id. Search for it on the Records page.",
    "final_answer": "The answer to act on: what turned out to be right if that is known, or else the reviewer's, or "
    "else the system's. Empty while a person has yet to decide, and once the decision is closed.",
    "reviewer": "Who gave the final answer, if a reviewer did.",
    "review_note": "That reviewer's note.",
    "decided_at": "When the system decided, in UTC.",
    "answered_how": "answered_by in plain words.",
    "score": "The model's trust in its likeliest answer, which is held against the threshold. Higher is surer. Empty "
    "where no model was asked.",
    "waiting": "Whether the case is in the review queue. An answer that waits only for a spot check is still final.",
    "closed": "replaced: the case was decided again. withdrawn: its batch was withdrawn. erased: its record was "
    "erased. Empty while the decision stands.",
}
_GIVE_WAY = ("answered_how", "score", "waiting", "closed")  # Inputs often have these names, and then keep them.
_NESTED = frozenset({dict, list, tuple, set, frozenset, bytes})


def table_of(
    decisions: Iterable[StoredDecision | None], rows: pd.DataFrame | None = None, erased: Iterable[str] = ()
) -> pd.DataFrame:
    """One row for each decision, then one for each `erased` id. `rows` stand in for the stored inputs; those whose
    decision is None are left out."""
    inputs, typed, results, kept = [], [], [], []
    origins: dict[str, str] = {}  # each result column -> its name without a question's
    for place, stored in enumerate(decisions):
        if stored is None:
            continue
        if rows is None:
            inputs.append(stored.trace.input)
            typed.append(stored.typed)
        kept.append(place)
        results.append(_results(stored, origins))
    results += [{"decision_id": id, "closed": "erased"} for id in erased]
    origins = origins or {name: name for name in _MEANINGS}
    if rows is None:
        columns = {
            name: as_typed([_cell(case.get(name)) for case in inputs], [cells.get(name) for cells in typed])
            for name in dict.fromkeys(name for case in inputs for name in case)
        }
        rows = pd.DataFrame(columns, dtype=object)
    else:
        rows = rows.take(kept)
    return _beside(rows, pd.DataFrame(results, columns=list(origins), dtype=object), origins)


def _results(stored: StoredDecision, origins: dict[str, str]) -> dict[str, Any]:
    """With several questions, the columns about one of them start with its name."""
    cells: dict[str, Any] = {}
    verdicts = stored.trace.answers

    def add(question: str | None, **named: object) -> None:
        if question and len(verdicts) > 1:
            origins.update({f"{question}_{name}": name for name in named})
            named = {f"{question}_{name}": value for name, value in named.items()}
        elif next(iter(named)) not in origins:
            origins.update({name: name for name in named})
        cells.update(named)

    for question, verdict in verdicts.items():
        add(question, answer=verdict.answer, answered_by=verdict.by, why=verdict.why)
    add(None, decision_id=stored.id)
    for question, final in stored.final.items():
        add(question, final_answer=final.answer, reviewer=final.reviewer, review_note=final.note)
    add(None, decided_at=stored.time)
    for question, verdict in verdicts.items():
        add(question, answered_how=_HOW[verdict.by], score=verdict.trust, waiting=stored.final[question].waiting)
    add(None, closed=stored.closed and stored.closed.how)
    return cells


def _beside(rows: pd.DataFrame, results: pd.DataFrame, origins: dict[str, str]) -> pd.DataFrame:
    """Where an input has the name of a result, one of the two gets a suffix."""
    taken = {*rows.columns, *results.columns}
    renamed: dict[str, dict[str, str]] = {"input": {}, "result": {}}
    for name in rows.columns.intersection(list(origins)):
        side, free = "result" if origins[name] in _GIVE_WAY else "input", name
        while free in taken:
            free += f" ({side})"
        renamed[side][name] = free
        taken.add(free)
    parts = [rows.rename(columns=renamed["input"]).reset_index(drop=True), results.rename(columns=renamed["result"])]
    table = pd.concat(parts, axis="columns")
    table.attrs["legend"] = {renamed["result"].get(name, name): _MEANINGS[origin] for name, origin in origins.items()}
    return table


def _cell(value: object) -> object:
    return msgspec.json.encode(value, enc_hook=str).decode() if type(value) in _NESTED else value
