"""Where a job stands. All of it follows from the ledger, so any process can take the job on."""

from collections.abc import Mapping
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

import msgspec

from solvi_engine.core.questions import Option
from solvi_engine.core.wording import ERASED
from solvi_engine.labelling.items import changes_of, is_put_away, naming_of
from solvi_engine.labelling.records import (
    CertificateBody,
    DraftBody,
    FirstPassBody,
    LabellingBody,
    RoundBody,
    RowBody,
    last_step,
    rows_asked,
    steps_of,
)
from solvi_engine.ledger.chain import fetch_seq, pages
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import erased_between, last_erasure
from solvi_engine.ledger.records import B, seq_of
from solvi_engine.promise.certificate import Design, Tolerance, delta_of_attempt, find_cut
from solvi_engine.review.other_items import items_in

RESERVE = (
    0.01  # of `max_error` is not used, so that the certificate outlasts a person taking some of the machine's rows
)
Checks = Mapping[int, tuple[int, bool]]  # by row: the record of a person's review, and whether it refutes the draft


class Assessment(NamedTuple):
    """What a draft's sample shows."""

    machine: dict[int, Option]  # the rows that keep their frozen label
    most_wrong: int
    allowed: int
    cut: int = 0  # how many of the draft's rows, surest first, it vouches for

    @property
    def holds(self) -> bool:
        return self.most_wrong <= self.allowed


def goal_of(job: LabellingBody, size: int) -> Tolerance:
    return Tolerance(0, (1 - RESERVE) * job.level) if job.promise == "max_error" else Tolerance(job.level * size, 0)


def delta_of(job: LabellingBody, attempt: int) -> float:
    """A second attempt is likeliest where another model's labels can fail as a whole, so most is kept for it there."""
    return delta_of_attempt(job.delta, attempt, 0.6 if job.columns.scores and job.promise == "max_error" else 0.9)


def sample_of(seed: int, attempt: int, order: tuple[int, ...], size: int) -> tuple[int, ...]:
    """Places in `order`. The rows with the lowest hashes are drawn, so anyone can repeat the draw."""
    hashes = [sha256(f"{seed} {attempt} {row}".encode()).digest() for row in order]
    return tuple(sorted(range(len(order)), key=hashes.__getitem__)[:size])


def assess(job: LabellingBody, draft: DraftBody, checks: Checks) -> Assessment:
    """A sampled row that nobody has labelled counts as a mistake, so skipping or erasing one gains nothing."""
    order, goal, drawn = draft.order, goal_of(job, draft.size), set(draft.sample)
    design = Design(len(order), len(drawn), draft.start, goal, delta_of(job, draft.attempt))
    cut = find_cut(design, [at for at in sorted(drawn) if checks.get(order[at], (0, True))[1]])
    covered = {order[at]: draft.answers[draft.labels[at]] for at in range(cut.rows) if at not in drawn}
    machine = {row: label for row, label in covered.items() if row not in checks}
    mended = sum(wrong for row, (_, wrong) in checks.items() if row in covered)
    promised = goal._replace(share=goal.share and job.level).allowed(len(machine))
    return Assessment(machine, min(max(cut.most_wrong - mended, 0), len(machine)), int(promised), cut.rows)


