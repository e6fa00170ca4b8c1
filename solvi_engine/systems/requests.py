"""Asking on behalf of remote callers. Several requests may share a commit, and each still stands on its own."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

import msgspec

from solvi_engine.core.decision import Case, Decision
from solvi_engine.errors import Conflict, StorageError
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import CommitUnknown, marks_for
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.private import private_tables
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.request_keys import KEPT_SECONDS, REUSED, FirstResult, RequestKey, RequestKeys
from solvi_engine.systems.intake import Intake, key_of, ranks_of
from solvi_engine.systems.registry import StorageWithRegistry
from solvi_engine.systems.system import System

# The first release kept its idempotency keys here, each with a run of decisions. They are read, and none is added.
TABLES = {"requests": "(hash TEXT PRIMARY KEY, first INTEGER, count INTEGER, made REAL) WITHOUT ROWID"}


@dataclass(frozen=True)
class DecisionRequest:
    cases: list[Case]
    key: RequestKey | None = None
    priority: str = "normal"
    source: str | None = None  # This and `again` are as in an Intake. A batch never shares its commit.
    again: bool = False


class RequestResult(NamedTuple):
    decisions: list[Decision]
    keys: list[str | None]  # the caller's own id of each case
    batch: str | None  # the id of the batch that the request stored


class _DecisionIds(msgspec.Struct, array_like=True):
    """All that is kept with an idempotency key. The ledger has the rest, so an erasure need not look here."""

    seqs: list[int]
    repeated: list[bool]
    batch: str | None = None


class Requests:
    def __init__(self, workspace: StorageWithRegistry) -> None:
        self._workspace, self._ledger = workspace, workspace.ledger
        self._keys = RequestKeys(self._ledger.database, self._ledger.commits)
        self._ledger.commits.on_rollback = self._forget_caches
        private_tables(self._ledger.database, TABLES)

    def decide(self, name: str, requests: Sequence[DecisionRequest]) -> list[RequestResult | Exception]:
        """Decide these requests in one commit. One that cannot be decided gets its error, and stops no other."""
        try:
            return list(self._together(name, requests))
        except Exception as error:
            if len(requests) > 1:
                maybe_stored = isinstance(error, CommitUnknown)  # Then only a key makes it safe to try again.
                return [error if maybe_stored and not each.key else self.decide(name, [each])[0] for each in requests]
            try:  # A twin may have got there first.
                return [self._earlier(name, requests)[0] or error]
            except Conflict as conflict:
                return [conflict]
            except StorageError:
                return [error]

    def _together(self, name: str, requests: Sequence[DecisionRequest]) -> list[RequestResult]:
        earlier = self._earlier(name, requests)
        fresh = [request for request, result in zip(requests, earlier, strict=True) if result is None]
        results = iter(self._decide(self._workspace.registry.in_use(name), fresh) if fresh else ())
        return [result or next(results) for result in earlier]

    def _decide(self, system: System, requests: list[DecisionRequest]) -> list[RequestResult]:
        if len(requests) > 1:
            _refuse_overlap(system, requests)
        first, cases = requests[0], [case for request in requests for case in request.cases]
        pooled = system.built and len(requests) > 1  # A monitor sees them as a set, so replay must find them as one.
        ranks = ranks_of([request.priority for request in requests for _ in request.cases])
        intake = Intake(cases, "" if pooled else first.source, priorities=ranks, again=first.again, pooled=pooled)
        results: list[RequestResult] = []

        def work() -> list[FirstResult]:
            self._ledger.commits.long_work()
            decisions = iter(system.take_in(intake))
            results.extend(self._result(system, each, list(islice(decisions, len(each.cases)))) for each in requests)
            return [
                FirstResult(ids=each.key and _ids_of(result)) for each, result in zip(requests, results, strict=True)
            ]

        if any(request.key for request in requests):
            self._keys.run([request.key for request in requests], work)
        else:
            work()
        return results

    def _result(self, system: System, request: DecisionRequest, decisions: list[Decision]) -> RequestResult:
        new = next((each for each in decisions if not each.repeated), None)
        batch = self._workspace.records.batch_of(new.id) if new and request.source is not None else None
        return RequestResult(decisions, [key_of(each.input, system.key) for each in decisions], batch)

    def _earlier(self, name: str, requests: Sequence[DecisionRequest]) -> list[RequestResult | None]:
        """For each, what the first request with its idempotency key got."""
        keys = [request.key for request in requests if request.key]
        found = self._from_first_release(name, keys) | self._keys.find_all(keys) if keys else {}
        return [self._as_before(name, each, found[each.key]) if each.key in found else None for each in requests]

    def _as_before(self, name: str, request: DecisionRequest, first: FirstResult) -> RequestResult:
        if first.ids is None:
            raise Conflict(REUSED)
        ids = msgspec.json.decode(first.ids, type=_DecisionIds)
        with self._ledger.database.read() as connection:
            records = [fetch_seq(connection, seq) for seq in ids.seqs]
        if any(record.body is None for record in records):
            raise Conflict("A request with this idempotency key was decided, and a decision of it has been erased.")
        bodies = [record.read(DecisionBody) for record in records]
        decisions = []
        for record, body, repeated in zip(records, bodies, ids.repeated, strict=True):
            decisions.append(Decision(body.trace(), {}, record.id, bool(body.mode and body.mode.flag)))
            decisions[-1].repeated = repeated
        if not first.matched:  # Without a fingerprint, the decisions themselves say what was asked.
            names = name, self._workspace.versions.current_name(name)
            same_system = self._workspace.versions.name_of(bodies[0].version) in names
            if not same_system or [each.input for each in decisions] != request.cases:
                raise Conflict(REUSED)
        return RequestResult(decisions, [body.key for body in bodies], ids.batch)

    def _from_first_release(self, name: str, keys: Sequence[RequestKey]) -> dict[RequestKey, FirstResult]:
        hashes = [
            (sha256(f"{name}\n{key.caller}\n{text}".encode()).hexdigest(), key)
            for key in keys
            for text in (key.key, f'"{key.key}"')
        ]
        sql = f"SELECT hash, first, count FROM requests WHERE made > ? AND hash IN ({marks_for(hashes)})"
        rows = self._ledger.database.rows(sql, (time.time() - KEPT_SECONDS, *(hash for hash, _ in hashes)))
        ids = {hash: _DecisionIds(list(range(first, first + count)), [False] * count) for hash, first, count in rows}
        return {
            key: FirstResult(ids=msgspec.json.encode(ids[hash]), matched=False) for hash, key in hashes if hash in ids
        }

    def _forget_caches(self) -> None:
        """A loaded system's monitor has moved on with decisions that were not committed after all."""
        with self._workspace.registry._loading:
            self._workspace.registry._built.clear()
        self._ledger.caches.clear()


def _refuse_overlap(system: System, requests: Sequence[DecisionRequest]) -> None:
    """Twins, and requests about one case, must see each other's result. So they are decided one after another."""
    keys = [request.key.hash for request in requests if request.key]
    cases = [key_of(case, system.key) for request in requests for case in request.cases]
    if any(count > 1 for each in (keys, filter(None, cases)) for count in Counter(each).values()):
        raise Conflict("These requests cannot share a commit.")


def _ids_of(result: RequestResult) -> bytes:
    seqs, repeated = [seq_of(each.id) for each in result.decisions], [each.repeated for each in result.decisions]
    return msgspec.json.encode(_DecisionIds(seqs, repeated, result.batch))
