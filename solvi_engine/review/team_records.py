"""What leading a queue adds to the ledger."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from solvi_engine.core.questions import Option
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body
from solvi_engine.ledger.versions import NameBody, renaming
from solvi_engine.ledger.views import Entry, View, scalar
from solvi_engine.review.queue import Filter, waiting
from solvi_engine.review.records import AssignmentBody

MAX_GUIDELINES = 10_000  # characters; the text is shown beside every item
MAX_DEFINITION = 500  # characters; the text is shown under its label
Renames = dict[str, Option]  # a former label, as text -> its name today


class PolicyBody(Body):
    kind = "policy"
    system: str
    by: str = ""
    guidelines: Annotated[str, Meta(max_length=MAX_GUIDELINES)] = ""
    due_hours: Annotated[float, Meta(ge=0, le=100_000)] = 0.0
    second_opinions: Annotated[float, Meta(ge=0, le=1)] = 0.0
    definitions: dict[str, dict[str, str]] = {}  # by question and then by label, under the name that it had then


class RenameBody(Body):
    kind = "rename"
    system: str
    question: str
    old: Option
    new: Option
    by: str


def assign(ledger: Ledger, connection: Connection, filter: Filter, change: AssignmentBody) -> int:
    """Record the change for the waiting items of the filter, and return their number."""
    items = list(waiting(connection, filter))
    parts = (tuple(items[start : start + 20_000]) for start in range(0, len(items), 20_000))
    ledger.append(connection, [msgspec.structs.replace(change, items=part) for part in parts])
    return len(items)


def policy_of(connection: Connection, system: str) -> PolicyBody:
    seq = scalar(connection, "SELECT seq FROM policies WHERE system = ?", system)
    policy = fetch_seq(connection, seq).read(PolicyBody) if seq else PolicyBody(system)
    return msgspec.structs.replace(policy, system=system)  # its record may have a former name


def renames_of(connection: Connection, system: str, question: str) -> Renames:
    rows = connection.execute("SELECT former, label FROM renames WHERE system = ? AND question = ?", (system, question))
    return {former: msgspec.json.decode(label) for former, label in rows}


def definitions_of(connection: Connection, system: str, question: str) -> dict[str, str]:
    """By today's label. A definition follows a renamed label; after a merge, that of the remaining label counts."""
    stored, renames = (
        policy_of(connection, system).definitions.get(question, {}),
        renames_of(connection, system, question),
    )
    moved = {str(renames[label]): text for label, text in stored.items() if label in renames}
    return moved | {label: text for label, text in stored.items() if label not in renames}


def _on_policies(connection: Connection, entries: Sequence[Entry[PolicyBody]]) -> None:
    sql = "INSERT INTO policies VALUES (?, ?) ON CONFLICT (system) DO UPDATE SET seq = excluded.seq"
    connection.executemany(sql, [(entry.body.system, entry.seq) for entry in entries])


def _on_renames(connection: Connection, entries: Sequence[Entry[RenameBody]]) -> None:
    for _, _, _, body in entries:
        key, (old, new) = (body.system, body.question), (msgspec.json.encode(x).decode() for x in (body.old, body.new))
        sql = "UPDATE renames SET label = ? WHERE system = ? AND question = ? AND label = ?"
        connection.execute(sql, (new, *key, old))
        sql = "DELETE FROM renames WHERE system = ? AND question = ? AND former IN (?, ?)"
        connection.execute(sql, (*key, str(body.old), str(body.new)))
        connection.execute("INSERT INTO renames VALUES (?, ?, ?, ?)", (*key, str(body.old), new))


TEAMWORK = View(
    revision=1,
    tables={
        "policies": "(system TEXT PRIMARY KEY, seq INTEGER)",
        "renames": "(system TEXT, question TEXT, former TEXT, label TEXT, PRIMARY KEY (system, question, former))",
    },
    on={PolicyBody: _on_policies, RenameBody: _on_renames, NameBody: renaming("policies", "renames")},
)
