"""Building on a model's predictions: its answers are kept, and the system finds out when to trust them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import streamlit as st
from msgspec import structs

import solvi_engine as sv
from solvi_engine.public import (
    Spec,
    Table,
    clean_labels,
    counted,
    described,
    try_scores,
)
from solvi_workbench import ui
from solvi_workbench.ui import samples, uploads
from solvi_workbench.ui.build_form import draw_form
from solvi_workbench.ui.column_editor import LabelChoice, correct_kinds
from solvi_workbench.ui.other_ways import found_in, unless_unlabelled

FORMS = {False: "An answer, with a confidence", True: "A probability for each answer"}
SCALES = {
    "": "Work it out",
    "probability": "From 0 to 1",
    "percent": "Percent",
    "log": "Log-probabilities",
    "logit": "Logits, or any score",
    "levels": "A few levels",
}
MOST_PICKED = 12  # answers whose columns are picked one by one


def draw(workspace: sv.Workspace) -> None:
    draw_form(workspace, _file, _choose)


def _file() -> uploads.Upload | None:
    if upload := uploads.upload(
        "A table with one case a row: the right answer, and what your model said", "build", kinds=False
    ):
        return upload if found_in(upload) else unless_unlabelled(upload)
    return samples.to_build_from("model")


def _choose(upload: uploads.Upload, old: Spec | None, asked: Sequence[str]) -> LabelChoice:
    first, found = upload.first_reading(), found_in(upload)
    names = [column.name for column in first.columns]
    ui.section("1. Which columns hold the right answer, and your model's?")
    likely = next((name for name in asked if name in names), found.truth if found else names[0])
    label = st.selectbox("The right answer", names, names.index(likely), width=360)
    labels = upload.once("labels", label, lambda: clean_labels(first.values(label))[0])
    answers = Counter(str(each) for each in labels if each is not None)
    ui.show("build.answers", answers.most_common(8), len(answers), labels.count(None))

    start = old.settings.scores if old else None
    if not (start and set(start.columns) <= set(names) - {label}):
        start = (found := found_in(upload, label)) and found.scores
    scores = obstacle = None
    with st.container():
        try:
            scores = chosen = choose_scores(upload, [name for name in names if name != label], sorted(answers), start)
            tried = upload.once("tried", (label, chosen), lambda: try_scores(label, first, chosen))
            ui.notice(" ".join([described(tried.scores), tried.sentence()]), "warn" if tried.faults else "plain")
        except sv.SolviError as error:
            ui.notice(obstacle := str(error), "warn")

    ui.section(
        "2. May the other columns help to tell when it is wrong?",
        "They are used only if they clearly help, and never change its answer. New cases must then have them too.",
    )
    others = [column for column in first.columns if column.name not in (label, *(scores.columns if scores else ()))]
    kinds: dict[str, Any] = {}
    exclude: list[str] = []
    refine = False
    with st.container():
        if not others:
            ui.note("This file has no other columns.")
        elif refine := st.checkbox("Try the other columns", start.refine if start else True):
            kinds, exclude = correct_kinds(first, others, upload.id, old)
        if others and scores:
            scores = structs.replace(scores, refine=refine)
    # A score that cannot be read sends its case to a person, so it must not hold up the file. Nor must a
    # column that is not tried.
    read = {column.name: column.kind for column in first.columns if column not in others or not refine}
    table = upload.read("scored", kinds=read | kinds | {label: "category"})
    upload.show(table)
    return LabelChoice(label, table, {"scores": scores, "exclude": exclude, "kinds": kinds}, obstacle)


def choose_scores(
    upload: uploads.Upload, columns: Sequence[str], answers: Sequence[str], start: sv.Scores | None
) -> sv.Scores:
    """Ask which of the `columns` hold a model's results. A SolviError says what is still missing."""
    key = f"scores {upload.id} {start}"

    def pick(label: str, before: str | None, none: str = "None", **options: Any) -> str | None:
        names = {"": none} | {name: name for name in columns}
        return (
            ui.choice(label, names, before if before in columns else "", key=f"{key} {label}", width=260, **options)
            or None
        )

    was = dict(start.probabilities) if start else {}
    by_answer = st.radio("Your model gives", list(FORMS), int(bool(was)), FORMS.__getitem__, key=key, horizontal=True)
    probabilities, confidence, levels = {}, None, []
    with st.container(horizontal=True):
        answer = pick(
            "Its answer", start.answer if start else None, "The likeliest" if by_answer else "Choose a column"
        )
        if not by_answer:
            confidence = pick("Its confidence", start.confidence if start else None)
        scale = ui.choice("Scale", SCALES, "", key=f"{key} scale", width=200)
        words = "Cases from a new version of your model or prompt then go to a person, until it has proved itself."
        version = pick("Its version", start.version if start else None, help=words)
    if by_answer:
        spelt = {name.casefold(): name for name in (*was, *answers)}
        was = {name.casefold(): column for name, column in was.items()}
        few = len(spelt) <= MOST_PICKED or not was
        with st.expander(f"The columns of {counted(len(spelt), 'answer')}", few), st.container(horizontal=True):
            chosen = {
                name: pick(f"Probability of {ui.literal(name)}", was.get(plain))
                for plain, name in list(spelt.items())[:1_000]
            }
        probabilities = {name: column for name, column in chosen.items() if column}
    elif confidence and (scale == "levels" or _holds_words(upload.first_reading(), confidence)):
        known = start.levels if start and start.confidence == confidence else ()
        hint = "Ratings and usual words, such as low and high, need not be listed."
        typed = st.text_input(
            "Its levels, least sure first, with commas between", ", ".join(known), key=f"{key} {confidence}", help=hint
        )
        levels = [level for level in typed.split(",") if level.strip()]
    return sv.Scores(answer, confidence, probabilities, version, scale or None, levels)


def _holds_words(table: Table, name: str) -> bool:
    return any(column.name == name and column.kind != "number" for column in table.columns)
