"""A case, a verdict and a record as people read them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.built.spec import Spec, spec_of
from solvi_engine.core.decision import Check, Trace
from solvi_engine.core.wording import counted, listed
from solvi_engine.learn.examples import Example, load_examples
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.review.records import NoteBody
from solvi_workbench.markup import cell, render

LONG = 40  # characters from which a value is read as prose


@lru_cache(32)
def spec_at(workspace: sv.Workspace, version: str) -> Spec | None:
    return spec_of(workspace.versions.body(version))


def case_card(trace: Trace) -> Markup:
    prose = {name: value for name, value in trace.input.items() if _is_prose(value, len(trace.input))}
    fields = {name: value for name, value in trace.input.items() if name not in prose}
    return render("parts.case", prose, fields, trace.facts, trace.reads)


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
            return " · ".join(cell(example.values[place]) for place in texts)
        return gist(dict(zip((column.name for column in spec.columns), example.values, strict=True)), 300)

    return {e.number: (e, words(e)) for e in load_examples(workspace.ledger, spec.parts.examples, set(numbers))}


def gist(case: dict[str, Any], width: int = 140) -> str:
    """A case in one line."""
    prose = [str(value) for value in case.values() if _is_prose(value, len(case))]
    line = " · ".join(prose or [f"{name} {_unwrapped(value)}" for name, value in case.items() if value is not None])
    return line if len(line) <= width else line[: width - 1] + "…"


def summary(record: Record) -> dict[str, Any]:
    """What a list of records shows of one: `about`, `result`, and for a decision, `by`."""
    try:
        body = content_of(record)
        if record.kind == "decision":
            verdicts = list(body["answers"].values())
            answers = listed(verdict["answer"] for verdict in verdicts if "answer" in verdict)
            by = "human" if any(verdict["by"] == "human" for verdict in verdicts) else verdicts[0]["by"]
            return {"about": gist(body["input"]), "result": answers, "by": by, "system": body["system"]}
        about = _ABOUT.get(record.kind, lambda body: "")(body)
        return {"about": about, "result": cell(body.get("answer")), "by": None, "system": body.get("system", "")}
    except (KeyError, TypeError, AttributeError, IndexError, ValueError):
        return {
            "about": "Erased" if record.body is None else "This record cannot be read. Run Verify.",
            "result": "",
            "by": None,
            "system": "",
        }


def content_of(record: Record) -> Any:
    return msgspec.json.decode(record.body or b"")


_ABOUT: dict[str, Callable[[Any], str]] = {
    "ledger": lambda body: "The ledger begins",
    "batch": lambda body: (
        f"{counted(body['count'], 'case')} decided together" + (f", from {body['source']}" if "source" in body else "")
    ),
    "review": lambda body: (
        f"{body['reviewer']} answered {body['decision']}" + (f": “{body['note']}”" if "note" in body else "")
    ),
    "undo": lambda body: f"{body['reviewer']} took back the answer to {body['decision']}",
    "note": lambda body: f"{body['reviewer']} skipped {body['decision']}: “{body['note']}”",
    "outcome": lambda body: f"{body['by']} reported the outcome of {body['decision']}",
    "step": lambda body: (
        f"{body['agent']} at {body['sight']['place']}: {body['choice']['action']}"
        + ("" if body["accepted"] else " (refused)")
    ),
    "run": lambda body: (
        f"{body['system']}: {'nothing rendered' if body['run']['output'] is None else 'rendered'}, "
        + counted(len(body["run"]["issues"]), "issue")
    ),
    "version": lambda body: "A new version was stored",
    "live": lambda body: f"Version record {body['version']} went live" + (f" ({body['why']})" if "why" in body else ""),
    "monitor": lambda body: f"{body.get('event', 'state saved').capitalize()}. {body.get('why', '')}",
    "sample": lambda body: f"{len(body['drawn']):,} recent cases were drawn for relearning",
    "examples": lambda body: counted(len(body["rows"]), "labelled example"),
    "fact": lambda body: f"{body['by']}: {body['subject']}, {body['relation']} = {_unwrapped(body['value'])}",
    "import": lambda body: (
        f"{counted(body['count'], 'fact')} imported" + (f" from {body['name']}" if "name" in body else "")
    ),
    "retraction": lambda body: "A retraction was undone" if "undoes" in body else "Knowledge was taken back",
    "reason": lambda body: f"{body['by']} on {body['retraction']}: “{body['why']}”",
    "requeue": lambda body: (
        f"{counted(len(body.get('changed', ())) + len(body.get('labels', ())), 'case')} went back to the queue"
    ),
    "access": lambda body: f"{body['person']} was {body['change']}" + (f", by {body['by']}" if "by" in body else ""),
    "policy": lambda body: f"{body['by']} set how the queue is worked",
    "assignment": lambda body: f"{body['by']} assigned or prioritised {counted(len(body['items']), 'case')}",
    "reopen": lambda body: f"{body['by']} reopened {body['decision']}: “{body['why']}”",
    "rename": lambda body: f"{body['by']} renamed “{body['old']}” to “{body['new']}”",
    "proposal": lambda body: (
        f"{body['by']} {'declined' if 'declines' in body else 'proposed'} to retract {body['item']}"
    ),
    "erasure": lambda body: f"{body['by']} erased {counted(len(body['records']), 'record')}: “{body['why']}”",
    "key": lambda body: f"{body['by']} replaced the signing key",
    "evaluation": lambda body: "Typed questions were evaluated",
    "judgement": lambda body: f"The answers of {body['decision']} were judged",
    "spending": lambda body: f"{sum(body['tokens']):+,} tokens on the budget of {body['model']}",
    "call": lambda body: f"{body['tool']}: {body['outcome']}",
    "message": lambda body: f"{body['message']['role']}: {body['message']['text'][:140]}",
    "attempt": lambda body: f"{body['tool']} {body['state']} (record {body['call']})",
    "result": lambda body: f"{body['decision']} " + (f"raised {body['error']}" if "error" in body else "returned"),
    "rulebook": lambda body: f"The rules of {counted(len(body['tools']), 'tool')}",
    "model": lambda body: "A part of a fitted model",
}


KINDS = ["decision", *sorted(_ABOUT)]


def checks_of(version: VersionBody, trace: Trace) -> list[Check]:
    hardness = {step.name: step.role == "hard check" for step in version.steps if "check" in step.role}
    return sv.Decision(trace, hardness | {name: True for name in trace.checks if name not in hardness}).checks


def _is_prose(value: object, fields: int) -> bool:
    return isinstance(value, str) and (len(value) > LONG or (fields <= 4 and value.count(" ") >= 2) or fields == 1)


def _unwrapped(value: object) -> object:
    """A stored date or decimal without its tag."""
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)).startswith("$"):
        return next(iter(value.values()))
    return value
