"""The fields in which a promise is stated, on Build and on Report."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from solvi_engine.public import DEFAULT_MISSED, DEFAULT_UP_TO, Column, Option, Promise, in_words
from solvi_workbench import ui

_OVERALL = {"max_error": "answers given alone are wrong", "max_risk": "of all cases are answered alone and wrong"}
_NONE = "none"


def promise_fields(
    key: str, start: Promise, answers: Sequence[Option], columns: Sequence[Column], levels: bool = True
) -> dict[str, Any]:
    """The arguments of `build`. `answers` is empty where a promise cannot name any.

    Without `levels`, it asks only who may answer and for segments.
    """
    kinds = _OVERALL | ({_NONE: "(no limit on all answers together)"} if answers else {})
    overall = (start.kind, start.level) if start.has_overall else (_NONE, 0.05)
    terms = overall_fields(key, kinds, *overall) if levels else {}
    terms |= _by_answer(key, start, answers) if answers and levels else {}
    if terms.get("max_error") is False and terms.get("max_missed") in ({}, "default") and not terms.get("max_wrong"):
        ui.notice("With no limit on all answers, choose an answer that must not be missed or wrongly given.", "warn")
    names = [column.name for column in columns if column.kind in ("category", "number")]
    with ui.row():
        if answers:
            terms["never_alone"] = _some("Only a person may answer", answers, start.never_alone, f"{key} never")
        if names or start.segments:
            label = "Keep the promise for each value of"
            terms["segments"] = _some(label, names, start.segments, f"{key} segments", "No column")
    return terms


def overall_fields(key: str, kinds: Mapping[str, str], kind: str, level: float) -> dict[str, Any]:
    """The limit on all answers together. `kinds` has the words for each way to count."""
    with ui.row():
        level = _share("At most this many in 100", level, f"{key} level")
        kind = ui.choice("Counted among", kinds, kind, key=f"{key} kind", width=380, label_visibility="collapsed")
    return {"max_error": False} if kind == _NONE else {kind: level}


def _by_answer(key: str, start: Promise, answers: Sequence[Option]) -> dict[str, Any]:
    ui.note("Which mistake is worse? A rare answer can be missed most of the time while few answers are wrong in all.")
    with ui.row():
        missed = _some("Missing a case of", answers, list(dict(start.missed or ())), f"{key} missed")
        wrong = _some("Wrongly giving the answer", answers, list(dict(start.wrong)), f"{key} wrong")
    terms: dict[str, Any] = {"max_missed": {}, "max_wrong": {}}
    for term, chosen, levels, usual, label, words in (
        ("max_missed", missed, start.missed or (), 0.1, "Missed in 100", "cases of “{}” may get another answer alone."),
        ("max_wrong", wrong, start.wrong, 0.02, "Wrong in 100", "“{}” answers given alone may be wrong."),
    ):
        for answer in chosen:
            with ui.row():
                level = next((level for each, level in levels if str(each) == answer), usual)
                terms[term][answer] = level = _share(label, level, f"{key} {term} {answer}")
                ui.note(f"{in_words(level)} {words.format(answer)}")
    if not missed:
        is_on = start.missed != ()
        if not wrong and len(answers) <= DEFAULT_UP_TO:
            label = f"Miss no answer in more than {in_words(DEFAULT_MISSED)} of its cases"
            is_on = st.checkbox(label, is_on, key=f"{key} default")
        terms["max_missed"] = "default" if is_on else {}
    return terms


def _share(label: str, level: float, key: str) -> float:
    start = level * 100
    limits = min(0.01, start), max(50.0, start)  # a promise that was set in Python may lie outside the usual ones
    count = st.number_input(label, *limits, start, 1.0, "%g", key=key, width=190)
    return level if count == start else round(count / 100, 8)


def _some(label: str, options: Sequence[Option], chosen: Sequence[Option], key: str, empty: str = "None") -> list[str]:
    """What is `chosen` stays on offer even if a new file lacks it, so that it is never dropped unseen."""
    names = list(dict.fromkeys(map(str, (*options, *chosen))))
    return st.multiselect(label, names, list(map(str, chosen)), key=key, placeholder=empty, width=285, select_all=False)
