"""Tells other systems what happened. The outbox is a view of the ledger, so an event is as durable as its record.

Each endpoint gets its events in order and at least once, signed as the Standard Webhooks specification says.
"""

import hmac
import json
import secrets
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from solvi_engine.errors import InputError, NotFound
from solvi_engine.ledger.chain import Ledger, fetch_seq, head
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.private import private_tables
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.views import Entry, View
from solvi_engine.review.records import RequeueBody, ReviewBody, UndoBody
from solvi_engine.review.view import queue_row
from solvi_engine.team.accounts import AccessBody

# The lease outlasts the timeout, so that two servers do not send one event at once. The pause after a failure
# doubles up to an hour, so that an endpoint which is back does not wait long.
TIMEOUT_SECONDS, LEASE_SECONDS, LONGEST_PAUSE = 10, 30, 3_600
TABLES = {
    "webhooks": "(id TEXT PRIMARY KEY, url TEXT, secret TEXT, sent_seq INTEGER, sent_place INTEGER, failures INTEGER, "
    "next_try REAL, problem TEXT)"
}
_UNSENT = "o.seq >= w.sent_seq AND (o.seq > w.sent_seq OR o.place > w.sent_place)"


def announce(connection: Connection, entry: Entry[Any], event: str, data: dict[str, Any], place: int = 0) -> None:
    """For handlers: put an event in the outbox. `place` orders one record's events. Never pass a case's inputs."""
    payload = msgspec.json.encode({"type": event, "timestamp": entry.time, "data": data | {"record": entry.id}})
    connection.execute("INSERT INTO outbox VALUES (?, ?, ?)", (entry.seq, place, payload.decode()))


def _on_reviews(connection: Connection, entries: Sequence[Entry[ReviewBody]]) -> None:
    for entry in entries:
        body = entry.body
        if (item := queue_row(connection, (seq_of(body.decision), body.question))) and item.review == entry.id:
            data = {"system": item.system, "decision_id": body.decision, "question": body.question}
            announce(connection, entry, "review.answered", data | {"answer": body.answer, "reviewer": body.reviewer})


def _on_undos(connection: Connection, entries: Sequence[Entry[UndoBody]]) -> None:
    for entry in entries:
        data = {"decision_id": entry.body.decision, "question": entry.body.question}
        announce(connection, entry, "review.withdrawn", data)


def _on_requeues(connection: Connection, entries: Sequence[Entry[RequeueBody]]) -> None:
    for entry in entries:
        events: list[tuple[str, int, dict[str, Any]]] = [
            ("decision.changed", seq, {"system": system, "question": question, "answer_now": answer})
            for seq, question, system, answer in entry.body.changed
        ]
        events += [
            ("review.withdrawn", seq, {"question": question})
            for seq, question, label in entry.body.labels
            if fetch_seq(connection, label).kind == ReviewBody.kind
        ]
        for place, (event, seq, data) in enumerate(events):
            announce(connection, entry, event, {"decision_id": fetch_seq(connection, seq).id} | data, place)


OUTBOX = View(
    revision=1,
    tables={"outbox": "(seq INTEGER, place INTEGER, payload TEXT, PRIMARY KEY (seq, place)) WITHOUT ROWID"},
    on={ReviewBody: _on_reviews, UndoBody: _on_undos, RequeueBody: _on_requeues},
)


class Webhook(NamedTuple):
    id: str
    url: str
    waiting: int
    problem: str | None


class Webhooks:
    """The endpoints that are told what happened. A workspace has one as `webhooks`."""

    def __init__(self, ledger: Ledger, note_stops: Callable[[], None]) -> None:
        self._note_stops = note_stops  # records what has happened without a record of its own yet
        self._ledger = ledger
        self._database = ledger.database
        private_tables(self._database, TABLES)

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
            sql = "INSERT INTO webhooks VALUES (?, ?, ?, ?, 0, 0, 0, NULL)"
            connection.execute(sql, (id, url, secret, head(connection)[0]))
        return id, secret

    def remove(self, id: str, *, by: str | None = None) -> None:
        """Remove an endpoint. The events that wait for it are not sent.

        Args:
            id: Its id, as `add` returned it.
            by: Who does it, for the ledger.
        """
        with self._database.write() as connection:
            if not (rows := connection.execute("DELETE FROM webhooks WHERE id = ? RETURNING url", (id,)).fetchall()):
                raise NotFound(f"There is no webhook with the id “{id}”.")
            self._ledger.append(connection, [AccessBody(f"removed as webhook {id}", _host_of(rows[0][0]), by)])

    def all(self) -> list[Webhook]:
        """The endpoints, each with how many events wait for it and why the last attempt failed."""
        sql = f"SELECT id, url, (SELECT count(*) FROM outbox o WHERE {_UNSENT}), problem FROM webhooks w ORDER BY url"
        return list(map(Webhook._make, self._database.rows(sql)))

    def deliver(self) -> int:
        """Send each endpoint that is due its next event, and return how many arrived. Every server may call this."""
        self._note_stops()
        sql = f"SELECT id FROM webhooks w WHERE next_try <= ? AND EXISTS (SELECT 1 FROM outbox o WHERE {_UNSENT})"
        return sum(self._deliver(id) for (id,) in self._database.rows(sql, (time.time(),)))

    def _deliver(self, id: str) -> bool:
        with self._database.write() as connection:
            row = connection.execute(
                "SELECT w.url, w.secret, w.failures, o.seq, o.place, o.payload FROM webhooks w "
                f"JOIN outbox o ON {_UNSENT} WHERE w.id = ? AND w.next_try <= ? ORDER BY o.seq, o.place LIMIT 1",
                (id, time.time()),
            ).fetchone()
            if row is None:
                return False
            connection.execute("UPDATE webhooks SET next_try = ? WHERE id = ?", (time.time() + LEASE_SECONDS, id))
        url, secret, failures, seq, place, payload = row
        problem = _send(url, secret, f"{json.loads(payload)['data']['record']}-{place}", payload.encode())
        with self._database.write() as connection:
            if problem:
                sql = "UPDATE webhooks SET failures = failures + 1, next_try = ?, problem = ? WHERE id = ?"
                connection.execute(sql, (time.time() + min(2 ** min(failures, 20), LONGEST_PAUSE), problem, id))
            else:
                sent = "sent_seq = ?, sent_place = ?, failures = 0, next_try = 0, problem = NULL"
                connection.execute(f"UPDATE webhooks SET {sent} WHERE id = ?", (seq, place, id))
        return not problem


def _send(url: str, secret: str, event_id: str, payload: bytes) -> str | None:
    """What went wrong, if anything. Redirects are not followed, and the reply's body is not read."""
    import httpx

    stamp = str(int(time.time()))
    key = b64decode(secret.removeprefix("whsec_"))
    signature = hmac.digest(key, f"{event_id}.{stamp}.".encode() + payload, "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": event_id,
        "webhook-timestamp": stamp,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
    try:
        with httpx.stream("POST", url, content=payload, headers=headers, timeout=TIMEOUT_SECONDS) as response:
            return None if response.is_success else f"It answered {response.status_code}."
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return f"It could not be reached ({type(error).__name__})."


def _host_of(url: str) -> str:
    host = None
    with suppress(ValueError):
        parts = urlsplit(url)
        host = parts.hostname if parts.scheme in ("http", "https") and parts.port != 0 and url.isprintable() else None
        host = None if ip_address(host or "").is_link_local else host
    if not host or len(url) > 2_000:
        raise InputError("A webhook's address starts with https:// or http://, and is not a link-local address.")
    return host
