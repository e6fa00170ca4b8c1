"""A case, with its notes and its nearest examples, as people read it."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.public import (
    FILE,
    TEXT,
    Check,
    DecisionTrace,
    Example,
    NoteBody,
    Record,
    Spec,
    VersionBody,
    load_examples,
    original_in,
    own_words,
    spec_of,
)
from solvi_workbench.presentation.markup import cell, render
from solvi_workbench.presentation.messages import ShownText, as_message

LONG = 40  # characters from which a value is read as prose


def spec_at(workspace: sv.Workspace, version: str) -> Spec | None:
    return spec_after(workspace, version, workspace.versions.erasure_in(version))


@lru_cache(32)
def spec_after(workspace: sv.Workspace, version: str, erasure: int) -> Spec | None:
    return spec_of(workspace.versions.body(version))


def case_card(trace: DecisionTrace, messages: bool = True) -> Markup:
    """Unless its texts are `messages`, they are shown exactly as they came, as a call that awaits approval must be."""
    texts = {name: value for name, value in trace.input.items() if _is_prose(value, len(trace.input))}
    prose = {name: as_message(text) if messages else ShownText([(text, False)]) for name, text in texts.items()}
    fields = {name: value for name, value in trace.input.items() if name not in prose}
    looked_up = {read.relation for read in trace.reads}
    facts = {name: value for name, value in trace.facts.items() if name not in looked_up}
    return render("parts.case", prose, fields, facts, trace.reads)


def notes_card(history: Sequence[Record]) -> Markup:
    return render(
        "parts.notes", [record.read(NoteBody) for record in history if record.kind == NoteBody.kind and record.body]
    )


def nearest_card(workspace: sv.Workspace, version: str | None, verdict: sv.Verdict) -> Markup:
    spec = spec_at(workspace, version) if version and verdict.nearest else None
    if not spec:
        return Markup()
    found = examples_in_words(workspace, spec, verdict.nearest)
    return render("parts.nearest", [found[number] for number in verdict.nearest if number in found])


def examples_in_words(workspace: sv.Workspace, spec: Spec, numbers: Sequence[int]) -> dict[int, tuple[Example, str]]:
    """Each example with its text, or where it has none, its fields."""
    assert spec.parts
    texts = [place for place, column in enumerate(spec.columns) if column.kind == "text"]

    def words(example: Example) -> str:
        if texts:
            return " · ".join(own_words(cell(example.values[place])) for place in texts)
        return gist(dict(zip((column.name for column in spec.columns), example.values, strict=True)), 300)

    return {e.number: (e, words(e)) for e in load_examples(workspace.ledger, spec.parts.examples, set(numbers))}


def gist(case: dict[str, Any], width: int = 140) -> str:
    """A case in one line."""
    if original_in(case):
        case = {TEXT: f"{cell(case.get(FILE))}: {own_words(cell(case.get(TEXT))[:2_000]) or 'no text'}"}
    prose = [str(value) for value in case.values() if _is_prose(value, len(case))]
    line = " · ".join(prose or [f"{name} {unwrapped(value)}" for name, value in case.items() if value is not None])
    return line if len(line) <= width else line[: width - 1] + "…"


def gist_under(spec: Spec | None) -> Callable[..., str]:
    """As `gist`. Of a model's probabilities for each answer, it shows only the two highest, and those last."""
    scores = spec and spec.settings.scores
    columns = set(scores.probabilities.values()) if scores else set()

    def short(case: dict[str, Any], width: int = 140) -> str:
        numbers = [name for name in case if name in columns and isinstance(case[name], int | float)]
        names = [name for name in case if name not in numbers] + sorted(numbers, key=lambda name: -case[name])[:2]
        return gist({name: case[name] for name in names}, width)

    return short


def checks_of(version: VersionBody, trace: DecisionTrace) -> list[Check]:
    hardness = {step.name: step.role == "hard check" for step in version.steps if "check" in step.role}
    return sv.Decision(trace, hardness | {name: True for name in trace.checks if name not in hardness}).checks


def _is_prose(value: object, fields: int) -> bool:
    return isinstance(value, str) and (len(value) > LONG or (fields <= 4 and value.count(" ") >= 2) or fields == 1)


def unwrapped(value: object) -> object:
    """A stored date or decimal without its tag."""
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)).startswith("$"):
        return next(iter(value.values()))
    return value
