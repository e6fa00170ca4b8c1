"""Decisions as a table for people: the inputs as they were typed, and the results beside them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec
import pandas as pd

from solvi_engine.audit.decisions import DecisionResult, StoredDecision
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
    "quote": "For a field: the system's answer as the document writes it.",
}
_GIVE_WAY = (
    "answered_how",
    "score",
    "waiting",
    "closed",
    "quote",
)  # Inputs often have these names, and then keep them.
_NESTED = frozenset({dict, list, tuple, set, frozenset, bytes})


def table_of(decisions: Iterable[StoredDecision | None], erased: Iterable[str] = ()) -> pd.DataFrame:
    """One row for each decision that is not None, with its stored inputs; then one for each `erased` id."""
    inputs, typed, results = [], [], _ResultColumns()
    for stored in filter(None, decisions):
        inputs.append(stored.trace.input)
        typed.append(stored.typed)
        results.add(stored)
    columns = {
        name: as_typed([_cell(case.get(name)) for case in inputs], [cells.get(name) for cells in typed])
        for name in dict.fromkeys(name for case in inputs for name in case)
    }
    return beside(pd.DataFrame(columns, dtype=object), *results.table(erased))


def with_results(rows: pd.DataFrame, decisions: Iterable[DecisionResult | StoredDecision | None]) -> pd.DataFrame:
    """A file's own rows, each with the results of its decision. Those whose decision is None are left out."""
    kept, results = [], _ResultColumns()
    for place, decision in enumerate(decisions):
        if decision is not None:
            kept.append(place)
            results.add(decision)
    return beside(rows.take(kept), *results.table())


class _ResultColumns:
    """Collects the results. Versions may ask different questions, so rows are grouped by theirs."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, ...], dict[int, tuple[Any, ...]]] = defaultdict(dict)  # rows by their place
        self._quotes: dict[str, dict[int, str | None]] = defaultdict(dict)  # of fields, by their column and place
        self._count = 0

    def add(self, decision: DecisionResult | StoredDecision) -> None:
        """The cells are in the order of `_names`."""
        verdicts = decision.verdicts
        said: tuple[Any, ...] = ()
        standing = extras = said
        for question, verdict in verdicts.items():
            final = decision.final[question]
            said += verdict.answer, verdict.by, verdict.why
            standing += final.answer, final.reviewer, final.note
            extras += _HOW[verdict.by], verdict.trust, final.waiting
            if verdict.line is not None:
                quote = verdict.quote.text if verdict.quote and verdict.answer is not None else None
                self._quotes[f"{question}_quote" if len(verdicts) > 1 else "quote"][self._count] = quote
        row = (*said, decision.id, *standing, decision.time, *extras, decision.closed and decision.closed.how)
        self._groups[tuple(verdicts)][self._count] = row
        self._count += 1

    def table(self, erased: Iterable[str] = ()) -> tuple[pd.DataFrame, dict[str, str]]:
        """The results, and for each of their columns, its name without a question's."""
        origins: dict[str, str] = {}
        parts = []
        for questions, rows in (self._groups or {("",): {}}).items():
            origins.update(names := _names(questions))
            part = pd.DataFrame(list(rows.values()), list(rows), [name for name, _ in names], dtype=object)
            parts.append(part.loc[:, ~part.columns.duplicated("last")])  # as with the questions "a" and "a_final"
        if gone := {place: (id, "erased") for place, id in enumerate(erased, self._count)}:
            parts.append(pd.DataFrame(list(gone.values()), list(gone), ["decision_id", "closed"], dtype=object))
        table = pd.concat(parts).sort_index().reset_index(drop=True)
        for name, quotes in self._quotes.items():
            table[name], origins[name] = pd.Series(quotes, dtype=object), "quote"
        return table, origins


def _names(questions: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each result column, with its key in `_MEANINGS`. With several questions, those about one start with its name."""
    prefixes = [f"{question}_" for question in questions] if len(questions) > 1 else [""]
    names = []
    for of_each, of_all in (
        (("answer", "answered_by", "why"), "decision_id"),
        (("final_answer", "reviewer", "review_note"), "decided_at"),
        (("answered_how", "score", "waiting"), "closed"),
    ):
        names += [*((prefix + name, name) for prefix in prefixes for name in of_each), (of_all, of_all)]
    return names


def beside(
    rows: pd.DataFrame, results: pd.DataFrame, origins: dict[str, str], meanings: dict[str, str] = _MEANINGS
) -> pd.DataFrame:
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
    table.attrs["legend"] = {renamed["result"].get(name, name): meanings[origin] for name, origin in origins.items()}
    return table


def _cell(value: object) -> object:
    return msgspec.json.encode(value, enc_hook=str).decode() if type(value) in _NESTED else value
