"""Bring your own CSV: past decisions, a model's predictions or raw cases, within small limits."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import PurePath
from secrets import token_hex
from typing import NamedTuple

from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.errors import InputError, OptionNeeded
from solvi_engine.public import (
    Progress,
    Table,
    find_scores,
    find_scores_alone,
    is_packed,
    load_table,
    shown,
    table_bytes,
)
from solvi_workbench.data import predictions, refunds, tickets
from solvi_workbench.presentation.markup import render
from solvi_workbench.showcase.shows import OPEN, Press, Show
from solvi_workbench.showcase.trials import BuildTrial, Choices, LabellingTrial, Trial

MAX_BYTES, MAX_ROWS, MAX_COLUMNS = 2_000_000, 5_000, 40
FEWEST_ROWS = 50
BUILD_SECONDS, WAIT_SECONDS = 90, 5
_BINARY = (b"PAR1", b"%PDF", b"\xd0\xcf\x11\xe0")
_building = threading.Semaphore(2)


class WayIn(NamedTuple):
    title: str
    needs: str
    sample: str
    sample_file: Callable[[], bytes]
    promise: int  # to begin with


def _predictions() -> bytes:
    """With the messages, without which a reviewer could not answer."""
    results = predictions.results(1_200)
    results.insert(1, "message", tickets.examples(len(results))["message"])
    return table_bytes(results, ".csv")


def _raw_tickets() -> bytes:
    return table_bytes(tickets.examples(800).drop(columns="topic"), ".csv")


WAYS = {
    "past": WayIn("Past decisions", "one column with the answer that was given", "refunds", refunds.sample_file, 5),
    "model": WayIn(
        "A model's predictions",
        "the right answer beside what your model said and how sure it was",
        "predictions",
        _predictions,
        10,
    ),
    "raw": WayIn(
        "No labels yet", "no answers. You label some, and the machine labels the rest", "tickets", _raw_tickets, 10
    ),
}


class OwnFile(Show):
    """What fails leaves the visitor's file, build and reviews as they were."""

    title = "Bring your own CSV"
    _table: Table | None = None
    _trial: Trial | None = None
    _choices = Choices("past")  # what the form says
    _name, _is_sample = "", False

    def play(self, press: Press) -> Markup:
        if press.button in (OPEN, "remove"):
            self.close()
            self._table, self._choices = None, Choices(self._choices.way)
        elif press.button in ("upload", "sample"):
            self._load(press)
        elif press.button == "way":
            if (way := press.text("way")) not in WAYS:
                raise InputError(f"There is no way in called {shown(way)}.")
            self._choices = _proposed(way, self._table) if self._table else Choices(way)
        elif self._table is None:
            raise InputError("Choose a file first. An earlier one is removed after a pause.")
        elif press.button == "build":
            self._start(self._table, _chosen(self._choices, self._table, press))
        elif self._trial is None:
            raise InputError("Build first.")
        else:
            with _within_limits() as progress:
                self._trial.act(press, progress)
        trial = self._trial and self._trial.draw()
        limits = (MAX_BYTES, MAX_ROWS, MAX_COLUMNS)
        return render("show_own.page", limits, WAYS, self._name, self._table, self._choices, trial)

    def close(self) -> None:
        if self._trial:
            self._trial.close()
            self._trial = None
        super().close()

    def _load(self, press: Press) -> None:
        way, is_sample = self._choices.way, press.button == "sample"
        name = f"{WAYS[way].sample} (synthetic).csv" if is_sample else press.text("name")
        table = _read(name, WAYS[way].sample_file() if is_sample else press.file)
        choices = _proposed(_likely_way(table) if way == "past" else way, table)
        if is_sample and way == "raw":
            choices = replace(choices, answers=tuple(tickets.TOPICS))
        self.close()
        self._table, self._choices, self._name, self._is_sample = table, choices, name, is_sample

    def _start(self, table: Table, choices: Choices) -> None:
        """The same choices again, as from Enter in a field, keep the build and its reviews."""
        if not self._trial or self._trial.choices != choices:
            self.folder.mkdir(exist_ok=True)
            trial = (LabellingTrial if choices.way == "raw" else BuildTrial)(self.folder / token_hex(4), choices)
            with ExitStack() as undo, _within_limits() as progress:
                undo.callback(trial.close)
                trial.start(table, self._name, self._is_sample, progress)
                undo.pop_all()
            if self._trial:
                self._trial.close()
            self._trial = trial
        self._choices = choices


