"""What is at stake in each waiting case. This view keeps the queue's `turn` and `lot`, by which `turns.py` deals.

A system's *scale* follows from its order, its costs and its promise. When that changes, its items get new turns.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from hashlib import blake2b
from math import frexp
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from solvi_engine.errors import InputError, StorageError
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import COLUMNS, Body, Record, seq_of
from solvi_engine.ledger.values import unpack
from solvi_engine.ledger.versions import LiveBody, NameBody, VersionBody, renaming
from solvi_engine.ledger.views import Entry, View, dropping, scalar
from solvi_engine.review.costs import Costs, CostsBody, cost_of_missing, under_renames
from solvi_engine.review.records import ReopenBody, RequeueBody
from solvi_engine.review.team_records import RenameBody, renames_of
from solvi_engine.review.view import DEALT
from solvi_engine.tables.columns import Column
from solvi_engine.tables.values import read_date, read_number

OrderKind = Literal["auto", "oldest", "cost", "largest", "due"]
COHORT = 1_024  # records in a row, among which the lots are a blind order
HALVING = 8  # cohorts over which a case's chance of being drawn halves, so that the sample is of recent cases
UNKNOWN = 2**40  # the turn of a case whose value is blank or unreadable: the last
FIRST_MINUTE = datetime.min.replace(tzinfo=UTC)  # from which the turns of due times count
_AT_ONCE = 5_000


class OrderBody(Body):
    kind = "order"
    system: str
    order: OrderKind
    column: str | None = None
    by: str | None = None


class Scale(Struct, frozen=True, omit_defaults=True):
    """How a system's cases are ranked."""

    order: OrderKind = "oldest"  # never "auto"
    column: Column | None = None
    weights: dict[str, float] = {}  # by a label's hash: the cost of missing it
    usual: float = 1.0  # the same for a label that is not among a case's candidates


class _Promised(Struct):
    missed: tuple[tuple[Any, float], ...] | None = None
    wrong: tuple[tuple[Any, float], ...] = ()


class _Settings(Struct):
    promise: _Promised


class _Model(Struct):
    """The little that is needed of a built version's spec."""

    columns: tuple[Column, ...]
    settings: _Settings


class _Sources(NamedTuple):
    """The numbers of a system's latest records of these kinds, or 0."""

    version: int
    ordering: int
    costs: int


def scale_of(connection: Connection, system: str) -> Scale:
    return _decoded(scalar(connection, "SELECT scale FROM orders WHERE system = ?", system) or "")


def ordered_systems(connection: Connection) -> dict[str, int]:
    """The systems whose queue is not oldest first, each with a number that a renaming does not change."""
    return dict(connection.execute("SELECT system, origin FROM orders WHERE scale != ''").fetchall())


def order_of(connection: Connection, system: str) -> OrderBody:
    """As it was chosen."""
    seq = _sources(connection, system).ordering
    chosen = fetch_seq(connection, seq).read(OrderBody) if seq else OrderBody(system, "auto")
    return msgspec.structs.replace(chosen, system=system)  # its record may have a former name


def costs_of(connection: Connection, system: str) -> Costs | None:
    """Under today's names of the labels."""
    sources = _sources(connection, system)
    costs = fetch_seq(connection, sources.costs).read(CostsBody).costs if sources.costs else None
    if not (costs and (costs.missed or costs.wrong)):
        return costs
    question = fetch_seq(connection, sources.version).read(VersionBody).questions[0]
    return under_renames(costs, renames_of(connection, system, question.name))


def columns_of(version: VersionBody) -> tuple[Column, ...]:
    """Those of its examples."""
    return msgspec.json.decode(version.model, type=_Model).columns if version.built else ()


def value_in(body: DecisionBody, column: Column) -> float | None:
    """A number, or for a column of dates the minute at which it is due. None where it is blank or unreadable."""
    cell = unpack(body.input.get(column.name, body.facts.get(column.name)))
    with suppress(InputError, OverflowError):
        if cell is not None and column.kind == "date":
            return minute_of(read_date(cell, column.day_first))
        return None if cell is None else float(read_number(cell, column.decimal))
    return None


def minute_of(due: date) -> int:
    """A day is due at its end, and a time without a zone is in UTC."""
    due = due if isinstance(due, datetime) else datetime.combine(due, time.max)
    return (due.replace(tzinfo=due.tzinfo or UTC) - FIRST_MINUTE) // timedelta(minutes=1)


