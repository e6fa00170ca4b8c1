"""What any record says, as labelled values and as the other records that it names."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from solvi_engine.public import Record
from solvi_workbench.presentation.summaries import content_of

# The fields that name other records: by field, or by kind and field where the name alone does not say.
_NAMING = {
    "decision": "The decision or call that this is about",
    "review": "The review",
    "version": "The version",
    "based_on": "The version that it started from",
    "chosen": "The version that was asked for",
    "versions": "Versions that had learned from it",
    "batch": "The batch",
    "retraction": "The change to knowledge",
    "undoes": "What it undoes",
    "corrects": "The retraction of the values that it replaces",
    "imported": "The import",
    "imports": "The imports that it names",
    "derived_from": "Derived from",
    "item": "What it is about",
    "call": "The call",
    "rulebook": "The guard's rules",
    "drawn": "Drawn",
    "wanted": "Of those, sent for a label",
    "doubt.examples": "The examples that hold it",
    "settlement.record": "The decision, or the examples that hold the case",
    "job": "The labelling job",
    "draft": "The machine's frozen labels",
    "round.withdrawn": "No longer needed",
    "fact.place": "It counts as known from",
    "message.after": "The message before",
    "monitor.since": "The first decision of the call that caused it",
    "batch.rows": "The decision of each row",
    "assignment.items": "The cases",
    "erasure.records": "Erased",
    "erasure.copies": "Redacted: these stay, without the value",
    "erasure.retired": "Versions whose model it erased",
    "erasure.damaged": "Of those, damaged before",
    "erasure.changed": "Decisions that lost a review or an outcome",
    "requeue.changed": "Sent back, as their answer changes",
    "requeue.labels": "Sent back, as their review or outcome was retracted",
    "requeue.restored": "As they were before",
    "requeue.revised": "Decisions that read the changed facts",
    "requeue.answered": "Decisions that lost a person's answer",
    "requeue.reason": "Who made the change, and why",
}
_RUNS = {  # of (first, last) pairs
    "import.confirms": "Earlier facts that it repeats",
    "import.differs": "Facts whose value it changes or disputes",
    "import.gone": "Facts that it no longer has",
    "import.held": "Facts that were taken back before, and that it left out",
}
# Of no use to a reader. They are in the record as stored.
_INTERNAL = (
    {"model.data", "original.data", "monitor.sums", "monitor.gate", "step.known", "certificate.checked"}
    | {f"draft.{name}" for name in ("order", "labels", "sample")}
    | {f"erasure.{name}" for name in ("key", "signature", "earlier", "remainders", "replaced", "values")}
)
_FOLLOWING = {
    "batch": "Its decisions",
    "import": "Its facts",
    "labelling": "Its rows",
}  # `count` records come right after these
_NUMBER = re.compile(r"(\d{1,18})(-[0-9a-f]{8})?")


class NamedRecords(NamedTuple):
    title: str
    seqs: Sequence[int]


def contents(record: Record) -> tuple[dict[str, Any], list[NamedRecords]]:
    """A damaged body has nothing here; the page shows it as it is stored."""
    values, named = {}, []
    try:
        body = content_of(record)
        if record.kind == "erasure":
            redacted = [*map(int, body.get("copies", ()))]
            body |= {"records": sorted({*body["records"]}.difference(redacted)), "copies": redacted}
        for name, value in body.items():
            if title := _RUNS.get(f"{record.kind}.{name}"):
                runs = [run for each in (value.values() if isinstance(value, dict) else [value]) for run in each]
                named.append(
                    NamedRecords(title, [seq for a, b in runs for seq in range(max(a, 1), min(b + 1, record.seq))])
                )
            elif (title := _NAMING.get(f"{record.kind}.{name}") or _NAMING.get(name)) and (seqs := [*_seqs(value)]):
                named.append(NamedRecords(title, list(dict.fromkeys(seqs))))
            elif value not in (None, [], {}) and f"{record.kind}.{name}" not in _INTERNAL:
                values[name.replace("_", " ").capitalize()] = value
        if record.kind in _FOLLOWING and "rows" not in body:
            named.insert(
                0, NamedRecords(_FOLLOWING[record.kind], range(record.seq + 1, record.seq + 1 + body["count"]))
            )
    except (KeyError, TypeError, AttributeError, IndexError, ValueError):
        return {}, []
    return values, named


def _seqs(value: object) -> Iterator[int]:
    """From a number or an id, a list of them, or a list of rows that begin with one."""
    for item in value if isinstance(value, list) else [value]:
        if found := _NUMBER.fullmatch(str(item[0] if isinstance(item, list) else item)):
            yield int(found[1])
