"""What a labelling job adds to the ledger. Rows are numbered from 0 in the file's order."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from solvi_engine.core.questions import Option
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.followups import add_followups
from solvi_engine.ledger.records import Body
from solvi_engine.ledger.views import Entry, View, column, dropping, scalar
from solvi_engine.review.other_items import put_away
from solvi_engine.review.records import AskBody
from solvi_engine.review.view import dequeue, drop_items, enqueue
from solvi_engine.tables.columns import Column
from solvi_engine.tasks.scores import Scores

TO_LABEL, BLIND_SAMPLE = "to_label", "blind_sample"  # why a row is in the queue


class FileColumns(Struct, frozen=True, omit_defaults=True):
    all: tuple[Column, ...]
    exclude: tuple[str, ...] = ()
    scores: Scores | None = None

    @property
    def read(self) -> list[Column]:
        """Those that a model or an LLM reads."""
        return [column for column in self.all if column.kind != "id" and column.name not in self.exclude]


class LabellingBody(Body):
    """Stands right before the `count` rows of its file."""

    kind = "labelling"
    system: str  # the job's name
    question: str
    text: str
    answers: tuple[Option, ...]  # those that were named at the start
    promise: Literal["max_error", "max_risk"]
    level: float
    delta: float
    seed: int
    columns: FileColumns
    count: int
    source: str | None = None
    by: str | None = None
    encoder: str = "auto"

    @property
    def queue(self) -> str:
        """The name itself is left to the system that the job may become."""
        return f"{self.system} (labelling)"


class RowBody(Body):
    kind = "row"
    input: dict[str, Any]  # packed
    typed: dict[str, str] = {}  # the cells that were typed otherwise than `input` prints


class RoundBody(Body):
    """Cases join the queue, or leave it because they are not needed after all."""

    kind = "round"
    job: int
    count: int = 0  # `ask` records follow
    expected: int | None = None  # labels from people, by the end
    withdrawn: tuple[tuple[int, str], ...] = ()  # the number and the question of each


class DraftBody(Body):
    """The machine's labels are frozen, and a sample of them is drawn."""

    kind = "draft"
    job: int
    attempt: int
    size: int  # the file's rows that were not erased
    order: tuple[int, ...]  # rows, surest first
    answers: tuple[Option, ...]
    labels: tuple[int, ...]  # for each of `order`: its label's place among the `answers`
    start: int  # the first cut that is tested
    sample: tuple[int, ...]  # places in `order`


class FirstPassBody(Body):
    """An LLM's labels. They are never taken for a person's."""

    kind = "first_pass"
    job: int
    model: str
    said: tuple[tuple[int, Option | None, float], ...]  # the row, the answer if it was usable, and the confidence
    tokens: int
    cost: float
    by: str | None = None


class CertificateBody(Body):
    kind = "certificate"
    job: int
    people: int  # rows that they labelled
    machine: int
    most_wrong: int  # of the machine's
    labels: str  # the SHA-256 of the file's labels
    erased: int = 0
    draft: int | None = None  # the record with the machine's labels
    checked: tuple[tuple[int, int, bool], ...] = ()  # the draft's rows that people labelled: row, review, and if wrong
    renames: tuple[tuple[str, Option], ...] = ()
    statement: dict[str, Any] = {}  # all that the downloaded certificate shows, so that its receipt proves it


class JobChangeBody(Body):
    kind = "job_change"
    system: str  # the job's queue
    job: int
    by: str | None = None
    answer: Option | None = None  # is named
    archived: bool | None = None
    version: str | None = None  # went live from its labels


def job_numbers(connection: Connection) -> dict[str, int]:
    return dict(connection.execute("SELECT name, seq FROM labellings ORDER BY name").fetchall())


def steps_of(connection: Connection, job: int, kind: str) -> list[int]:
    return column(connection, "SELECT seq FROM labelling_steps WHERE job = ? AND kind = ? ORDER BY seq", job, kind)


def last_step(connection: Connection, job: int) -> int:
    return scalar(connection, "SELECT max(seq) FROM labelling_steps WHERE job = ?", job) or job


def rows_asked(connection: Connection, job: int) -> dict[int, int]:
    """For each of the job's `ask` records, its row."""
    return dict(connection.execute("SELECT seq, place FROM labelling_asks WHERE job = ?", (job,)).fetchall())


def _on_jobs(connection: Connection, entries: Sequence[Entry[LabellingBody]]) -> None:
    connection.executemany("INSERT INTO labellings VALUES (?, ?)", [(each.seq, each.body.system) for each in entries])


def _on_steps(connection: Connection, entries: Sequence[Entry[Any]]) -> None:
    rows = [(body.job, body.kind, seq) for seq, _, _, body in entries]
    connection.executemany("INSERT INTO labelling_steps VALUES (?, ?, ?)", rows)
    for _, _, _, body in entries:
        for key in body.withdrawn if isinstance(body, RoundBody) else ():
            dequeue(connection, key)
        if isinstance(body, JobChangeBody) and body.archived is not None:
            put_away(connection, body.system, body.archived)


def _on_asks(connection: Connection, entries: Sequence[Entry[AskBody]]) -> None:
    """A row and its copy in the queue follow each other up, so erasing one erases both."""
    for seq, _, time, body in entries:
        connection.execute("INSERT INTO labelling_asks VALUES (?, ?, ?)", (seq, body.job, body.row))
        enqueue(connection, (seq, body.question), body.system, time, body.cause)
        add_followups(connection, [(body.job + 1 + body.row, seq), (seq, body.job + 1 + body.row)])


def _forget_asks(connection: Connection, entries: Sequence[Entry[AskBody]]) -> None:
    drop_items(connection, entries)
    dropping("labelling_asks")(connection, entries)


LABELLING = View(
    revision=1,
    tables={
        "labellings": "(seq INTEGER PRIMARY KEY, name TEXT)",
        "labelling_steps": "(job INTEGER, kind TEXT, seq INTEGER, PRIMARY KEY (job, kind, seq)) WITHOUT ROWID",
        "labelling_asks": "(seq INTEGER PRIMARY KEY, job INTEGER, place INTEGER)",
    },
    on={
        LabellingBody: _on_jobs,
        AskBody: _on_asks,
        **dict.fromkeys([RoundBody, DraftBody, FirstPassBody, CertificateBody, JobChangeBody], _on_steps),
    },
    forget={AskBody: _forget_asks},
)
