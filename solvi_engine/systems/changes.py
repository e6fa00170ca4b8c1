"""What a flag is about, and how the share answered alone has moved: for people to look at, never to decide by."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from solvi_engine.errors import EncoderError
from solvi_engine.ledger.decisions import backlog_batches, daily_counts, latest_answers
from solvi_engine.monitor.evidence import EvidenceReader
from solvi_engine.systems.status import Status
from solvi_engine.systems.system import Storage
from solvi_engine.tasks.profile import Binner

MOST_RECENT = 600  # decisions that are looked at; clustering them takes time in the square of their number
MOST_GROUPS = 6  # of unfamiliar texts: as many as fit on the page
MOST_STEPS, MOST_IN_TIMELINE = 40, 20_000  # points that a chart can show, and answers read for them


@dataclass(frozen=True)
class ColumnChange:
    column: str
    bins: list[str]
    before: list[float]  # the share of each bin among the examples
    now: list[float]

    def __str__(self) -> str:
        most = int(np.argmax(np.subtract(self.now, self.before)))
        return (
            f"{self.column}: {self.now[most]:.0%} of recent cases are “{self.bins[most]}”, "
            f"against {self.before[most]:.0%} of the examples."
        )


class TextGroup(NamedTuple):
    words: list[str]
    size: int
    examples: list[tuple[str, str]]  # decision id, text


class TimelineStep(NamedTuple):
    """A stretch of decisions: a day, or on a short history, a run of equal length."""

    label: str
    last: int  # record number
    decided: int
    alone: int
    is_day: bool = True


class AccountStep(NamedTuple):
    """The account of mistakes as of the end of a `TimelineStep`. All figures count from the start."""

    label: str
    answers: int
    allowed: float
    found: int
    estimate: float | None  # None before the first check


def what_changed(storage: Storage, status: Status) -> tuple[list[ColumnChange], list[TextGroup]]:
    spec = status.spec
    if not spec or status.since is None:
        return [], []
    recent = storage.records.latest(status.version.system, MOST_RECENT, status.since)
    recent = [decision for decision in recent if decision.bins and decision.version == status.version.id]
    if not recent:
        return [], []
    reference = np.array(spec.monitor.reference, float)
    counts = np.bincount([bin for decision in recent for bin in decision.bins], minlength=len(reference))
    columns = []
    for profile, start in Binner(spec.profiles).columns:
        if profile.column.name in status.changed:
            before, now = (part[start : start + profile.size] for part in (reference, counts))
            shares = ((before / max(before.sum(), 1)).tolist(), (now / len(recent)).tolist())
            columns.append(ColumnChange(profile.column.name, profile.bin_names(), *shares))
    names = [profile.column.name for profile in spec.profiles if profile.column.kind == "text"]
    # The least familiar eighth of the examples sets what counts as unfamiliar.
    signal = reference[spec.monitor.signal_offset :]
    low = spec.monitor.signal_offset + int(np.searchsorted(np.cumsum(signal), 0.12 * signal.sum()))
    texts = [(d.id, " ".join(str(d.trace.input.get(name) or "") for name in names), d.bins[-1] <= low) for d in recent]
    return columns, _groups(
        [(id, text) for id, text, odd in texts if odd and text.strip()], [text for _, text, odd in texts if not odd]
    )


def _groups(texts: list[tuple[str, str]], familiar: list[str]) -> list[TextGroup]:
    if len(texts) < 3:
        return []
    from scipy.cluster.hierarchy import fcluster, linkage
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

    from solvi_engine.heads.encoder import get_encoder

    plain = [text[:1_000] for _, text in texts]
    try:
        vectors, distance = get_encoder().encode(plain), 0.55
    except EncoderError:
        vectors, distance = (
            TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), max_features=5_000).fit_transform(plain).toarray(),
            0.8,
        )
    labels = fcluster(linkage(vectors + 1e-9, "average", "cosine"), distance, "distance")

    def words_of(group: list[str]) -> Counter[str]:
        return Counter(
            word for text in group for word in set(re.findall(r"[^\W\d_]{3,}", text.lower())) - ENGLISH_STOP_WORDS
        )

    usual = words_of(familiar)
    groups = []
    for label, size in Counter(labels.tolist()).most_common(MOST_GROUPS):
        members = np.flatnonzero(labels == label)
        if size >= 3:
            central = members[np.argsort(-vectors[members] @ vectors[members].mean(axis=0))]
            own = words_of([plain[member] for member in members])
            words = sorted(own, key=lambda word: (usual[word] / max(len(familiar), 1) - own[word] / size, word))
            distinct = {texts[member][1]: texts[member] for member in central}
            groups.append(TextGroup(words[:3], size, list(distinct.values())[:3]))
    return groups


def account_over_time(storage: Storage, name: str) -> list[AccountStep]:
    """For each step of `timeline`, with the checks as they are answered today."""
    steps, evidence = timeline(storage, name), EvidenceReader.of(storage.ledger, name)
    with storage.ledger.database.read() as connection, evidence.lock:
        evidence.refresh(connection)
        account, checks = evidence.account(connection), [each for each in evidence.checks() if each.wrong is not None]
    answers, found, mistakes, covered, history = account.answers - sum(step.alone for step in steps), 0, 0.0, 0.0, []
    for step in steps:
        answers += step.alone
        while checks and checks[-1].truth.seq <= step.last:
            check = checks.pop()
            found, covered = found + bool(check.wrong), covered + check.stands_for
            mistakes += bool(check.wrong) * check.stands_for
        allowed = account.allowed * answers / max(account.answers, 1)
        estimate = max(answers * mistakes / covered, found) if covered else None
        history.append(AccountStep(step.label, answers, allowed, found, estimate))
    return history


def timeline(storage: Storage, name: str) -> list[TimelineStep]:
    """Forced answers are left out, as they are from the promise. So are cases that were decided again."""
    days = storage.ledger.query(daily_counts, name)
    if len(days) >= 7:
        return [TimelineStep(*day) for day in days]
    latest = storage.ledger.query(latest_answers, name, MOST_IN_TIMELINE, forced=False)
    again = {seq for _, seqs in storage.ledger.query(backlog_batches, name, 0) for seq in seqs}
    answers = [(seq, route != "human") for seq, route in reversed(latest) if seq not in again]
    earlier = sum(day[2] for day in days) - len(answers)
    size = max(50, -(-len(answers) // MOST_STEPS))
    runs = [(start, answers[start : start + size]) for start in range(0, len(answers), size)]
    return [
        TimelineStep(f"{earlier + start + len(run):,}", run[-1][0], len(run), sum(alone for _, alone in run), False)
        for start, run in runs
    ]