def _likely_way(table: Table) -> str:
    if find_scores(table):
        return "model"
    return "raw" if all(column.kind in ("text", "id", "date") for column in table.columns) else "past"


def _proposed(way: str, table: Table) -> Choices:
    if way == "raw":
        return Choices(way, promise=WAYS[way].promise, scores=find_scores_alone(table))
    found = find_scores(table)
    label = found.truth if found else table.columns[-1].name
    return Choices(way, label, WAYS[way].promise, scores=found.scores if found and way == "model" else None)


def _chosen(drawn: Choices, table: Table, press: Press) -> Choices:
    names = [column.name for column in table.columns]
    label, answer, confidence = (press.text(field) or None for field in ("label", "prediction", "confidence"))
    if unknown := {label, answer, confidence} - {None, *names}:
        raise InputError(f"The file has no column {shown(unknown.pop())}.")
    if drawn.way != "raw" and (not label or len(names) < 2):
        raise InputError("The file needs a column with the answer, and another to decide by.")
    left_out = tuple(name for at, name in enumerate(names) if press.text(f"without {at}"))
    probabilities = drawn.scores.probabilities if drawn.scores and not confidence else {}
    scores = None
    if drawn.way != "past" and (answer or probabilities):
        version = drawn.scores.version if drawn.scores else None
        scores = sv.Scores(answer, confidence, probabilities, None if version in left_out else version)
    elif drawn.way == "model" or confidence:
        raise InputError("Choose the column with your model's answer.")
    needed = [name for name in (label, *(scores.columns if scores else ())) if name]
    if twice := next((name for name in needed if name in left_out or needed.count(name) > 1), None):
        problem = "is chosen above, so it cannot be left out" if twice in left_out else "is chosen twice"
        raise InputError(f"The column {shown(twice)} {problem}.")
    if not scores and len(left_out) + len(needed) == len(names):
        raise InputError("Every column is left out, so there is nothing to decide by. Keep at least one.")
    answers = tuple(dict.fromkeys(filter(None, map(str.strip, press.text("answers").split(",")))))
    promise = press.number("promise", drawn.promise, 30, least=1)
    return Choices(drawn.way, label or "", promise, left_out, scores, answers, press.text("tolerance").strip())


@contextmanager
def _within_limits() -> Iterator[Progress]:
    """Work takes one of the two places when it first reports progress, so a quick press never waits for a build."""
    deadline, has_place = time.monotonic() + BUILD_SECONDS, False

    def progress(doing: str, done: float) -> None:
        nonlocal has_place
        if done >= 1:
            return
        if not (has_place := has_place or _building.acquire(timeout=WAIT_SECONDS)):
            raise InputError("Two other files are being built. Try again in a minute.")
        if time.monotonic() > deadline:
            raise InputError(f"A build may take {BUILD_SECONDS} seconds here. Use fewer rows, or the workbench.")

    try:
        yield progress
    finally:
        if has_place:
            _building.release()


def _read(name: str, data: bytes) -> Table:
    if len(data) > MAX_BYTES:
        raise InputError(f"A file holds at most {MAX_BYTES // 10**6} MB here.")
    # Archives and workbooks may unpack to far more than they weigh.
    if PurePath(name).suffix.lower() not in (".csv", ".tsv", ".txt") or is_packed(data) or data.startswith(_BINARY):
        raise InputError("Choose a CSV file. The workbench itself also reads Excel, JSON, Parquet and SQLite.")
    try:
        table = load_table(data, name=name, lenient=True)
    except OptionNeeded as error:  # this page has no options
        raise InputError(error.problem) from error
    rows, columns = table.frame.shape
    if not (FEWEST_ROWS <= rows <= MAX_ROWS and columns <= MAX_COLUMNS):
        raise InputError(
            f"A file has {FEWEST_ROWS} to {MAX_ROWS:,} rows and up to {MAX_COLUMNS} columns here; "
            f"this one has {rows:,} and {columns:,}."
        )
    return table
