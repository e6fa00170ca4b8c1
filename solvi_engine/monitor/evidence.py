"""Reads what the reviews say about a system's answers. Only the spans of the ledger that changed are read again."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import msgspec

from solvi_engine.core.decision import Verdict
from solvi_engine.core.questions import Answer, Option
from solvi_engine.ledger.chain import Ledger, fetch_seq, head, is_undone, written_since
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import (
    DecisionBody,
    backlog_batches,
    counts_by_version,
    latest_answers,
    start_of_batch,
)
from solvi_engine.ledger.followups import spans_followed_up
from solvi_engine.ledger.kinds import Trait
from solvi_engine.ledger.records import record_id, seq_of
from solvi_engine.ledger.values import unpack
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.promise.account import Account, CheckKind
from solvi_engine.review.labels import Truth, checks_within, labelled_within
from solvi_engine.review.team_records import renames_of
from solvi_engine.tasks.settings import Settings

SPAN = 1_024  # records that are read again together, so that one new label does not reread them all
MOST_LABELLED, MOST_RECENT = 3_000, 2_000  # older labels weigh next to nothing; so many cases show today's scores
_MOST_KEPT = 20_000  # decisions whose verdicts stay in memory
_new_reader = threading.Lock()


class Said(NamedTuple):
    """One answer as it was recorded."""

    verdict: Verdict
    unfamiliar: float | None
    bins: tuple[int, ...]
    case: dict[str, object]  # only the columns of its version's segments


class Judged(NamedTuple):
    """An answer beside its truth. Each `wrong` is None where there is no such answer, or no truth yet."""

    truth: Truth
    said: Said | None  # None for an unanswered spot check, whose record need not be read
    model_wrong: bool | None = None
    slow_wrong: bool | None = None

    @property
    def wrong(self) -> bool | None:
        """Of the answer that was given alone."""
        return self.slow_wrong if self.said and self.said.verdict.by == "s2" else self.model_wrong

    @property
    def stands_for(self) -> float:
        """The answers given alone that this check stands for."""
        chance = self.said.verdict.spot_check if self.said else None
        return 1.0 if self.truth.outcome or not chance else 1 / chance


class _Fitted(msgspec.Struct):
    settings: Settings


class _Terms(NamedTuple):
    settings: Settings | None  # None for a version that answers by rules
    answers: dict[str, Answer]


@dataclass
class _Checks:
    """Of one span."""

    judged: list[Judged]  # oldest first
    kinds: Counter[tuple[int, float | None, bool, bool | None]] = field(default_factory=Counter)


class EvidenceReader:
    """One for each system and process. Hold its `lock` from `refresh` until the last reading."""

    def __init__(self, system: str) -> None:
        self.lock, self._system, self._seq, self._digest = threading.RLock(), system, 0, b""
        self._checks: dict[int, _Checks] = {}
        self._labelled: dict[int, list[Judged]] = {}
        self._said: dict[int, dict[str, Said]] = {}
        self._terms: dict[int, _Terms] = {}
        self._spans: set[int] = set()  # those with a label

    @staticmethod
    def of(ledger: Ledger, system: str) -> "EvidenceReader":
        with _new_reader:
            found: EvidenceReader = ledger.caches.setdefault((EvidenceReader, system), EvidenceReader(system))
        return found

    def refresh(self, connection: Connection) -> None:
        last, digest = head(connection)
        if (last, digest) == (self._seq, self._digest):
            return
        # A reader's older snapshot only has the latest spans read again.
        undone = self._seq <= last and is_undone(connection, record_id(self._seq, self._digest))
        if undone or written_since(connection, self._seq, Trait.CHANGES_MANY):
            self._seq, self._checks, self._labelled, self._said, self._terms, self._spans = 0, {}, {}, {}, {}, set()
        self._seq = min(self._seq, last)
        labelled = set(spans_followed_up(connection, self._system, self._seq, SPAN))
        self._spans |= labelled
        self._labelled = {span: known for span, known in self._labelled.items() if span not in labelled}
        judge = self.judge(connection)
        for span in sorted(labelled.union(range(self._seq // SPAN, last // SPAN + 1))):
            truths = checks_within(connection, self._system, span * SPAN, (span + 1) * SPAN)
            checks = self._checks[span] = _Checks([])
            for each in (self._judged(connection, truth, judge) for truth in reversed(truths)):
                chance = each.said.verdict.spot_check if each.said else 0.0
                if (chance is not None or each.truth.outcome) and self._terms_of(connection, each.truth.version)[0]:
                    checks.judged.append(each)
                    checks.kinds[each.truth.version, chance, bool(each.truth.outcome), each.wrong] += 1
        self._seq, self._digest = last, digest

    def account(self, connection: Connection, version: int | None = None) -> Account:
        """Of the whole system, or of one version. Versions that answer by rules are left out.

        Those with an overall limit and those without have no allowance in common, so only the latest sort counts.
        """
        answers, allowed, least, questions, levels = 0, 0.0, {}, 1, {}
        sorts: list[bool] = []
        for seq, (alone, cases) in sorted(counts_by_version(connection, self._system).items(), reverse=True):
            settings, asked = self._terms_of(connection, seq)
            if settings and version in (None, seq):
                sorts.append(settings.promise.has_overall)
                if sorts[-1] != sorts[0]:
                    continue
                own = settings.promise.level * (alone if settings.promise.kind == "max_error" else cases)
                answers, allowed, questions = answers + alone, allowed + own, max(questions, len(asked))
                if alone:
                    levels[seq], least[seq] = min(own / alone, 1.0), settings.spot_checks
        kinds = Counter[CheckKind]()
        for checks in self._checks.values():
            for (seq, chance, outcome, wrong), count in checks.kinds.items():
                if seq in levels:
                    chance = chance if chance is None else max(chance, least[seq])
                    kinds[CheckKind(chance, 1.0 if outcome or not chance else 1 / chance, levels[seq], wrong)] += count
        return Account.of(answers, allowed, kinds, min(least.values(), default=0.0), questions)

    def checks(self, first: int = 0) -> Iterator[Judged]:
        """The spot checks and random outcomes from record `first` on, answered or not. Newest first."""
        for span in sorted((span for span in self._checks if span >= first // SPAN), reverse=True):
            yield from (each for each in reversed(self._checks[span].judged) if each.truth.seq >= first)

    def labelled(self, connection: Connection, first: int, most: int = MOST_LABELLED) -> list[Judged]:
        """The latest labelled answers from record `first` on, oldest first. A batch is thinned, and never cut short."""
        found: list[Judged] = []
        judge, spans = self.judge(connection), sorted(self._spans, reverse=True)
        for at, span in enumerate(spans):
            if span < first // SPAN:
                self._labelled = {span: self._labelled[span] for span in spans[: at + 50] if span in self._labelled}
                break
            if span not in self._labelled:
                truths = labelled_within(connection, self._system, span * SPAN, (span + 1) * SPAN)
                self._labelled[span] = [self._judged(connection, truth, judge) for truth in truths]
            found += self._labelled[span]
            if len(found) >= most:
                first = max(first, start_of_batch(connection, found[most - 1].truth.seq))
        found = [each for each in reversed(found) if each.truth.seq >= first]
        return found[:: max(len(found) // most, 1)]

    def recent(self, connection: Connection, first: int, most: int = MOST_RECENT) -> list[tuple[int, Said]]:
        """The latest answers to cases that arrived from record `first` on, with their record numbers. Newest first."""
        latest = latest_answers(connection, self._system, most, first, forced=False)
        if len(latest) == most and (start := max(start_of_batch(connection, latest[-1][0]), first)) < latest[-1][0]:
            latest = latest_answers(connection, self._system, -1, start, forced=False)
        again = [seqs for _, seqs in backlog_batches(connection, self._system, latest[-1][0] - 2)] if latest else []
        seqs = [seq for seq in dict.fromkeys(seq for seq, _ in latest) if not any(seq in each for each in again)]
        said = ((seq, self._said_in(connection, seq)) for seq in seqs[:: max(len(latest) // most, 1)])
        return [(seq, each) for seq, answers in said for each in answers.values() if each.verdict.by != "check"]

    def judge(self, connection: Connection) -> Callable[[Truth, Option], bool]:
        """Tells whether an answer is wrong, under today's names of the labels."""
        renames = cache(partial(renames_of, connection, self._system))

        def is_wrong(truth: Truth, given: Option) -> bool:
            labels = (given, msgspec.json.decode(truth.answer or "null"))
            then, found = (str(renames(truth.question).get(str(label), label)) for label in labels)
            return then != found and not self._terms_of(connection, truth.version)[1][truth.question].agrees(
                then, found
            )

        return is_wrong

    def renames(self, connection: Connection, version: int) -> Mapping[str, Option]:
        """Today's name of each renamed label, for the version's first question."""
        return renames_of(connection, self._system, next(iter(self._terms_of(connection, version).answers)))

    def _judged(self, connection: Connection, truth: Truth, is_wrong: Callable[[Truth, Option], bool]) -> Judged:
        if truth.answer is None:
            return Judged(truth, None)
        said = self._said_in(connection, truth.seq)[truth.question]
        candidates, reply = said.verdict.candidates, said.verdict.slow
        answers: Sequence[Option | None] = (candidates[0][0] if candidates else None, reply.answer if reply else None)
        return Judged(truth, said, *(None if each is None else is_wrong(truth, each) for each in answers))

    def _said_in(self, connection: Connection, seq: int) -> dict[str, Said]:
        if seq not in self._said:
            if len(self._said) >= _MOST_KEPT:
                self._said.clear()
            body = fetch_seq(connection, seq).read(DecisionBody)
            unfamiliar = body.mode.unfamiliar if body.mode else None
            settings = self._terms_of(connection, seq_of(body.version)).settings
            columns = settings.segments if settings else ()
            case = {column: unpack(body.input[column]) for column in columns if column in body.input}
            self._said[seq] = {name: Said(each, unfamiliar, body.bins, case) for name, each in body.answers.items()}
        return self._said[seq]

    def _terms_of(self, connection: Connection, version: int) -> _Terms:
        if version not in self._terms:
            body = fetch_seq(connection, version).read(VersionBody)
            settings = msgspec.json.decode(body.model, type=_Fitted).settings if body.built else None
            self._terms[version] = _Terms(settings, {asked.name: asked.answer for asked in body.questions})
        return self._terms[version]
