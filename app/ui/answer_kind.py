"""The Build page's question about the decision column: whether it holds classes, tags or a number."""

from bisect import bisect_left
from collections import Counter
from statistics import median_low, quantiles
from typing import Any, NamedTuple

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import (
    AnswerChoice,
    NumberTolerance,
    Option,
    Spec,
    Table,
    clean_labels,
    kind_of_answer,
    label_cells,
    read_numbers,
    read_tags,
    sole_items,
    tags_in,
)
from solvi_workbench import ui
from solvi_workbench.ui.uploads import Upload

_KINDS = {"classes": "One of a list", "tags": "Tags: any number from a list", "number": "A number"}
_UNITS = {"": "either way", "%": "percent of the true number"}
_SHOWN = 8  # answers


class ChosenAnswer(NamedTuple):
    answer: AnswerChoice
    labels: list[Option | None]  # each row's, as a class; None where it has none
    obstacle: str | None = None


def choose_answer(upload: Upload, table: Table, label: str, old: Spec | None) -> ChosenAnswer:
    """It starts from `old`, a system that learned this column before, or else from how the column looks."""
    looks = upload.once("kind of answer", label, lambda: kind_of_answer(label, label_cells(table, label)))
    start = (old.settings.answer or "classes") if old and not old.report.clauses else looks
    with ui.row():
        kind = ui.choice("Kind of answer", _KINDS, start, key=f"answer {upload.id} {label} {start}", width=280)
        tolerance = (
            _tolerance(f"{upload.id} {label}", old.report.tolerance if old else None) if kind == "number" else None
        )
    if looks not in (kind, "classes"):
        ui.notice(f"This column looks like {'tags' if looks == 'tags' else 'numbers to estimate'}.", "warn")
    answer = AnswerChoice(kind, tolerance)
    try:
        labels, notes = upload.once("answer labels", (label, kind), lambda: _read(kind, label, table))
    except sv.SolviError as error:
        ui.notice(str(error), "warn")
        return ChosenAnswer(answer, [None] * len(table.frame), str(error))
    given, blank = [each for each in labels if each is not None], labels.count(None)
    if kind == "number":
        ui.show("build.numbers", min(given), median_low(given), max(given), blank)
        obstacle = "Say how far off a number may be and still be right." if tolerance is None else None
        edges = quantiles(given, n=10)
        bands = [None if each is None else bisect_left(edges, each) for each in labels]
        return ChosenAnswer(answer, list(bands), obstacle)
    counts = Counter(tag for each in given for tag in sorted(tags_in(each))) if kind == "tags" else Counter(given)
    ui.show("build.answers", counts.most_common(_SHOWN), len(counts), blank, "tag" if kind == "tags" else "answer")
    if notes:
        ui.notice(" ".join(notes))
    return ChosenAnswer(answer, labels)


def choice_in(options: dict[str, Any]) -> AnswerChoice:
    """From the options of a form. One that does not ask is for classes."""
    return AnswerChoice.of(options.get("answer", "classes"), options.get("tolerance"))


def _read(kind: str, label: str, table: Table) -> tuple[list[Any], list[str]]:
    cells = label_cells(table, label, numbers=kind == "number")
    if kind == "classes":
        return clean_labels(sole_items(cells))[0], []
    return (read_tags(label, cells) if kind == "tags" else read_numbers(label, cells, 0))[1:]


def _tolerance(key: str, before: float | str | None) -> float | str | None:
    start = None if before is None else NumberTolerance.of(before)
    key = f"tolerance {key} {before}"
    amount = st.number_input("Right within", 0.0, None, start and float(start.amount), 1.0, "%.12g", key=key, width=190)
    unit = "%" if start and start.in_percent else ""
    unit = ui.choice("Unit of the tolerance", _UNITS, unit, key=f"{key} unit", width=280, label_visibility="collapsed")
    return amount if amount is None or not unit else f"{amount}%"
