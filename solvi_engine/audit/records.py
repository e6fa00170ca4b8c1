"""Reading the ledger for people: search, one decision with its final answers, batches, counts and exports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import msgspec

from solvi_engine.core.decision import Decision, DecisionTrace, Verdict
from solvi_engine.core.questions import Option
from solvi_engine.errors import NotFound
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.decisions import (
    Batch,
    BatchBody,
    DecisionBody,
    OperatingMode,
    latest_answers,
    latest_batches,
    route_counts,
)
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.search import Query, search
from solvi_engine.ledger.versions import Versions
from solvi_engine.review.labels import decisions_with_reviews
from solvi_engine.review.records import ReviewBody
from solvi_engine.review.team_records import renames_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Final:
    """Where one question of a decision stands: a reviewer's answer comes before the system's."""

    answer: Option | None
    reviewer: str | None = None
    note: str | None = None
    waiting: bool = False  # it is in the queue


@dataclass(frozen=True)
class StoredDecision:
    id: str
    time: str
    system: str
    version: str
    trace: DecisionTrace
    mode: OperatingMode | None
    bins: tuple[int, ...]
    final: dict[str, Final]


class Records:
    def __init__(self, ledger: Ledger, versions: Versions) -> None:
        self._versions = versions
        self._ledger = ledger
        self._database = ledger.database

    def count(self) -> int:
        return self._ledger.count()

    def get(self, id: str) -> Record:
        return self._ledger.get(id)

    def search(self, query: Query | None = None, *, before: int | None = None, limit: int = 50) -> list[Record]:
        """Newest first. For the next page, pass the last record's `seq` as `before`."""
        return search(self._ledger, query or Query(), before=before, limit=limit)

    def decision(self, id: str) -> StoredDecision:
        seq = self._ledger.get(id, DecisionBody.kind).seq
        if found := list(self.decisions(first=seq, last=seq)):
            return found[0]
        raise NotFound(f"Decision {id} was erased.")

    def decisions(
        self, system: str | None = None, first: int | None = None, last: int | None = None
    ) -> Iterator[StoredDecision]:
        """In order, optionally of one system or between two record numbers."""
        stored = None
        with self._database.read() as connection:
            renames = cache(partial(renames_of, connection))
            for record, question, queued, review_id in decisions_with_reviews(connection, system, first, last):
                if stored is None or stored.id != record.id:
                    if stored:
                        yield stored
                    body = record.read(DecisionBody)
                    final = {name: Final(verdict.answer) for name, verdict in body.answers.items()}
                    stored = StoredDecision(
                        record.id, record.time, body.system, body.version, body.trace(), body.mode, body.bins, final
                    )
                if review_id:
                    review = fetch_seq(connection, seq_of(review_id)).read(ReviewBody)
                    stored.final[question] = Final(review.answer, review.reviewer, review.note)
                elif queued:
                    stored.final[question] = Final(stored.final[question].answer, waiting=True)
                if label := renames(stored.system, question).get(str(stored.final[question].answer)):
                    stored.final[question] = replace(stored.final[question], answer=label)
        if stored:
            yield stored

    def latest(self, system: str, count: int, first: int = 0) -> list[StoredDecision]:
        """The last `count` decisions of a system from record `first` on, oldest first."""
        with self._database.read() as connection:
            answers = latest_answers(connection, system, count, first)
        return list(self.decisions(system, answers[-1][0])) if answers else []

    def batches(self, system: str | None = None, limit: int = 20) -> list[Batch]:
        """The latest files or lists that were decided together."""
        with self._database.read() as connection:
            return latest_batches(connection, system, limit)

    def batch_of(self, first_decision_id: str) -> str:
        """The id of the batch that starts with this decision."""
        with self._database.read() as connection:
            return fetch_seq(connection, seq_of(first_decision_id) - 1).id

    def routes(self, system: str, version: str | None = None) -> dict[str, int]:
        """How many answers came by each route."""
        with self._database.read() as connection:
            return route_counts(connection, system, version)

    def export(self, system: str | None = None, *, batch: str | None = None) -> "pd.DataFrame":
        """The decisions of a system or of one batch, each with its input, its answer and its final answer."""
        import pandas as pd

        first = last = None
        if batch:
            record = self._ledger.get(batch, BatchBody.kind)
            first, last = record.seq + 1, record.seq + record.read(BatchBody).count
        elif system:
            self._versions.of(system)  # refuses an unknown name
        inputs, results = [], []
        for stored in self.decisions(system, first, last):
            inputs.append({name: _cell(value) for name, value in stored.trace.input.items()})
            results.append(result_cells(stored.id, stored.trace.answers, stored.final) | {"decided_at": stored.time})
        empty = ["answer", "answered_by", "why", "decision_id", "final_answer"]
        return beside(
            pd.DataFrame(inputs, dtype=object), pd.DataFrame(results, columns=None if results else empty, dtype=object)
        )


def with_answers(rows: "pd.DataFrame", decisions: Sequence[Decision]) -> "pd.DataFrame":
    """The rows as given, with `answer`, `answered_by`, `why` and `decision_id` beside them."""
    import pandas as pd

    return beside(
        rows, pd.DataFrame([result_cells(decision.id, decision.verdicts) for decision in decisions], dtype=object)
    )


def result_cells(id: str, verdicts: dict[str, Verdict], final: dict[str, Final] | None = None) -> dict[str, Any]:
    """With several questions, each column starts with its question's name."""
    cells: dict[str, Any] = {}
    prefixes = {question: f"{question}_" if len(verdicts) > 1 else "" for question in verdicts}
    for question, prefix in prefixes.items():
        verdict = verdicts[question]
        cells |= {f"{prefix}answer": verdict.answer, f"{prefix}answered_by": verdict.by, f"{prefix}why": verdict.why}
    cells["decision_id"] = id
    for question, prefix in prefixes.items() if final else ():
        assert final
        stands = final[question]
        cells |= {
            f"{prefix}final_answer": stands.answer,
            f"{prefix}reviewer": stands.reviewer,
            f"{prefix}review_note": stands.note,
        }
    return cells


def beside(rows: "pd.DataFrame", results: "pd.DataFrame") -> "pd.DataFrame":
    """An input column that has the name of a result keeps its values under another name."""
    import pandas as pd

    taken = {*rows.columns, *results.columns}
    renamed = {}
    for name in rows.columns.intersection(list(results.columns)):
        free = f"{name} (input)"
        while free in taken:
            free += " (input)"
        renamed[name] = free
        taken.add(free)
    return pd.concat([rows.rename(columns=renamed).reset_index(drop=True), results], axis="columns")


def _cell(value: object) -> object:
    nested = isinstance(value, dict | list | tuple | set | frozenset | bytes)
    return msgspec.json.encode(value, enc_hook=str).decode() if nested else value
