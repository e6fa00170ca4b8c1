"""Copying a whole ledger: to another store, to an export in JSON Lines, and back from an export or a backup."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TextIO

import msgspec

from solvi_engine.audit.checkpoints import Checkpoint
from solvi_engine.audit.files import Location, parsed, private_file, reading, write_text
from solvi_engine.audit.lines import RecordLine
from solvi_engine.audit.notary import LATEST, SIGNER, Notary
from solvi_engine.errors import InputError, StorageError
from solvi_engine.ledger.chain import MAX_BODY_BYTES, Ledger, head, pages
from solvi_engine.ledger.database import APPEND, Connection, Database, TableColumn
from solvi_engine.ledger.findings import Problem
from solvi_engine.ledger.marks import MARKS, mark_as_copy
from solvi_engine.ledger.records import FORMAT, Record
from solvi_engine.ledger.sqlite import FILE_START, SqliteDatabase
from solvi_engine.progress import Progress

LONGEST_LINE = 4 * MAX_BODY_BYTES  # escaping makes a body longer
MOST_BAD_LINES = 1_000  # beyond this, the file is taken not to be an export
_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_TYPES = ("INTEGER", "BIGINT", "REAL", "DOUBLE PRECISION", "TEXT", "BLOB")


class Header(msgspec.Struct):
    export: int  # the format
    checkpoint: Checkpoint


def write_export(notary: Notary, location: Location, progress: Progress) -> int:
    encoder = msgspec.json.Encoder()
    with (
        private_file(location) as temporary,
        notary.signed() as (connection, checkpoint),
        temporary.open("wb") as stream,
    ):
        stream.write(encoder.encode_lines([Header(FORMAT, checkpoint)]))
        for page in pages(connection, as_stored=True):
            stream.write(encoder.encode_lines(map(RecordLine.of, page)))
            progress(f"Exported {page[-1].seq:,} records", page[-1].seq / checkpoint.size)
    return checkpoint.size


def unpack_into(path: Path, source: Location, progress: Progress) -> list[Problem]:
    """Fill the empty database file `path` from a backup or an export. Returns the lines that had to be left out."""
    with reading(source) as file:
        with file.open("rb") as stream:
            start = stream.read(len(FILE_START))
        if start == FILE_START:
            shutil.copyfile(file, path)
            with closing(SqliteDatabase(path)) as database:
                # A view in its place might never end.
                if not database.rows("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'records'"):
                    raise InputError(f"{source} is a database, but it has no table of records.")
                mark_as_copy(database)
            return []
        with file.open(encoding=json.detect_encoding(start), errors="replace") as text:
            lines = _lines(text)
            checkpoint = parsed(next(lines, (1, ""))[1], Header, "export", FORMAT).checkpoint
            write_text(path.with_name(LATEST), str(checkpoint))
            problems: list[Problem] = []
            with closing(SqliteDatabase(path)) as database, database.write() as connection:
                records = _records(lines, checkpoint.size, problems, progress)
                connection.executemany(f"{APPEND} ON CONFLICT DO NOTHING", records)
            return problems


def _lines(text: TextIO) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            raise InputError(f"This is not an export: line {number:,} is longer than {LONGEST_LINE >> 20} MB.")
        if not line.isspace():
            yield number, line


def _records(
    lines: Iterator[tuple[int, str]], size: int, problems: list[Problem], progress: Progress
) -> Iterator[Record]:
    decode, last = msgspec.json.Decoder(RecordLine).decode, 0
    for number, line in lines:
        try:
            record = decode(line).record()
        except (ValueError, RecursionError) as error:
            problems.append(Problem("", f"Line {number:,} of the export is not a record ({error})."))
        else:
            if record.seq <= last or record.seq > size:
                why = "is out of order" if record.seq <= last else "lies beyond the export's checkpoint"
                problems.append(Problem(record.id, f"it {why}, on line {number:,}."))
            last = record.seq
            yield record
        if len(problems) > MOST_BAD_LINES:
            raise InputError(f"More than {MOST_BAD_LINES:,} lines of this export are wrong. {problems[0]}")
        if number % 10_000 == 0:
            progress(f"Read {number:,} records", min(number / size, 1.0))


def copy_ledger(ledger: Ledger, target: Database, progress: Progress) -> None:
    """Copy the records as they are, and the private tables, at one moment and in one transaction.

    The views are worked out when the copy is first opened.
    """
    with ledger.database.read() as source, target.write() as connection:
        require_empty(target, connection)
        total = head(source)[0]
        for page in pages(source, as_stored=True):
            connection.executemany(APPEND, page)
            progress(f"Copied {page[-1].seq:,} records", page[-1].seq / total)
        for table, columns in source.tables().items():
            if table not in ("records", SIGNER, *MARKS, *ledger.tables) and _is_ours(table, columns):
                connection.execute(f"CREATE TABLE {table} ({_definition(columns)})")
                insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
                connection.executemany(insert, source.execute(f"SELECT * FROM {table}"))


def require_empty(target: Database, connection: Connection) -> None:
    if head(connection)[0] or connection.layout_stamp():
        raise InputError(f"{target.location} holds a workspace already. Name an empty database or schema.")


def discard_copy(target: Database) -> None:
    """Undo `copy_ledger`, so that it can be tried again."""
    with suppress(StorageError), target.upkeep() as connection:
        for table in connection.tables():
            connection.execute(f"DROP TABLE {table}")


def _is_ours(table: str, columns: list[TableColumn]) -> bool:
    """Their names go into statements, and a backup may come from anywhere."""
    names = [table, *(column.name for column in columns)]
    return all(map(_NAME.fullmatch, names)) and all(column.type in _TYPES for column in columns)


def _definition(columns: list[TableColumn]) -> str:
    key = ", ".join(column.name for column in sorted(columns, key=lambda column: column.key) if column.key)
    return ", ".join([*(f"{column.name} {column.type}" for column in columns), *[f"PRIMARY KEY ({key})"] * bool(key)])
