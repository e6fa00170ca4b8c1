"""Reading the ledger for people: search, one decision with its final answers, batches, counts and exports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import msgspec

from solvi_engine.core.decision import Decision, DecisionTrace, Verdict
from solvi_engine.core.questions import Option
from solvi_engine.errors import NotFound
from solvi_engine.ledger import decisions
from solvi_engine.ledger.cases import Closing, closings
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.decisions import Batch, BatchBody, DecisionBody, OperatingMode
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.search import Query, search
from solvi_engine.ledger.versions import Versions, standing_of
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
    key: str | None  # the caller's own id of the case
    typed: dict[str, str]  # the file's cells that were typed otherwise than the input prints
    closed: Closing | None  # whether a later decision replaced it, or its batch was withdrawn


class Records:
    """Reads the ledger. A workspace has one as `records`."""

    def __init__(self, ledger: Ledger, versions: Versions) -> None:
        self._versions = versions
        self._ledger = ledger

    def count(self) -> int:
        """How many records the ledger has, erased ones included."""
        return self._ledger.count()

    def get(self, id: str) -> Record:
        """One record of any kind. An erased one has no body.

        Args:
            id: The record's id.
        """
        return self._ledger.get(id)

    def search(self, query: Query | None = None, *, before: int | None = None, limit: int = 50) -> list[Record]:
        """The records that match, newest first.

        Args:
            query: What to look for; by default, everything.
            before: For the next page: the `seq` of the last record that you got.
            limit: The most records to return.
        """
        return search(self._ledger, query or Query(), before=before, limit=limit)

    def decision(self, id: str) -> StoredDecision:
        """One stored decision, with its final answers.

        Args:
            id: The decision's id.
        """
        seq = self._ledger.get(id, DecisionBody.kind).seq
        if found := list(self.decisions(first=seq, last=seq)):
            return found[0]
        raise NotFound(f"Decision {id} was erased.")

    def decisions(
        self, system: str | None = None, first: int | None = None, last: int | None = None
    ) -> Iterator[StoredDecision]:
        """The stored decisions, oldest first.

        Args:
            system: Only those of the system with this name.
            first: Only from this record number on.
            last: Only up to this record number.
        """
        with self._ledger.database.read() as connection:
            renames, names = cache(partial(renames_of, connection)), cache(partial(standing_of, connection))
            closed = closings(connection, first or 0, last)
            for record, answers in groupby(decisions_with_reviews(connection, system, first, last), itemgetter(0)):
                body = record.read(DecisionBody)
                name_now = names(body.version)[0]
                final = {name: Final(verdict.answer) for name, verdict in body.answers.items()}
                for _, question, queued, review_id in answers:
                    if review_id:
                        review = fetch_seq(connection, seq_of(review_id)).read(ReviewBody)
                        final[question] = Final(review.answer, review.reviewer, review.note)
                    elif queued:
                        final[question] = Final(final[question].answer, waiting=True)
                    if label := renames(name_now, question).get(str(final[question].answer)):
                        final[question] = replace(final[question], answer=label)
                yield StoredDecision(
                    record.id,
                    record.time,
                    name_now,
                    body.version,
                    body.trace(),
                    body.mode,
                    body.bins,
                    final,
                    body.key,
                    body.typed,
                    closed.get(record.seq),
                )

    def latest(self, system: str, count: int, first: int = 0) -> list[StoredDecision]:
        """The latest decisions of a system, oldest first.

        Args:
            system: The system's name.
            count: How many answers to go back. A decision has one for each question.
            first: Only from this record number on.
        """
        answers = self._ledger.query(decisions.latest_answers, system, count, first)
        return list(self.decisions(system, answers[-1][0])) if answers else []

    def batches(self, system: str | None = None, limit: int = 20) -> list[Batch]:
        """The latest files or lists that were decided together, newest first.

        Args:
            system: Only those of the system with this name.
            limit: The most batches to return.
        """
        return self._ledger.query(decisions.latest_batches, system, limit)

    def batch_of(self, first_decision_id: str) -> str:
        """The id of a batch.

        Args:
            first_decision_id: The id of its first decision.
        """
        return self._ledger.query(fetch_seq, seq_of(first_decision_id) - 1).id

    def routes(self, system: str, version: str | None = None) -> dict[str, int]:
        """How many answers came by each route: a check, System 1, System 2 or a person.

        Args:
            system: The system's name.
            version: The id of one version; by default, all count.
        """
        return self._ledger.query(decisions.route_counts, system, version)

    def export(self, system: str | None = None, *, batch: str | None = None) -> "pd.DataFrame":
        """The decisions as a table, each with its input, its answer and its final answer.

        Args:
            system: Only those of the system with this name.
            batch: Only those of the batch with this id.
        """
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
        columns = None if results else ["answer", "answered_by", "why", "decision_id", "final_answer"]
        return beside(pd.DataFrame(inputs, dtype=object), pd.DataFrame(results, columns=columns, dtype=object))


def with_answers(rows: "pd.DataFrame", decided: Sequence[Decision]) -> "pd.DataFrame":
    """The rows as given, with `answer`, `answered_by`, `why` and `decision_id` beside them."""
    import pandas as pd

    results = [result_cells(decision.id, decision.verdicts) for decision in decided]
    return beside(rows, pd.DataFrame(results, dtype=object))


def result_cells(id: str, verdicts: dict[str, Verdict], final: dict[str, Final] | None = None) -> dict[str, Any]:
    """With several questions, each column starts with its question's name."""
    cells: dict[str, Any] = {}
    prefixes = {question: f"{question}_" if len(verdicts) > 1 else "" for question in verdicts}
    for question, prefix in prefixes.items():
        verdict = verdicts[question]
        cells |= {f"{prefix}answer": verdict.answer, f"{prefix}answered_by": verdict.by, f"{prefix}why": verdict.why}
    cells["decision_id"] = id
    for question, stands in (final or {}).items():
        given = {"final_answer": stands.answer, "reviewer": stands.reviewer, "review_note": stands.note}
        cells |= {prefixes[question] + name: value for name, value in given.items()}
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
