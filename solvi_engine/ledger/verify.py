"""Checks every record against its hashes. One damaged record does not hide the rest."""

from collections.abc import Callable
from dataclasses import dataclass, field

from solvi_engine.ledger.chain import Ledger, head, pages
from solvi_engine.ledger.records import BEFORE_FIRST, body_digest, chain_hash

Progress = Callable[[str, float], None]  # what is happening, and the share that is done


def no_progress(doing: str, done: float) -> None:
    pass


@dataclass(frozen=True)
class Problem:
    record: str  # its id, or its number when the record is gone
    message: str
    step: str | None = None  # replay: the first step that differs

    def __str__(self) -> str:
        return f"Record {self.record}: {self.message}"


@dataclass
class Findings:
    """The result of verify or replay. `notes` are things to know that are not problems."""

    count: int = 0
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


def verify(ledger: Ledger, progress: Progress = no_progress) -> Findings:
    findings = Findings()
    problems = findings.problems
    last, previous = 0, BEFORE_FIRST
    with ledger.database.read() as connection:
        total = head(connection)[0]
        for page in pages(connection, after=-(2**63)):
            for record in page:
                seq, kind, time, salt, body, digest, hash = record
                if salt is None or body is None:
                    problems.append(Problem(record.id, "its content was removed."))
                elif body_digest(salt, body) != digest:
                    problems.append(Problem(record.id, "its content was changed after it was stored."))
                if seq > last + 1:
                    others = f", and so are the {seq - last - 2:,} after it" if seq > last + 2 else ""
                    problems.append(Problem(str(last + 1), f"it is missing{others}."))
                elif chain_hash(previous, digest, seq, time, kind) != hash:
                    why = "it does not follow the one before: it was moved, or its kind, time or a hash was changed."
                    problems.append(Problem(record.id, why))
                last, previous = seq, hash
            findings.count += len(page)
            progress(f"Checked {findings.count:,} records", min(1.0, findings.count / max(total, 1)))
    if not findings.count:
        problems.append(Problem("1", "it is missing: the ledger is empty."))
    return findings
