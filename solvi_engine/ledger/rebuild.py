"""Works the views out from the records. A damaged record is left out, and stays as it is for verify to name."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import groupby, repeat
from operator import itemgetter

from solvi_engine.ledger.blocks import Sealer
from solvi_engine.ledger.database import Connection, attempt
from solvi_engine.ledger.erasures import note_copies, stored_body
from solvi_engine.ledger.findings import Problem
from solvi_engine.ledger.records import Row, decoder_of, record_id
from solvi_engine.ledger.views import Entry, View, handlers_of
from solvi_engine.ledger.walk import Walk
from solvi_engine.progress import Progress


def fill_views(connection: Connection, views: Sequence[View], progress: Progress) -> Walk:
    """The views' tables must exist and be empty."""
    readers = {body.kind: (decoder_of(body).decode, handlers) for body, handlers in handlers_of(views).items()}

    def feed(rows: Sequence[Row]) -> None:
        for kind, run in groupby(rows, itemgetter(1)):
            if kind in readers:
                decode, handlers = readers[kind]
                seqs, _, times, _, bodies, _, hashes = zip(*run, strict=True)
                fields = zip(seqs, map(record_id, seqs, hashes), times, map(decode, bodies), strict=True)
                entries = list(map(tuple.__new__, repeat(Entry), fields))  # as Entry(...), without a Python call
                for handler in handlers:
                    handler(connection, entries)

    def as_read(row: Row) -> Row:
        copy = row[4] is None and copies().get(row[0])
        return (*row[:4], stored_body(connection, copy), *row[5:]) if copy else row

    walk, sealer, copies = Walk(), Sealer(connection), cache(partial(note_copies, connection))
    (total,) = connection.execute("SELECT max(seq) FROM records").fetchone()
    for page in walk.pages(connection.stored_rows()):
        if walk.emptied:
            page = list(map(as_read, page))
        sealer.add(page)
        if walk.damaged or walk.emptied:
            page = [row for row in page if row[4] is not None and row[0] not in walk.damaged]
        if attempt(connection, feed, page):
            for row in page:
                if error := attempt(connection, feed, [row]):
                    why = f"it is not a record that this program could have written ({error})."
                    walk.problems.append(Problem(record_id(row[0], row[6]), why))
                    walk.damaged.add(row[0])
        progress(f"Checked {walk.count:,} records", walk.count / max(total, walk.count))
    return walk
