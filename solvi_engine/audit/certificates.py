"""A labelled file's certificate: the `statement` of its record, set out for reading around that record's receipt."""

import json
from contextlib import suppress
from typing import Any

import msgspec

from solvi_engine.core.wording import shown
from solvi_engine.ledger.records import Record

KIND = "certificate"


class _Stating(msgspec.Struct):
    statement: dict[str, Any] = {}


def stated_by(record: Record) -> dict[str, Any]:
    """All that a certificate shows. It is empty for any other record."""
    with suppress(ValueError, RecursionError):
        if record.kind == KIND and (statement := msgspec.json.decode(record.body or b"", type=_Stating).statement):
            return {"id": record.id, "time": record.time, **statement}
    return {}


def document_of(stated: dict[str, Any], receipt: str) -> str:
    return json.dumps(stated | {"receipt": json.loads(receipt)}, indent=2) + "\n"


def receipt_in(text: str) -> str | None:
    """None unless the text is a certificate."""
    with suppress(ValueError, RecursionError, KeyError):
        inner = bytes(msgspec.json.decode(text, type=dict[str, msgspec.Raw])["receipt"]).decode()
        return inner if inner.startswith("{") else None
    return None


def first_change(text: str, stated: dict[str, Any]) -> str | None:
    """Where the certificate shows something other than its record states."""
    fields = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    for name, value in stated.items():
        if name not in fields:
            return f"it lacks “{name}”"
        with suppress(ValueError, RecursionError):
            given = msgspec.json.decode(fields[name])
            if given == value and isinstance(given, bool) == isinstance(value, bool):
                continue
        return f"its “{name}” is not what the proof gives, which is {shown(value)}"
    return None


def in_words(record: Record) -> list[str]:
    if not (stated := stated_by(record)):
        return []
    source = f", from {stated['source']}" if stated.get("source") else ""
    return [
        f"Record {record.id} of {record.time} certifies the labels of “{stated.get('job')}”{source}.",
        str(stated.get("words")),
        f"The SHA-256 of those labels is {stated.get('labels_sha256')}.",
    ]
