"""Tells other systems what happened. The outbox is a view of the ledger, so an event is as durable as its record.

Each endpoint gets its events in order and at least once, signed as the Standard Webhooks specification says.
"""

import json
import secrets
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from solvi_engine.errors import InputError, NotFound, SolviError
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq, find_seq, head
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, WithdrawalBody, system_of
from solvi_engine.ledger.marks import mark_of, set_mark
from solvi_engine.ledger.private import add_column, private_tables
from solvi_engine.ledger.records import BODY_TYPES, seq_of
from solvi_engine.ledger.versions import ArchiveBody, LiveBody, NameBody, Versions, name_at
from solvi_engine.ledger.views import Entry, View, column, dropping
from solvi_engine.review.records import ReopenBody, RequeueBody, ReviewBody, UndoBody
from solvi_engine.review.view import queue_row, settled_it
from solvi_engine.team.accounts import AccessBody

# The lease outlasts the timeout, so that two servers do not send one event at once. The wait after a failure
# doubles up to an hour, so that an endpoint which is back does not wait long.
TIMEOUT_SECONDS, LEASE_SECONDS, LONGEST_WAIT = 10, 30, 3_600
POLL_SECONDS = 0.5  # How long a new event may wait before a server notices it.
# A lease or a wait lasts from `waits_since` to `next_try`. That is NULL while the endpoint is paused.
TABLES = {
    "webhooks": "(id TEXT PRIMARY KEY, url TEXT, secret TEXT, sent_seq INTEGER, sent_place INTEGER, failures INTEGER, "
    "next_try REAL, problem TEXT, waits_since REAL)"
}
_WHO = ("by", "why")
_UNSENT = "o.seq >= w.sent_seq AND (o.seq > w.sent_seq OR o.place > w.sent_place)"
# A wait that seems to start in the future was set before the clock went back, and is over. Servers' clocks may differ
# by as much as a lease.
_DUE = (
    "w.next_try IS NOT NULL AND (w.next_try <= :now OR "
    f"coalesce(w.waits_since, w.next_try - {LONGEST_WAIT}) - {LEASE_SECONDS} > :now)"
)


def announce(
    connection: Connection,
    entry: Entry[Any],
    event: str,
    data: dict[str, Any],
    place: int = 0,
    quoting: Sequence[str] = (),
) -> None:
    """For handlers: put an event in the outbox. `place` orders one record's events.

    `data` holds nothing that a user typed. For that, name the record's fields in `quoting`: they are read on sending.
    """
    payload = {"type": event, "timestamp": entry.time, "data": data | {"record": entry.id}, "quoting": quoting}
    connection.execute("INSERT INTO outbox VALUES (?, ?, ?)", (entry.seq, place, msgspec.json.encode(payload).decode()))


def _about(decision_id: str, question: str) -> dict[str, Any]:
    """How an event names one question of a decision, or of another item in the queue."""
    return {"decision_id": decision_id, "question": question}


def _on_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> None:
    for entry in entries:
        if (body := entry.body).replaces and (earlier := find_seq(connection, body.replaces)):
            data = {"system": body.system, "decision_id": entry.id, "replaces": earlier.id}
            announce(connection, entry, "decision.replaced", data, quoting=["answers"])


def _on_reviews(connection: Connection, entries: Sequence[Entry[ReviewBody]]) -> None:
    for entry in entries:
        body = entry.body
        if settled_it(connection, (seq_of(body.decision), body.question), entry.seq):
            data = _about(body.decision, body.question)
            announce(connection, entry, "review.answered", data, quoting=["answer", "reviewer"])


def _on_undos(connection: Connection, entries: Sequence[Entry[UndoBody]]) -> None:
    for entry in entries:
        announce(connection, entry, "review.withdrawn", _about(entry.body.decision, entry.body.question))


def _on_reopens(connection: Connection, entries: Sequence[Entry[ReopenBody]]) -> None:
    for entry in entries:
        data = _about(entry.body.decision, entry.body.question)
        announce(connection, entry, "decision.reopened", data, quoting=_WHO)


def _on_requeues(connection: Connection, entries: Sequence[Entry[RequeueBody]]) -> None:
    for entry in entries:
        events: list[tuple[str, int, str, dict[str, Any]]] = [
            ("review.withdrawn", seq, question, {}) for seq, question, _ in entry.body.answered
        ]
        events += [
            ("decision.changed", seq, question, {"system": system, "answer_now": answer})
            for seq, question, system, answer in entry.body.changed
        ]
        events += [
            ("review.withdrawn", seq, question, {})
            for seq, question, label in entry.body.labels
            if fetch_seq(connection, label).kind == ReviewBody.kind
        ]
        events += [("decision.restored", seq, question, {}) for seq, question, _ in entry.body.restored or ()]
        for place, (event, seq, question, data) in enumerate(events):
            about = _about(fetch_seq(connection, seq).id, question)
            announce(connection, entry, event, about | data, place)


def _on_withdrawals(connection: Connection, entries: Sequence[Entry[WithdrawalBody]]) -> None:
    for entry in entries:
        body, (first, last) = entry.body, entry.body.span
        data = {"system": body.system, "batch_id": body.batch, "count": body.count, "first": first, "last": last}
        announce(connection, entry, "batch.withdrawn", data, quoting=_WHO)


