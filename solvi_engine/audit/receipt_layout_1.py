"""The words on the receipts' pages that version 0.1.0 gave. Those are checked against them, so they never change."""

import re
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from solvi_engine.core.decision import DecisionTrace
from solvi_engine.core.wording import counted

_STYLE = "aedaeb6dd56036c0ba353c4ac41081884dd058dc75081bcfb2376cbca0aa1db3"  # SHA-256, with single spaces
_CAUSES = {
    "unsure": "Not sure enough",
    "uncovered": "Unlike the examples",
    "rare": "Rare answer",
    "slow_failed": "System 2 failed",
    "no_promise": "No promise in force",
    "stopped": "System stopped",
    "spot_check": "Spot check",
    "label_wanted": "Label wanted",
    "reopened": "Reopened",
    "changed": "Its knowledge changed",
    "dispute": "Disputed fact",
    "approval": "Needs approval",
    "unknown_result": "Result not known",
    "check": "Sent by a check",
    "quote": "Quote not in the source",
    "no_candidate": "No candidate passed",
    "rival": "Another counterpart",
    "conflict": "Checks disagree",
    "missing": "Missing or unreadable input",
    "error": "A step failed",
}
_CAPTIONS: dict[str, Callable[[Any], str]] = {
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
    "monitor": lambda body: (
        f"{body.get('event', 'a routine note of the recent inputs').capitalize()}. {body.get('why', '')}"
    ),
    "sample": lambda body: f"{len(body['drawn']):,} recent cases were drawn for relearning",
    "examples": lambda body: counted(len(body["rows"]), "labelled example"),
    "fact": lambda body: f"{body['by']}: {body['subject']}, {body['relation']} = {_untagged(body['value'])}",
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
    "model": lambda body: "What a version has learned, or a part of it",
}


def is_its_style(style: str) -> bool:
    return sha256(style.strip(" ").encode(errors="replace")).hexdigest() == _STYLE


def with_sets_sorted(page: str) -> str:
    """A field's set was printed in an order that differs from one process to the next."""

    def in_order(found: re.Match[str]) -> str:
        return ", ".join(sorted(found[0].split(", ")))

    return re.sub("<dd>[^<]*", lambda field: re.sub("(?<={)[^{}]*(?=})", in_order, field[0]), page)


def words_for(kind: str, body: Any, trace: DecisionTrace | None) -> dict[str, Any]:
    """What the template needs beside the receipt."""
    if trace is None:
        try:
            return {"caption": _CAPTIONS.get(kind, lambda body: "")(body)}
        except (KeyError, TypeError, AttributeError, IndexError, ValueError):
            return {"caption": "This record cannot be read. Run Verify."}
    prose = {name: value for name, value in trace.input.items() if _is_prose(value, len(trace.input))}
    looked_up = {read.relation for read in trace.reads}
    return {
        "prose": prose,
        "others": {name: value for name, value in trace.input.items() if name not in prose},
        "facts": {name: value for name, value in trace.facts.items() if name not in looked_up},
        "CAUSES": _CAUSES,
    }


def percent(share: float) -> str:
    return f"{share:.1%}"


def _is_prose(value: object, fields: int) -> bool:
    return isinstance(value, str) and (len(value) > 40 or (fields <= 4 and value.count(" ") >= 2) or fields == 1)


def _untagged(value: object) -> object:
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)).startswith("$"):
        return next(iter(value.values()))
    return value
