"""Idempotency keys: a request that is sent again gets its first reply, and changes nothing.

A key is stored in the transaction of what its request did, so no crash and no second server can come between them.
A reply or a fingerprint may hold personal data, so every erasure removes all of them. The keys themselves stay.
"""

import time
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import NamedTuple

from solvi_engine.errors import Conflict
from solvi_engine.ledger.commits import Commits
from solvi_engine.ledger.database import Connection, Database, marks_for
from solvi_engine.ledger.erasures import last_erasure
from solvi_engine.ledger.private import private_tables

KEPT_SECONDS = 7 * 86_400  # how long a key is remembered: longer than any client goes on retrying
SWEEP_SECONDS = 3_600  # between searches for expired keys, since each reads the whole table
KEYS = {"request_keys": "(hash TEXT PRIMARY KEY, made REAL, ids BLOB)"}
REPLIES = {"request_replies": "(hash TEXT PRIMARY KEY, fingerprint TEXT, reply BLOB)"}
REUSED = "This idempotency key was used for another request. Send a new key with each new request."


class RequestKey(NamedTuple):
    caller: str | None
    key: str
    fingerprint: str  # of the route and the body

    @property
    def hash(self) -> str:
        return sha256(f"{self.caller or ''}\n{self.key}".encode()).hexdigest()


class FirstResult(NamedTuple):
    """What is kept of a request: its reply, or only the ids from which the ledger can give that again."""

    reply: bytes | None = None
    ids: bytes | None = None
    matched: bool = True  # False once an erasure has removed the fingerprint


class _AnsweredMeanwhile(Exception):
    """Another thread or server has stored one of the keys since they were looked up."""


class RequestKeys:
    def __init__(self, database: Database, commits: Commits) -> None:
        self._database, self._commits = database, commits
        self._swept = 0.0
        private_tables(database, KEYS | REPLIES)

    def once(self, key: RequestKey, work: Callable[[], bytes | None]) -> bytes | None:
        """The reply to the first request with this key. If `work` raises or returns None, the key stays unused."""
        if (first := self.find(key)) is None:
            try:
                return self.run([key], lambda: [FirstResult(work())])[0].reply
            except Exception:  # A twin that got there first may well be the cause, as when it took the name.
                if (first := self.find(key)) is None:
                    raise
        if first.reply is None:
            raise Conflict(
                "A request with this idempotency key was carried out, and is not carried out again. "
                "An erasure has since removed its reply."
            )
        return first.reply

    def find(self, key: RequestKey) -> FirstResult | None:
        """None for an unused key. It is a Conflict if the key was used for another request."""
        return self.find_all([key]).get(key)

    def find_all(self, keys: Sequence[RequestKey]) -> dict[RequestKey, FirstResult]:
        """As `find`, in one query: those of the keys that are used."""
        hashes, found = [key.hash for key in keys], {}
        sql = (
            "SELECT k.hash, fingerprint, reply, ids FROM request_keys k LEFT JOIN request_replies r ON r.hash = k.hash"
        )
        rows = {hash: row for hash, *row in self._database.rows(f"{sql} WHERE k.hash IN ({marks_for(keys)})", hashes)}
        for key, hash in zip(keys, hashes, strict=True):
            if hash in rows:
                fingerprint, reply, ids = rows[hash]
                if fingerprint not in (None, key.fingerprint):
                    raise Conflict(REUSED)
                found[key] = FirstResult(reply, ids, fingerprint is not None)
        return found

    def run(self, keys: Sequence[RequestKey | None], work: Callable[[], list[FirstResult]]) -> list[FirstResult]:
        """Do the work of these requests, and store each key with its result in the same commit.

        If one of the keys turns out to be used, it raises and stores nothing; `find` then has that key's result.
        """

        def still_unused() -> None:
            if self.find_all([key for key in keys if key]):
                raise _AnsweredMeanwhile

        with self._database.read() as connection:
            erasure = last_erasure(connection)
        with self._commits.deferred(still_unused):
            results = work()
            done = [(key, each) for key, each in zip(keys, results, strict=True) if key and (each.reply or each.ids)]
            with self._database.write() as connection:
                sql = f"INSERT INTO request_keys VALUES {', '.join(['(?, ?, ?)'] * len(done))} ON CONFLICT DO NOTHING"
                values = [value for key, result in done for value in (key.hash, time.time(), result.ids)]
                if done and connection.execute(sql, values).rowcount < len(done):
                    raise _AnsweredMeanwhile
                if last_erasure(connection) == erasure:  # Otherwise a reply may hold what has just been erased.
                    replies = [(key.hash, key.fingerprint, result.reply) for key, result in done]
                    connection.executemany("INSERT INTO request_replies VALUES (?, ?, ?)", replies)
                self._sweep(connection)
        return results

    def _sweep(self, connection: Connection) -> None:
        if (now := time.time()) > self._swept + SWEEP_SECONDS:
            self._swept, expired = now, "FROM request_keys WHERE made < ?"
            sql = f"DELETE FROM request_replies WHERE hash IN (SELECT hash {expired})"
            connection.execute(sql, (now - KEPT_SECONDS,))
            connection.execute(f"DELETE {expired}", (now - KEPT_SECONDS,))


def forget_replies(connection: Connection) -> None:
    """The table is replaced whole, since a page can keep old copies of rows that have moved."""
    connection.lay_out(REPLIES, {})