def draw_of(seq: int) -> float:
    """A number between 0 and 1 that depends on nothing but the record's place."""
    return (int.from_bytes(blake2b(b"lot %d" % seq, digest_size=4).digest()) + 1) / (2**32 + 1)


def _turn(scale: Scale, body: DecisionBody, question: str) -> int:
    """Lower comes first. A stake counts to four digits, so the table does not hold the case's value."""
    if scale.order == "oldest":
        return 0
    if (stake := value_in(body, scale.column) if scale.column else 1.0) is None:
        return UNKNOWN
    if scale.order == "due":
        return int(stake)
    if scale.order == "cost":
        chances = body.answers[question].candidates
        above = sum(chance * (scale.weights.get(_hash(str(it)), scale.usual) - scale.usual) for it, chance in chances)
        stake = max(min(stake * (scale.usual + above), 1e308), -1e308)
    digits, power = f"{abs(stake):.3e}".split("e")
    return ((stake < 0) - (stake > 0)) * ((int(power) + 400) * 10_000 + int(digits.replace(".", "")))


def _lot(seq: int) -> int:
    """Higher comes first: the cohort's age, less the draw's logarithm. That is piecewise linear, and so exact."""
    fraction, power = frexp(draw_of(seq))
    return int((seq // COHORT / HALVING + 2 - power - 2 * fraction) * 2**36) + 1


@lru_cache(4_096)
def _hash(label: str) -> str:
    return blake2b(label.encode(errors="replace"), digest_size=6).hexdigest()


@lru_cache(64)
def _decoded(text: str) -> Scale:
    return msgspec.json.decode(text or "{}", type=Scale)


def _sources(connection: Connection, system: str) -> _Sources:
    row = connection.execute("SELECT version, ordering, costs FROM orders WHERE system = ?", (system,)).fetchone()
    return _Sources._make(row or (0, 0, 0))


def scale_for(connection: Connection, chosen: OrderBody) -> Scale:
    """What this choice comes to under the live version and today's costs."""
    system, column = chosen.system, None
    body = fetch_seq(connection, _sources(connection, system).version).read(VersionBody)
    if chosen.column:
        kind: Literal["date", "number"] = "date" if chosen.order == "due" else "number"
        known = (each for each in columns_of(body) if (each.name, each.kind) == (chosen.column, kind))
        column = next(known, Column(chosen.column, kind))
    if chosen.order not in ("auto", "cost"):
        return Scale(chosen.order, column)
    renames = renames_of(connection, system, body.questions[0].name)
    if body.questions[0].answer.is_listed and (costs := costs_of(connection, system) or _feared(body)):
        options = sorted({str(renames.get(str(option), option)) for option in body.questions[0].answer.options})
        costs = under_renames(costs, renames)
        weights = {label: cost_of_missing(costs, label, options) for label in options}
        if len(set(weights.values())) > 1:
            usual = sum(weights.values()) / len(weights)
            weights |= {former: weights[str(label)] for former, label in renames.items() if str(label) in weights}
            return Scale("cost", column, {_hash(label): weights[label] for label in sorted(weights)}, usual)
    return Scale("largest", column) if column else Scale()


def _feared(version: VersionBody) -> Costs | None:
    """Without costs, the promise tells which mistakes are worse: the tighter its limit, the dearer."""
    promise = msgspec.json.decode(version.model, type=_Model).settings.promise if version.built else _Promised()
    missed, wrong = ({label: 1 / level for label, level in limits or ()} for limits in (promise.missed, promise.wrong))
    return Costs(review=0, mistake=1, missed=missed, wrong=wrong) if missed or wrong else None


def _place(connection: Connection, scale: Scale, items: Iterable[tuple[int, str, DecisionBody]]) -> None:
    """An item keeps its lot for good, since the reviews that an order picked are no fair sample later either.

    The cases of a new model version stay oldest first: it is tested once its first ones are all answered.
    """
    staked = (item for item in items if item[2].answers[item[1]].cause != "new_model")
    rows = [(_turn(scale, body, question), _lot(seq), seq, question) for seq, question, body in staked]
    connection.executemany("UPDATE queue SET turn = ?, lot = ? WHERE seq = ? AND question = ?", rows)


def _place_all(connection: Connection, system: str, scale: Scale) -> None:
    if scale.order == "oldest":
        connection.execute("UPDATE queue SET turn = 0 WHERE system = ? AND turn != 0", (system,))
        return
    sql = (
        f"SELECT {COLUMNS}, q.question FROM queue q CROSS JOIN records r ON r.seq = q.seq WHERE q.system = ? "
        f"AND (q.seq, q.question) > (?, ?) AND q.drawn = 0 AND r.kind = 'decision' ORDER BY q.seq, q.question LIMIT ?"
    )
    after = 0, ""
    while rows := connection.execute(sql, (system, *after, _AT_ONCE)).fetchall():
        _place(connection, scale, ((row[0], row[-1], Record._make(row[:-1]).read(DecisionBody)) for row in rows))
        after = rows[-1][0], rows[-1][-1]


def _on_changes(connection: Connection, entries: Sequence[Entry[Any]]) -> None:
    """For each kind of record that may change a scale."""
    for seq, _, _, body in entries:
        if isinstance(body, LiveBody):
            sql = "INSERT INTO orders VALUES (?, ?, ?, 0, 0, '') ON CONFLICT (system) DO UPDATE"
            connection.execute(f"{sql} SET version = excluded.version", (body.system, seq, seq_of(body.version)))
        elif not isinstance(body, RenameBody):
            source = "ordering" if isinstance(body, OrderBody) else "costs"
            connection.execute(f"UPDATE orders SET {source} = ? WHERE system = ?", (seq, body.system))
        _follow(connection, body.system)


def _follow(connection: Connection, system: str) -> None:
    try:
        scale = scale_for(connection, order_of(connection, system))
    except (StorageError, msgspec.DecodeError):  # verify names the record that is damaged
        return
    if scale != scale_of(connection, system):
        text = "" if scale.order == "oldest" else msgspec.json.encode(scale).decode()
        connection.execute("UPDATE orders SET scale = ? WHERE system = ?", (text, system))
        _place_all(connection, system, scale)


def _on_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> None:
    handed: dict[str, list[tuple[int, str, DecisionBody]]] = {}
    for seq, _, _, body in entries:
        for question, verdict in body.answers.items():
            if verdict.cause:
                handed.setdefault(body.system, []).append((seq, question, body))
    for system, items in handed.items():
        if (scale := scale_of(connection, system)).order != "oldest":
            _place(connection, scale, items)


def _place_again(connection: Connection, keys: Iterable[tuple[int, str]]) -> None:
    for seq, question in keys:
        system = scalar(
            connection, "SELECT system FROM queue WHERE seq = ? AND question = ? AND drawn = 0", seq, question
        )
        if system and (scale := scale_of(connection, system)).order != "oldest":
            _place(connection, scale, [(seq, question, fetch_seq(connection, seq).read(DecisionBody))])


def _on_reopens(connection: Connection, entries: Sequence[Entry[ReopenBody]]) -> None:
    _place_again(connection, ((seq_of(entry.body.decision), entry.body.question) for entry in entries))


def _on_requeues(connection: Connection, entries: Sequence[Entry[RequeueBody]]) -> None:
    if ordered_systems(connection):
        _place_again(connection, (row[:2] for entry in entries for row in entry.body.changed))


STAKES = View(
    revision=2,
    # `scale` is JSON that holds a column's name and hashes of labels. It is empty for oldest first.
    tables={
        "orders": "(system TEXT PRIMARY KEY, origin INTEGER, version INTEGER, ordering INTEGER, costs INTEGER, "
        "scale TEXT)"
    },
    indexes={
        "queue_by_turn": f"ON queue (system, rank, turn, seq, question) WHERE {DEALT}",
        "queue_by_age": f"ON queue (system, seq, question) WHERE {DEALT}",
        "queue_by_lot": f"ON queue (system, lot DESC, seq, question) WHERE {DEALT}",
    },
    on={
        DecisionBody: _on_decisions,
        ReopenBody: _on_reopens,
        RequeueBody: _on_requeues,
        **dict.fromkeys([LiveBody, OrderBody, CostsBody, RenameBody], _on_changes),
        NameBody: renaming("orders"),
    },
    forget={DecisionBody: dropping(), ReopenBody: dropping()},
)