def _on_live(connection: Connection, entries: Sequence[Entry[LiveBody]]) -> None:
    for entry in entries:
        body = entry.body
        data = {"system": body.system, "version_id": body.version}
        announce(connection, entry, "version.live", data, quoting=_WHO)


def _on_archives(connection: Connection, entries: Sequence[Entry[ArchiveBody]]) -> None:
    for entry in entries:
        body = entry.body
        event = "system.archived" if body.archived else "system.unarchived"
        announce(connection, entry, event, {"system": body.system}, quoting=_WHO)


def _on_names(connection: Connection, entries: Sequence[Entry[NameBody]]) -> None:
    for entry in entries:
        body = entry.body
        announce(connection, entry, "system.renamed", {"system": body.new, "former_name": body.system}, quoting=["by"])


OUTBOX = View(
    revision=1,
    tables={"outbox": "(seq INTEGER, place INTEGER, payload TEXT, PRIMARY KEY (seq, place)) WITHOUT ROWID"},
    on={
        DecisionBody: _on_decisions,
        ReviewBody: _on_reviews,
        UndoBody: _on_undos,
        ReopenBody: _on_reopens,
        RequeueBody: _on_requeues,
        WithdrawalBody: _on_withdrawals,
        LiveBody: _on_live,
        ArchiveBody: _on_archives,
        NameBody: _on_names,
    },
    forget=dict.fromkeys([DecisionBody, ReviewBody, UndoBody, ReopenBody], dropping("outbox")),
)


class Webhook(NamedTuple):
    id: str
    url: str
    waiting: int
    problem: str | None  # why the last attempt failed, or why it is paused
    paused: bool


