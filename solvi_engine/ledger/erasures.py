"""The record that an erasure leaves, and the view that says what was erased."""

from collections.abc import Sequence

from msgspec import Struct

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body
from solvi_engine.ledger.views import Entry, View

# Other records depend on these, so they are never erased.
STRUCTURAL_KINDS = frozenset(
    {
        "ledger",
        "version",
        "model",
        "live",
        "monitor",
        "batch",
        "sample",
        "import",
        "retraction",
        "requeue",
        "assignment",
        "rename",
        "attempt",
        "spending",
        "key",
        "erasure",
    }
)


class Handover(Struct, frozen=True):
    """A retired key, and its signature on the key that followed it."""

    key: str
    signature: str


class ErasureBody(Body):
    kind = "erasure"
    records: tuple[int, ...]  # their numbers
    by: str
    why: str
    remainders: dict[int, int] = {}  # an erased record -> the record that holds the rest of its rows
    versions: tuple[str, ...] = ()  # that were built from erased examples
    damaged: tuple[int, ...] = ()  # those of `records` that no longer matched their digest
    key: str = ""  # who signed it, as in a checkpoint
    signature: str = ""
    earlier: tuple[Handover, ...] = ()


def _on_erasures(connection: Connection, entries: Sequence[Entry[ErasureBody]]) -> None:
    rows = []
    for seq, _, _, body in entries:
        damaged = set(body.damaged)
        rows += [(gone, seq, body.remainders.get(gone), int(gone in damaged)) for gone in body.records]
    connection.executemany("INSERT INTO erased VALUES (?, ?, ?, ?)", rows)


ERASURES = View(
    tables={"erased": "(seq INTEGER PRIMARY KEY, erasure INTEGER, remainder INTEGER, damaged INTEGER)"},
    indexes={"erased_by": "ON erased (erasure)"},
    on={ErasureBody: _on_erasures},
)
