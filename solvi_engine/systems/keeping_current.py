"""A decision is stored only on the knowledge that stands at that moment: otherwise no retraction would find it.

Cases are decided without the writer's lock, so facts may change meanwhile. Only the cases that read them are redone.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from operator import attrgetter

from solvi_engine.core.decision import DecisionTrace
from solvi_engine.errors import StorageError
from solvi_engine.knowledge.records import FactBody
from solvi_engine.knowledge.standing import Key, grounds_of, standing
from solvi_engine.ledger.chain import Ledger, head, pages
from solvi_engine.ledger.database import Connection, T

ROUNDS = 8  # of redoing cases while others may write. If facts still change, writers wait for one more round.
# Decides the cases at these places again, and replaces their traces. It is told whether writers are waiting.
Redo = Callable[[list[int], bool], None]
_reads_of = attrgetter("reads")


def current_turn(
    ledger: Ledger,
    take: Callable[[], AbstractContextManager[T]],
    connection_of: Callable[[T], Connection | None],
    traces: Sequence[DecisionTrace],
    redo: Redo,
) -> AbstractContextManager[T]:
    """`take` a turn at writing in which all that the traces read still stands."""
    return _rounds(ledger, take, connection_of, traces, redo) if any(map(_reads_of, traces)) else take()


@contextmanager
def _rounds(
    ledger: Ledger,
    take: Callable[[], AbstractContextManager[T]],
    connection_of: Callable[[T], Connection | None],
    traces: Sequence[DecisionTrace],
    redo: Redo,
) -> Iterator[T]:
    looked_at = 0
    for left in range(ROUNDS, -1, -1):
        with take() as turn:
            connection = connection_of(turn)
            assert connection
            # A full check is long enough for a feed to queue up behind it, so the facts told since are tried first.
            places = _outdated(connection, traces, _told_since(connection, looked_at)) if looked_at and left else []
            places = places or _outdated(connection, traces)
            if places and not left:
                with ledger.commits.joining(connection):  # a step may write
                    redo(places, True)
                if _outdated(connection, [traces[place] for place in places]):
                    raise StorageError("A step keeps changing a fact that it reads, so nothing was stored.")
            if not (places and left):
                yield turn
                return
            looked_at = head(connection)[0]
        redo(places, False)


def _told_since(connection: Connection, seq: int) -> set[Key]:
    records = (record for page in pages(connection, [FactBody.kind], seq) for record in page if record.body)
    return {(fact.subject, fact.relation) for fact in (record.read(FactBody) for record in records)}


def _outdated(connection: Connection, traces: Sequence[DecisionTrace], among: set[Key] | None = None) -> list[int]:
    items: dict[Key, tuple[int, ...]] = {}
    places = []
    for place, trace in enumerate(traces):
        for read in trace.reads:
            key = (read.subject, read.relation)
            if among is not None and key not in among:
                continue
            if key not in items:
                items[key] = tuple(ground.seq for ground in standing(grounds_of(connection, key)))
            if read.items != items[key]:
                places.append(place)
                break
    return places
