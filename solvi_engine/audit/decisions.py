"""Reading stored decisions, each with the answers that stand today."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from operator import itemgetter

import msgspec

from solvi_engine.core.decision import Decision, DecisionTrace, Verdict
from solvi_engine.core.questions import Option
from solvi_engine.ledger.cases import Closing, closings
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.changes import AT_ONCE
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, OperatingMode
from solvi_engine.ledger.followups import followups_of
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.versions import standing_of
from solvi_engine.review.labels import Aftermath, aftermaths, decisions_with_reviews
from solvi_engine.review.records import ReopenBody, ReviewBody
from solvi_engine.review.team_records import Renames, renames_of

_DRAWN = ("spot_check", "label_wanted")  # An answer that waits only because it was drawn at random is not in doubt.


@dataclass(frozen=True)
class Final:
    """Where one question of a decision stands: an outcome comes before a review, and a review before the system.

    There is no answer while a person has yet to give one, as after a hand-over, a reopening, or a retraction that
    changed it. A decision that was replaced or withdrawn has none either.
    """

    answer: Option | None
    reviewer: str | None = None  # who gave this answer, if a reviewer did
    note: str | None = None
    waiting: bool = False  # it is in the queue
    from_outcome: bool = False  # an outcome was reported, so no review changes this answer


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

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return self.trace.answers


class DecisionResult(msgspec.Struct, gc=False):
    """What a download shows of a decision beside its inputs. A `StoredDecision` has these fields too."""

    id: str
    time: str
    verdicts: dict[str, Verdict]
    final: dict[str, Final]
    closed: Closing | None = None


def runs_of(seqs: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The first and the last of each stretch of consecutive numbers."""
    for _, run in groupby(enumerate(seqs), lambda pair: pair[1] - pair[0]):
        numbers = [seq for _, seq in run]
        yield numbers[0], numbers[-1]


class DecisionReader:
    """Reads decisions within one transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._renames: Callable[[str, str], Renames] = cache(partial(renames_of, connection))
        self._standing = cache(partial(standing_of, connection))

    def between(self, first: int | None, last: int | None, system: str | None = None) -> Iterator[StoredDecision]:
        closed = closings(self._connection, first or 0, last)
        for record, answers in groupby(decisions_with_reviews(self._connection, system, first, last), itemgetter(0)):
            body = record.read(DecisionBody)
            name, closing = self._standing(body.version)[0], closed.get(record.seq)
            final = dict.fromkeys(body.answers, Final(None))
            for _, question, after in () if closing else answers:
                final[question] = self._final(record.seq, name, question, body.answers[question].answer, after)
            made = (record.id, record.time, name, body.version, body.trace(), body.mode, body.bins)
            yield StoredDecision(*made, final, body.key, body.typed, closing)

    def numbered(self, seqs: Iterable[int]) -> dict[int, StoredDecision]:
        """The decisions with these record numbers, oldest first. Erased ones are left out."""
        return {seq_of(each.id): each for run in runs_of(sorted(set(seqs))) for each in self.between(*run)}

    def for_rows(self, seqs: list[int]) -> Iterator[StoredDecision | None]:
        """Each row's decision, or the one that took its place when the same case was decided again. None if erased."""
        for start in range(0, len(seqs), AT_ONCE):  # A few at a time, so that a large file is not in memory twice.
            yield from self._for_rows(seqs[start : start + AT_ONCE])

    def results_of(self, decisions: Sequence[Decision]) -> Iterator[DecisionResult | StoredDecision | None]:
        """As `for_rows`, for decisions that are still in memory. Only the records of closed ones are read."""
        for start in range(0, len(decisions), AT_ONCE):
            some = decisions[start : start + AT_ONCE]
            seqs = [seq_of(each.id) for each in some]
            yield from map(self._results(dict(zip(seqs, some, strict=True))).get, seqs)

    def _results(self, made: dict[int, Decision]) -> dict[int, DecisionResult | StoredDecision | None]:
        results: dict[int, DecisionResult] = {}
        closed: list[int] = []
        for run in runs_of(sorted(made)):
            closed += closings(self._connection, *run)
            for seq, time, system, question, after in aftermaths(self._connection, *run):
                if (result := results.get(seq)) is None:
                    result = results[seq] = DecisionResult(made[seq].id, time, made[seq].verdicts, {})
                result.final[question] = self._final(seq, system, question, result.verdicts[question].answer, after)
        return {**results, **dict(zip(closed, self._for_rows(closed), strict=True))}

    def _for_rows(self, seqs: list[int]) -> list[StoredDecision | None]:
        found = self.numbered(seqs)
        rows = [found.get(seq) for seq in seqs]
        due = {place: each for place, each in enumerate(rows) if each}
        while closers := {at: one.closed.by for at, one in due.items() if one.closed and one.closed.how == "replaced"}:
            found = self.numbered(closers.values())
            later = {place: found[seq] for place, seq in closers.items() if seq in found}
            due = {at: one for at, one in later.items() if one.key is None or one.trace.input == due[at].trace.input}
            for place, each in due.items():
                rows[place] = each
        return rows

    def _final(self, seq: int, system: str, question: str, answer: Option | None, after: Aftermath) -> Final:
        renames = self._renames(system, question)
        if after.review:
            review = fetch_seq(self._connection, seq_of(after.review)).read(ReviewBody)
            final = Final(_named_today(review.answer, renames), review.reviewer, review.note)
        elif after.cause and (after.cause not in _DRAWN or self._was_reopened(seq, question)):
            final = Final(None, waiting=bool(after.open))
        else:
            final = Final(_named_today(answer, renames), waiting=bool(after.open))
        if not after.outcome:
            return final
        if (truth := _named_today(msgspec.json.decode(after.outcome), renames)) == final.answer:
            return replace(final, from_outcome=True)
        return Final(truth, waiting=final.waiting, from_outcome=True)

    def _was_reopened(self, seq: int, question: str) -> bool:
        reopenings = followups_of(self._connection, seq, ReopenBody.kind)
        return any(record.read(ReopenBody).question == question for record in reopenings)


def _named_today(label: Option | None, renames: Renames) -> Option | None:
    return renames.get(str(label), label) if renames and label is not None else label
