"""Checks the chain, the erasures, the views and the file. One damaged record does not hide the rest."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from solvi_engine.core.wording import counted, listed, shown
from solvi_engine.errors import StorageError
from solvi_engine.ledger.blocks import root_at
from solvi_engine.ledger.chain import Ledger, find_seq
from solvi_engine.ledger.database import Connection, create_tables
from solvi_engine.ledger.findings import Findings, Problem
from solvi_engine.ledger.kinds import STRUCTURAL_KINDS
from solvi_engine.ledger.rebuild import fill_views
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.views import column
from solvi_engine.ledger.walk import Walk
from solvi_engine.progress import Progress, no_progress

MOST_ROWS = 1_000  # differing rows of one table that are named; more would not help to mend it


class Anchor(Protocol):
    """What a checkpoint says about a ledger."""

    @property
    def size(self) -> int: ...

    def fault(self, last: int, root: bytes | None) -> Problem | None:
        """`last` is the ledger's last record, and `root` that of its first `size`, unless some of those are broken."""


def verify(ledger: Ledger, progress: Progress = no_progress, anchors: Sequence[Anchor] = ()) -> Findings:
    findings = Findings()
    try:
        with ledger.database.scratch() as connection:
            findings.problems += [Problem("", f"The file is damaged: {fault}") for fault in connection.file_faults()]
            # From here on, a view's name means the fresh copy.
            create_tables(connection, ledger.tables, ledger.indexes, temporary=True)
            walk = fill_views(connection, ledger.views, progress)
            findings.count = walk.count
            if not walk.count:
                walk.problems.append(Problem("1", "it is missing: the ledger is empty."))
            walk.problems += _unrecorded_erasures(connection, walk)
            findings.problems += sorted(walk.problems, key=lambda problem: seq_of(problem.record))
            for anchor in anchors:
                whole = anchor.size <= walk.last and not any(gap.start <= anchor.size for gap in walk.gaps)
                fault = anchor.fault(walk.last, root_at(connection, anchor.size) if whole else None)
                findings.problems += [fault] if fault and fault not in findings.problems else []
            findings.notes += _erasure_notes(connection)
            progress("Comparing the views", 1.0)
            _compare_views(connection, list(ledger.tables), walk, findings)
    except StorageError as error:
        if not ledger.database.is_damage(error):
            raise
        findings.problems.append(Problem("", f"The file is damaged: {error} Restore a backup."))
    return findings


def _unrecorded_erasures(connection: Connection, walk: Walk) -> Iterator[Problem]:
    recorded = {seq for (seq,) in connection.execute("SELECT seq FROM erased WHERE seq < erasure")}
    for seq in walk.emptied | recorded:
        record = find_seq(connection, seq)
        if record is None or seq in walk.damaged:
            continue
        if seq not in walk.emptied:
            why = "it was erased, but its content is there again."
        elif seq not in recorded:
            why = "its content was removed, and no erasure says so."
        elif record.kind in STRUCTURAL_KINDS and not record.redacted:
            why = f"its content was removed, but a {record.kind} record is never erased without a redacted copy."
        else:
            continue
        walk.damaged.add(seq)
        yield Problem(record.id, why)


def _erasure_notes(connection: Connection) -> Iterator[str]:
    sql = "SELECT e.seq FROM erased e JOIN records c ON c.seq = e.copy WHERE c.body IS NOT NULL ORDER BY 1"
    redacted = column(connection, sql)
    count, last = connection.execute("SELECT count(*), max(erasure) FROM erased").fetchone()
    if count := count - len(redacted):
        yield f"{counted(count, 'record was', 'records were')} erased; the latest erasure is record {last}."
    if redacted:
        yield f"These records were redacted by an erasure, and are read from its copies: {listed(redacted, 20)}."
    if damaged := [seq for (seq,) in connection.execute("SELECT seq FROM erased WHERE damaged = 1 ORDER BY seq")]:
        yield f"These records had been changed before they were erased: {listed(damaged, 20)}."


def _compare_views(connection: Connection, tables: Sequence[str], walk: Walk, findings: Findings) -> None:
    """Where records are broken, the views differ for that reason too. Such rows are not blamed a second time."""
    changed = connection.redefined()
    findings.problems += [Problem("", f"“{name}” is not defined in the database as it should be.") for name in changed]
    unexplained = []
    for table in (table for table in tables if table not in changed):
        by_record: dict[object, list[tuple[bool, dict[str, Any]]]] = {}
        for is_stored, row in connection.differing_rows(table, MOST_ROWS):
            by_record.setdefault(row.get("seq"), []).append((is_stored, row))
        for seq, rows in by_record.items():
            record = find_seq(connection, seq) if isinstance(seq, int) else None
            ids = [seq_of(cell) for _, row in rows for cell in row.values() if isinstance(cell, str) and "-" in cell]
            if record and any(map(walk.is_broken, [record.seq, *ids])):
                continue
            wrong = f"view “{table}” {_difference(rows)}. Rebuild the views to mend it."
            if record:
                findings.problems.append(Problem(record.id, f"the {wrong}", in_view=True))
            elif walk.problems:
                unexplained.append(table)
            else:
                findings.problems.append(Problem("", f"The {wrong}", in_view=True))
    if unexplained:
        names = listed(dict.fromkeys(unexplained))
        findings.notes.append(f"These views differ from the records too, as they would after such damage: {names}.")


def _difference(rows: Sequence[tuple[bool, dict[str, Any]]]) -> str:
    stored, due = (next((row for is_stored, row in rows if is_stored == side), None) for side in (True, False))
    if stored and due:
        name = next(name for name in stored if stored[name] != due[name] or name == [*stored][-1])
        return f"has {name} {shown(stored[name])} where the records give {shown(due[name])}"
    cells = listed((shown(cell, 30) for cell in (stored or due or {}).values()), 6)
    return f"has a row that the records do not give ({cells})" if stored else f"lacks a row ({cells})"
