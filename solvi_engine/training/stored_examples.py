"""Keeps a version's examples in the ledger, so that it can be calibrated and relearned again."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from solvi_engine.errors import BuildError, InputError
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import remainder_of
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.values import pack, unpack
from solvi_engine.ledger.versions import intact
from solvi_engine.tasks.examples import Example, Examples

_RECORD_ROWS, _RECORD_CHARACTERS = 500, 2**19  # small enough that erasing one example rewrites little
_PLAIN = frozenset({str, int, bool, type(None)})


class ExamplesBody(Body):
    kind = "examples"
    system: str
    columns: tuple[str, ...]
    rows: list[Example]  # with packed values


class ExamplesPart(Struct, array_like=True):
    """One record of examples, and the number of its first."""

    first: int
    record: str


def store_examples(ledger: Ledger, connection: Connection, system: str, examples: Examples) -> tuple[ExamplesPart, ...]:
    names = tuple(column.name for column in examples.columns)
    parts = []
    for rows in _records_of(examples):
        parts.append(ExamplesPart(rows[0].number, ledger.append(connection, [ExamplesBody(system, names, rows)])[0]))
    return tuple(parts)


def _records_of(examples: Examples) -> Iterator[list[Example]]:
    texts = [place for place, column in enumerate(examples.columns) if column.kind == "text"]
    rows: list[Example] = []
    size = 0
    for example in examples.rows:
        if not _PLAIN.issuperset(map(type, example.values)):
            try:
                example = example._replace(values=tuple(map(pack, example.values)))
            except InputError as error:
                raise BuildError(f"Example {example.number} cannot be recorded: {error}") from None
        rows.append(example)
        for place in texts:
            size += len(str(example.values[place]))
        if len(rows) == _RECORD_ROWS or size > _RECORD_CHARACTERS:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


def load_examples(
    ledger: Ledger, parts: Sequence[ExamplesPart], numbers: Collection[int] | None = None
) -> list[Example]:
    """All the stored examples, or those with these numbers. Erased ones are left out."""
    if numbers is not None:
        firsts = [part.first for part in parts]
        parts = [parts[place] for place in sorted({bisect_right(firsts, number) - 1 for number in numbers})]
    with ledger.database.read() as connection:
        return [
            example
            if _PLAIN.issuperset(map(type, example.values))
            else example._replace(values=tuple(map(unpack, example.values)))
            for part in parts
            for example in _rows_on(connection, part)
            if numbers is None or example.number in numbers
        ]


def examples_changed(connection: Connection, part: ExamplesPart, after: int) -> bool:
    """Whether an erasure after record `after` has taken rows from this part."""
    holder = remainder_of(connection, seq_of(part.record))
    return holder is None or holder > max(after, seq_of(part.record))


def _rows_on(connection: Connection, part: ExamplesPart) -> list[Example]:
    """Each erasure moves the rows that stay to a later record."""
    seq = remainder_of(connection, fetch(connection, part.record).seq)
    return intact(connection, fetch_seq(connection, seq)).read(ExamplesBody).rows if seq else []