class Webhooks:
    """The endpoints that are told what happened. A workspace has one as `webhooks`."""

    def __init__(self, ledger: Ledger, note_stops: Callable[[], None]) -> None:
        self._note_stops = note_stops  # records what has happened without a record of its own yet
        self._ledger = ledger
        self._database = ledger.database
        private_tables(self._database, TABLES)
        add_column(self._database, "webhooks", "waits_since", "REAL")
        if ledger.query(mark_of, "copied"):
            with self._database.upkeep() as connection:
                why = "This workspace is a copy, and its original may still be sending."
                connection.execute("UPDATE webhooks SET next_try = NULL, problem = ?", (why,))
                set_mark(connection, "copied", None)

    def add(self, url: str, *, by: str | None = None) -> tuple[str, str]:
        """Add an endpoint, which gets the events from now on. Returns its id and its signing secret.

        Args:
            url: The address to post to.
            by: Who does it, for the ledger.
        """
        host = _host_of(url := url.strip())
        id, secret = secrets.token_hex(4), f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"
        with self._database.write() as connection:
            self._ledger.append(connection, [AccessBody(f"added as webhook {id}", host, by)])
            sql = "INSERT INTO webhooks VALUES (?, ?, ?, ?, 0, 0, 0, NULL, NULL)"
            connection.execute(sql, (id, url, secret, head(connection)[0]))
        return id, secret

    def remove(self, id: str, *, by: str | None = None) -> None:
        """Remove an endpoint. The events that wait for it are not sent.

        Args:
            id: Its id, as `add` returned it.
            by: Who does it, for the ledger.
        """
        self._change(id, "DELETE FROM webhooks", "removed", by)

    def pause(self, id: str, *, by: str | None = None) -> None:
        """Send an endpoint nothing until `resume`. Its events wait.

        Args:
            id: Its id, as `add` returned it.
            by: Who does it, for the ledger.
        """
        self._change(id, "UPDATE webhooks SET next_try = NULL, problem = NULL", "paused", by)

    def resume(self, id: str, *, by: str | None = None) -> None:
        """Send to an endpoint again, starting with the oldest event that waits. This also ends a wait after a failure.

        Args:
            id: Its id, as `add` returned it.
            by: Who does it, for the ledger.
        """
        # Where no attempt has failed, `next_try` is 0 or a lease, which stays.
        ended = "next_try = CASE WHEN problem IS NULL THEN coalesce(next_try, 0) ELSE 0 END"
        self._change(id, f"UPDATE webhooks SET {ended}, failures = 0, problem = NULL", "resumed", by)

    def all(self) -> list[Webhook]:
        """The endpoints, each with how many events wait for it, its last problem, and whether it is paused."""
        waiting = f"(SELECT count(*) FROM outbox o WHERE {_UNSENT})"
        rows = self._database.rows(f"SELECT id, url, {waiting}, problem, next_try FROM webhooks w ORDER BY url")
        return [Webhook(id, url, count, problem, next_try is None) for id, url, count, problem, next_try in rows]

    def deliver(self) -> int:
        """Send each endpoint that is due its next event, all at the same time, and return how many arrived."""
        self._note_stops()
        due = self._due()
        with ThreadPoolExecutor(len(due) or 1, "webhook") as threads:
            return sum(threads.map(self._deliver, due))

    def keep_delivering(self, stopping: threading.Event) -> None:
        """Send events as they come, to each endpoint at its own pace. Every server runs this in a thread.

        Args:
            stopping: Set it to make this return.
        """

        def drain(id: str) -> None:
            with suppress(SolviError):  # The database is unreachable. The events stay queued.
                while not stopping.is_set() and self._deliver(id):
                    pass

        senders: dict[str, threading.Thread] = {}
        while not stopping.wait(POLL_SECONDS):
            senders = {id: sender for id, sender in senders.items() if sender.is_alive()}
            with suppress(SolviError):
                self._note_stops()
            with suppress(SolviError):
                for id in set(self._due()) - senders.keys():
                    senders[id] = threading.Thread(target=drain, args=[id], daemon=True)
                    senders[id].start()

    def _change(self, id: str, statement: str, done: str, by: str | None) -> None:
        with self._database.write() as connection:
            if not (urls := column(connection, f"{statement} WHERE id = ? RETURNING url", id)):
                raise NotFound(f"There is no webhook with the id “{id}”.")
            self._ledger.append(connection, [AccessBody(f"{done} as webhook {id}", _host_of(urls[0]), by)])

    def _due(self) -> list[str]:
        sql = f"SELECT id FROM webhooks w WHERE {_DUE} AND EXISTS (SELECT 1 FROM outbox o WHERE {_UNSENT})"
        return [id for (id,) in self._database.rows(sql, {"now": time.time()})]

    def _deliver(self, id: str) -> bool:
        from solvi_engine.team.posting import post  # It loads httpx, which most commands do not need.

        with self._database.write() as connection:
            row = connection.execute(
                "SELECT w.url, w.secret, w.failures, o.seq, o.place, o.payload FROM webhooks w "
                f"JOIN outbox o ON {_UNSENT} WHERE w.id = :id AND {_DUE} ORDER BY o.seq, o.place LIMIT 1",
                {"id": id, "now": time.time()},
            ).fetchone()
            if row is None:
                return False
            _wait(connection, id, LEASE_SECONDS)
            url, secret, failures, seq, place, payload = row
            event = _completed(connection, json.loads(payload))
        if version := event["data"].get("version_id"):
            event["data"]["version"] = Versions(self._ledger).get(version).number
        failure = post(url, secret, f"{event['data']['record']}-{place}", msgspec.json.encode(event), TIMEOUT_SECONDS)
        # Meanwhile someone may have paused the endpoint, or another server may have taken the lease over and gone on.
        with self._database.write() as connection:
            sent = connection.execute("SELECT sent_seq, sent_place FROM webhooks WHERE id = ?", (id,)).fetchone()
            if sent is None or sent >= (seq, place):
                return not failure
            if not failure:
                sql = "UPDATE webhooks SET sent_seq = ?, sent_place = ?, failures = 0, problem = NULL WHERE id = ?"
                connection.execute(sql, (seq, place, id))
                _wait(connection, id, 0)
            elif failure.gone:
                why = "It answered 410, which asks for no more events."
                connection.execute("UPDATE webhooks SET next_try = NULL, problem = ? WHERE id = ?", (why, id))
            else:
                sql = "UPDATE webhooks SET failures = failures + 1, problem = ? WHERE id = ?"
                connection.execute(sql, (failure.problem, id))
                _wait(connection, id, max(min(2 ** min(failures, 20), LONGEST_WAIT), failure.retry_after))
        return not failure


def _completed(connection: Connection, event: dict[str, Any]) -> dict[str, Any]:
    """Add what is read from the records on sending, so that the outbox holds nothing that may have to be erased."""
    data, record = event["data"], fetch(connection, event["data"]["record"])
    for field in event.pop("quoting"):
        data[field] = getattr(record.read(BODY_TYPES[record.kind]), field)
    if "answers" in data:
        data["answers"] = {name: {"answer": each.answer, "by": each.by} for name, each in data["answers"].items()}
    if "decision_id" in data:
        seq = seq_of(data["decision_id"])
        item = queue_row(connection, (seq, data.get("question", "")))
        system = item.system if item else system_of(connection, seq)
        data.setdefault("system", system and name_at(connection, system, record.seq))
        data["key"] = None
        with suppress(SolviError):  # It is erased, or is another kind of item in the queue.
            data["key"] = fetch(connection, data["decision_id"], DecisionBody.kind).read(DecisionBody).key
    return event


def _wait(connection: Connection, id: str, seconds: float) -> None:
    """Leave an endpoint alone for so long. A paused one stays paused."""
    now, sql = time.time(), "UPDATE webhooks SET waits_since = ?, next_try = ? WHERE id = ? AND next_try IS NOT NULL"
    connection.execute(sql, (now, now + seconds if seconds else 0, id))


def _host_of(url: str) -> str:
    host = None
    with suppress(ValueError):
        parts = urlsplit(url)
        host = parts.hostname if parts.scheme in ("http", "https") and parts.port != 0 and url.isprintable() else None
        host = None if ip_address(host or "").is_link_local else host
    if not host or len(url) > 2_000:
        raise InputError("A webhook's address starts with https:// or http://, and is not a link-local address.")
    return host
