"""Asking on behalf of remote callers: a request that is sent again gets its first decisions, not new ones."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from solvi_engine.core.decision import Case, Decision
from solvi_engine.errors import ReviewConflict, SolviError
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.private import private_tables
from solvi_engine.ledger.records import seq_of
from solvi_engine.systems.intake import Intake
from solvi_engine.systems.registry import StorageWithRegistry

KEPT_SECONDS = 7 * 86_400  # how long an idempotency key is remembered: longer than any client goes on retrying
TABLES = {"requests": "(hash TEXT PRIMARY KEY, first INTEGER, count INTEGER, made REAL) WITHOUT ROWID"}


@dataclass(frozen=True)
class DecisionRequest:
    cases: list[Case]
    key: str | None = None  # the caller's idempotency key, with the caller's name


class _Repeated(SolviError):
    """Another server stored this key a moment ago."""


class Requests:
    def __init__(self, workspace: StorageWithRegistry) -> None:
        self._workspace = workspace
        self._database = workspace.ledger.database
        self._swept = 0.0
        private_tables(self._database, TABLES)

    def decide(
        self, name: str, requests: Sequence[DecisionRequest], *, batch: bool = False
    ) -> list[list[Decision] | SolviError]:
        """Decide these requests in one commit. One that cannot be decided gets its error, and stops no other."""
        try:
            return list(self._decide(name, requests, batch))
        except SolviError as error:
            if len(requests) == 1 and not isinstance(error, _Repeated):
                return [error]
            return [result for request in requests for result in self.decide(name, [request], batch=batch)]

    def _decide(self, name: str, requests: Sequence[DecisionRequest], batch: bool) -> list[list[Decision]]:
        system = self._workspace.registry.system(name, None)
        hashes = [request.key and sha256(f"{name}\n{request.key}".encode()).hexdigest() for request in requests]
        results = list(map(self._earlier, hashes, requests))
        fresh = [place for place, result in enumerate(results) if result is None]

        def keep_keys(connection: Connection, ids: list[str]) -> None:
            first, sql = seq_of(ids[0]), "INSERT INTO requests VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
            for place in fresh:
                count = len(requests[place].cases)
                if hashes[place] and not connection.execute(sql, (hashes[place], first, count, time.time())).rowcount:
                    raise _Repeated
                first += count
            if time.time() > self._swept + 3_600:
                self._swept = time.time()
                connection.execute("DELETE FROM requests WHERE made < ?", (time.time() - KEPT_SECONDS,))

        cases = [case for place in fresh for case in requests[place].cases]
        source = "" if batch or (system.built and len(cases) > 1) else None  # a monitor sees them as a set
        decisions = iter(system.take_in(Intake(cases, source, alongside=keep_keys)))
        return [
            result or [next(decisions) for _ in request.cases]
            for result, request in zip(results, requests, strict=True)
        ]

    def _earlier(self, hash: str | None, request: DecisionRequest) -> list[Decision] | None:
        rows = hash and self._database.rows("SELECT first, count FROM requests WHERE hash = ?", (hash,))
        if not rows:
            return None
        ((first, count),) = rows
        stored = list(self._workspace.records.decisions(first=first, last=first + count - 1))
        if [one.trace.input for one in stored] != request.cases:
            raise ReviewConflict("This idempotency key was used for other inputs, or its decisions have been erased.")
        return [Decision(one.trace, {}, one.id, bool(one.mode and one.mode.flag)) for one in stored]
