"""Each kind of record in one line."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

import solvi_engine as sv
from solvi_engine.errors import SolviError
from solvi_engine.public import Record, approval_of, counted, listed, retraction_story, standing_of, why_void
from solvi_workbench.presentation.cards import gist, unwrapped
from solvi_workbench.presentation.markup import cell

WITHHELD = "A first opinion. It stays hidden until a second reviewer has answered."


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
        about = "Erased" if record.body is None else "This record cannot be read. Run Verify."
        return {"about": about, "result": "", "by": None, "system": ""}


def summary_today(workspace: sv.Workspace, record: Record, withheld: bool = False) -> dict[str, Any]:
    """As `summary`, with the system's present name, and a decision's final answer. `final` names who gave
    that, if not the system, and `now` says what else has become of it.

    A `withheld` answer is not given away.
    """
    if withheld:
        return {"about": WITHHELD, "result": "", "by": None, "system": "", "now": ""}
    said = summary(record)
    said["now"] = ""
    with suppress(SolviError):  # A damaged ledger must still be listed.
        said |= _TODAY[record.kind](workspace, record, said) if record.body and record.kind in _TODAY else {}
    if said["system"]:
        # A version's id stays with its system, even after another system has taken the former name.
        version = record.id if record.kind == "version" else content_of(record).get("version")
        name = isinstance(version, str) and workspace.ledger.query(standing_of, version)[0]
        said["system"] = name or workspace.versions.current_name(said["system"])
    return said


def _decision_today(workspace: sv.Workspace, record: Record, said: dict[str, Any]) -> dict[str, str]:
    stored, first = workspace.records.decision(record.id), said["result"]
    if stored.closed:
        return {"now": stored.closed.how.capitalize()}
    finals = stored.final.values()
    result = listed(final.answer for final in finals if final.answer is not None)
    givers = [
        "Reported outcome" if one.from_outcome else one.reviewer and f"Answered by {one.reviewer}" for one in finals
    ]
    if first and any(one.waiting and one.answer is None for one in finals):
        givers.append("Waits for a person")
    now = f"The system said {first}" if first and result != first else ""
    return {"result": result, "final": listed(dict.fromkeys(filter(None, givers))), "now": now}


def _call_today(workspace: sv.Workspace, record: Record, said: dict[str, Any]) -> dict[str, str]:
    review = workspace.ledger.query(approval_of, record.seq)
    return {"result": cell(review.answer), "final": f"Answered by {review.reviewer}"} if review else {}


def _retraction_today(workspace: sv.Workspace, record: Record, said: dict[str, Any]) -> dict[str, str]:
    story = workspace.ledger.query(retraction_story, record.seq)
    facts = counted(len(story.taken), "fact")
    did = "undid a retraction" if story.undoes else f"{'corrected' if story.instead else 'retracted'} {facts}"
    about = f"{story.reason.by} {did}: “{story.reason.why}”" if story.reason else f"Someone {did}"
    return {"about": about, "now": "Undone" if story.undone else ""}


def _version_today(workspace: sv.Workspace, record: Record, said: dict[str, Any]) -> dict[str, str]:
    return {"about": f"Version {workspace.versions.get(record.id).number} was stored"}


def _review_today(workspace: sv.Workspace, record: Record, said: dict[str, Any]) -> dict[str, str]:
    return {"now": (workspace.ledger.query(why_void, record) or "").capitalize()}


_TODAY = {"version": _version_today, "decision": _decision_today, "call": _call_today, "retraction": _retraction_today}
_TODAY["review"] = _review_today


def for_programs(workspace: sv.Workspace, record: Record) -> dict[str, Any]:
    said = summary_today(workspace, record)
    return {
        "id": record.id,
        "seq": record.seq,
        "kind": record.kind,
        "time": record.time,
        "system": said["system"] or None,
        "about": said["about"],
        "answer": said["result"] or None,
    }


def content_of(record: Record) -> Any:
    return msgspec.json.decode(record.body or b"")


def _arguments(given: object) -> str:
    return f": {gist(given)}" if isinstance(given, dict) and given else ""


def _requeue(body: dict[str, Any]) -> str:
    if back := {row[0] for row in (*body.get("changed", ()), *body.get("labels", ()))}:
        return f"{counted(len(back), 'case')} went back to the queue"
    if "undoes" in body or body.get("restored"):
        return "An earlier change was undone, and its cases are again as they were"
    return f"A change to knowledge reached {counted(len(body.get('revised', ())), 'decision')}, and sent none back"


def _erasure(body: dict[str, Any]) -> str:
    redacted = len(body.get("copies", ()))
    erased = counted(len(body["records"]) - redacted, "record")
    return f"{body['by']} erased {erased}{f' and redacted {redacted:,}' * bool(redacted)}: “{body['why']}”"


_OUTCOMES = {"allow": "allowed", "deny": "denied", "escalate": "held for a person"}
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
    "archive": lambda body: (
        f"{body['by']} {'archived it' if body['archived'] else 'brought it back'}"
        + (f": “{body['why']}”" if "why" in body else "")
    ),
    "name": lambda body: f"{body['by']} renamed the system “{body['system']}” to “{body['new']}”",
    "withdrawal": lambda body: f"{body['by']} withdrew {counted(body['count'], 'decision')}: “{body['why']}”",
    "lesson": lambda body: {
        None: "Learning from the reviews began.",
        "better": "A new version did well on cases that it had not seen.",
        "no better": "No new version did better than the live one.",
        "unproven": "The reviews did not yet show that a new version keeps the promise.",
        "failed": "Learning from the reviews failed.",
    }[body.get("result")],
    "outage": lambda body: body.get("why") or "It works again.",
    "monitor": lambda body: (
        f"{body.get('event', 'a routine note of the recent inputs').capitalize()}. {body.get('why', '')}"
    ),
    "sample": lambda body: f"{len(body['drawn']):,} recent cases were drawn for relearning",
    "examples": lambda body: counted(len(body["rows"]), "labelled example"),
    "fact": lambda body: (
        f"{body['by']}: {body['subject']}, {body['relation']} = {unwrapped(body['value'])}"
        + " (held out)" * ("held" in body)
    ),
    "import": lambda body: (
        f"{counted(body['count'], 'fact')} imported" + (f" from {body['name']}" if "name" in body else "")
    ),
    "retraction": lambda body: "A retraction was undone" if "undoes" in body else "Knowledge was taken back",
    "reason": lambda body: f"{body['by']} on {body['retraction']}: “{body['why']}”",
    "requeue": _requeue,
    "access": lambda body: f"{body['person']} was {body['change']}" + (f", by {body['by']}" if "by" in body else ""),
    "policy": lambda body: f"{body['by']} changed the queue's guidelines, settings or definitions",
    "order": lambda body: f"{body['by']} changed the order of the queue",
    "costs": lambda body: f"{body.get('by', 'Someone')} {'set' if 'costs' in body else 'removed'} the costs",
    "doubt": lambda body: f"{body['by']} sent example #{body['number']} to the queue, as its label looks wrong",
    "assignment": lambda body: f"{body['by']} assigned or prioritised {counted(len(body['items']), 'case')}",
    "reopen": lambda body: f"{body['by']} reopened {body['decision']}: “{body['why']}”",
    "rename": lambda body: f"{body['by']} renamed “{body['old']}” to “{body['new']}”",
    "proposal": lambda body: (
        f"{body['by']} {'declined' if 'declines' in body else 'proposed'} to "
        + (f"correct {body['item']} to {unwrapped(body['value'])}" if "value" in body else f"retract {body['item']}")
    ),
    "erasure": _erasure,
    "redaction": lambda body: "The copy of a record from which an erasure took a value",
    "key": lambda body: f"{body['by']} replaced the signing key",
    "evaluation": lambda body: "Typed questions were evaluated",
    "scores": lambda body: f"Back ends were compared on {body['dataset']}: {', '.join(body['cards'])}",
    "judgement": lambda body: f"The answers of {body['decision']} were judged",
    "spending": lambda body: f"{sum(body['tokens']):+,} tokens on the budget of {body['model']}",
    "call": lambda body: f"{body['tool']} was {_OUTCOMES[body['outcome']]}" + _arguments(body["input"]),
    "message": lambda body: f"{body['message']['role']}: {body['message']['text'][:140]}",
    "attempt": lambda body: f"{body['tool']} {body['state']} (record {body['call']})",
    "result": lambda body: f"{body['decision']} " + (f"raised {body['error']}" if "error" in body else "returned"),
    "rulebook": lambda body: f"The rules of {counted(len(body['tools']), 'tool')}",
    "hook": lambda body: " · ".join(
        filter(None, [body["client"], body.get("outline", "")[:140] or body.get("tool"), body.get("why")])
    ),
    "edition": lambda body: f"{body.get('by', 'Someone')} added an edition of the policy: {body['text'][:140]}",
    "rule": lambda body: (
        f"{body.get('model') or body.get('by', 'Someone')} drafted a rule from “{body['condition']['sentence'][:140]}”"
    ),
    "drafting": lambda body: f"{body['model']} read “{body['sentence'][:140]}”",
    "ruling": lambda body: f"{body.get('by', 'Someone')} {body['ruling']} rule {body['rule']} of the policy",
    "settlement": lambda body: f"{body['by']} settled a past case, on which the policy's rules are tried",
    "labelling": lambda body: f"A labelling job began, on {counted(body['count'], 'row')}",
    "row": lambda body: gist(body["input"]),
    "ask": lambda body: f"To label, row {body['row'] + 1:,}: {gist(body['input'])}",
    "round": lambda body: (
        f"{counted(len(body['withdrawn']), 'case')} no longer needed a label"
        if "withdrawn" in body
        else f"{counted(body.get('count', 0), 'row')} joined the queue"
    ),
    "draft": lambda body: f"{counted(len(body['order']), 'label')} frozen, and {len(body['sample']):,} of them drawn",
    "first_pass": lambda body: f"{body['model']} was asked about {counted(len(body['said']), 'row')}",
    "certificate": lambda body: f"A file is labelled: {body['people']:,} by people, {body['machine']:,} by the machine",
    "job_change": lambda body: (
        "A system went live from its labels"
        if "version" in body
        else {None: "An answer was named", True: "It was archived", False: "It was brought back"}[body.get("archived")]
    ),
    "original": lambda body: "A file that a case was read from, or a part of it",
    "model": lambda body: "What a version has learned, or a part of it",
}


KINDS = ["decision", *sorted(_ABOUT)]