class JobState:
    """As of one moment. It is read whole, so it needs no connection afterwards."""

    def __init__(self, connection: Connection, seq: int) -> None:
        self.seq, self.job = seq, fetch_seq(connection, seq).read(LabellingBody)
        self.stamp = last_step(connection, seq), last_erasure(connection)  # what is planned from it needs these
        self.naming = naming_of(connection, seq, self.job)
        self.erased = {each - seq - 1 for each in erased_between(connection, seq + 1, seq + self.job.count)}
        rows, items = rows_asked(connection, seq), items_in(connection, self.job.queue)
        self.asks = {rows[ask]: ask for ask in items}  # by row
        self.items = {row: items[ask] for row, ask in sorted(self.asks.items())}
        self.labels = {row: self.naming(item.answer) for row, item in self.items.items() if item.answer is not None}
        self.waiting = {row: item for row, item in self.items.items() if not item.review}
        changes = changes_of(connection, seq)
        self.archived = is_put_away(changes)
        self.version = next((each.version for each in reversed(changes) if each.version), None)
        self.draft_seq, self.draft = _latest(connection, seq, DraftBody)
        self.certificate_seq, self.certificate = _latest(connection, seq, CertificateBody)
        self._is_provable = self.certificate_seq and not fetch_seq(connection, self.certificate_seq).redacted
        self.round = _latest(connection, seq, RoundBody)[1]

    @property
    def size(self) -> int:
        return self.job.count - len(self.erased)

    @cached_property
    def unasked(self) -> list[int]:
        return [row for row in range(self.job.count) if row not in self.items and row not in self.erased]

    @cached_property
    def sample(self) -> set[int]:
        return {self.draft.order[at] for at in self.draft.sample} if self.draft else set()

    @cached_property
    def checks(self) -> Checks:
        """An erased row counts as the last certificate found it."""
        if not (draft := self.draft):
            return {}
        before = self.certificate.checked if self.certificate and self.certificate.draft == self.draft_seq else ()
        checks = {row: (review, wrong) for row, review, wrong in before if row in self.erased}
        for row, label in zip(draft.order, draft.labels, strict=True):
            if row in self.labels:
                checks[row] = (
                    seq_of(self.items[row].review or ""),
                    self.labels[row] != self.naming(draft.answers[label]),
                )
        return checks

    @cached_property
    def assessment(self) -> Assessment:
        return assess(self.job, self.draft, self.checks) if self.draft else Assessment({}, 0, 0)

    @cached_property
    def machine(self) -> dict[int, Option]:
        """The machine's labels that are certified by the answers as they stand."""
        if not self.sample.isdisjoint(self.waiting) or not self.assessment.holds:
            return {}
        labels = ((row, self.naming(label)) for row, label in self.assessment.machine.items())
        return {row: label for row, label in labels if row not in self.erased and ERASED not in str(label)}

    @cached_property
    def digest(self) -> str:
        """Of a JSON list with each row's label as text, and null for an erased row."""
        labels = map((self.machine | self.labels).get, range(self.job.count))
        return sha256(msgspec.json.encode([label if label is None else str(label) for label in labels])).hexdigest()

    def as_certified(self) -> CertificateBody | None:
        """The certificate that the file has earned, once every row has a label."""
        if len(self.labels) + len(self.machine) < self.size:
            return None
        body = CertificateBody(self.seq, len(self.labels), 0, 0, self.digest, len(self.erased))
        if self.machine:
            body.machine, body.most_wrong = len(self.assessment.machine), self.assessment.most_wrong
            body.draft, body.renames = self.draft_seq, tuple(sorted(self.naming.renames.items()))
            body.checked = tuple((row, *check) for row, check in sorted(self.checks.items()))
        return body

    @property
    def done(self) -> bool:
        """A certificate that an erasure has redacted gets no receipt, so it is issued again."""
        if not (self.certificate and self.certificate.statement and self._is_provable):
            return False
        return msgspec.structs.replace(self.certificate, statement={}) == self.as_certified()


def rows_of_job(connection: Connection, seq: int, count: int) -> dict[int, RowBody]:
    """Those that are not erased."""
    records = (record for page in pages(connection, None, seq, seq + count) for record in page)
    return {record.seq - seq - 1: record.read(RowBody) for record in records if record.body is not None}


def first_passes(connection: Connection, seq: int) -> list[FirstPassBody]:
    return [fetch_seq(connection, each).read(FirstPassBody) for each in steps_of(connection, seq, FirstPassBody.kind)]


def said_by_llm(passes: list[FirstPassBody]) -> dict[int, tuple[Option, float]]:
    return {row: (answer, chance) for each in passes for row, answer, chance in each.said if answer is not None}


def _latest(connection: Connection, job: int, kind: type[B]) -> tuple[int | None, B | None]:
    steps = steps_of(connection, job, kind.kind)
    return (steps[-1], fetch_seq(connection, steps[-1]).read(kind)) if steps else (None, None)
