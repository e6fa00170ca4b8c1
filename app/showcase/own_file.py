"""Bring your own CSV: a report, a few reviews and a retraction, within small limits."""

import threading
import time
from pathlib import PurePath

from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import Claim, Table, load_table
from solvi_workbench.data import refunds
from solvi_workbench.presentation.cards import case_card
from solvi_workbench.presentation.markup import render
from solvi_workbench.presentation.report import report_body
from solvi_workbench.showcase.shows import OPEN, Press, Show

MAX_BYTES, MAX_ROWS, MAX_COLUMNS = 2_000_000, 5_000, 40
FEWEST_ROWS, MOST_NEW, ON_HOLD = 50, 100, 6
BUILD_SECONDS = 90
NAME, REVIEWER = "your file", "A visitor"
REFERENCE, HOLD = "demo reference", "demo hold"  # columns that the retraction needs, named so as not to clash
_building = threading.Semaphore(2)


class OwnFile(Show):
    title = "Bring your own CSV"
    _report: Markup | None
    _claim: Claim | None
    _retraction: object

    def play(self, press: Press) -> Markup:
        button, _, rest = press.button.partition(" ")
        if button in (OPEN, "remove", "upload", "sample"):
            table = None if button in (OPEN, "remove") else _read(press)
            self.close()
            self._table, self._label, self._promise = table, table.columns[-1].name if table else "", 5
            self._forget_build()
        elif self._table is None:
            raise InputError("Choose a file first. An earlier one is removed after a pause.")
        elif button == "build":
            self._label, self._promise = press.text("label"), press.number("promise", 5, 30, least=1)
            self._build(self._table)
        elif not self._report:
            raise InputError("Build first.")
        elif button == "answer" and self._claim:
            self._answer(self._claim, rest)
        elif button == "retract":
            self._retraction = self.workspace.knowledge.retract(self._hold, by=REVIEWER, why="The list was wrong.")
        return render(
            "show_own.page",
            limits=(MAX_BYTES, MAX_ROWS, MAX_COLUMNS),
            table=self._table,
            label=self._label,
            promise=self._promise,
            report=self._report,
            **self._after_build() if self._report else {},
        )

    def _forget_build(self) -> None:
        self._report = self._claim = self._retraction = None
        self._reviewed = 0

    def _build(self, table: Table) -> None:
        """Some rows are kept out, to arrive as new cases. A few of those are wrongly put on hold."""
        frame = table.frame.assign(**{REFERENCE: [f"row-{number}" for number in range(1, len(table.frame) + 1)]})
        new = frame.sample(min(MOST_NEW, len(frame) // 5), random_state=0)
        deadline = time.monotonic() + BUILD_SECONDS

        def in_time(doing: str, done: float) -> None:
            if time.monotonic() > deadline:
                raise InputError(f"A build may take {BUILD_SECONDS} seconds here. Use fewer rows, or the workbench.")

        if not _building.acquire(blocking=False):
            raise InputError("Two other files are being built. Try again in a minute.")
        try:
            self._forget_build()
            workspace = self.reset_workspace()
            system = sv.build(
                self._label,
                frame.drop(new.index),
                max_error=self._promise / 100,
                name=NAME,
                storage=workspace,
                exclude=[REFERENCE],
                lookups=[sv.Lookup(REFERENCE, HOLD)],
                conditions=[{"when": [{"column": HOLD, "op": "not_blank"}]}],
                progress=in_time,
            )
        finally:
            _building.release()
        held = new[[REFERENCE]].tail(ON_HOLD).assign(**{HOLD: "on hold"})
        self._hold = str(workspace.knowledge.import_table(held, REFERENCE, source="person", by="A wrong list").id)
        system.ask_many(new.drop(columns=self._label))
        self._report = report_body(workspace, workspace.versions.find(NAME), with_examples=True)

    def _answer(self, claim: Claim, choice: str) -> None:
        """The button names the case that was on screen, so that a double click cannot answer the next one."""
        answers = {f"{claim.decision_id} {at}": option for at, option in enumerate(claim.asked.answer.options)}
        if choice in answers:
            self.workspace.reviews.answer(claim, answers[choice])
            self._claim, self._reviewed = None, self._reviewed + 1

    def _after_build(self) -> dict[str, object]:
        reviews = self.workspace.reviews
        reviews.release(REVIEWER)
        self._claim = next(iter(reviews.claim(REVIEWER)), None)
        return {
            "routes": self.workspace.records.routes(NAME),
            "claim": self._claim,
            "card": self._claim and case_card(self._claim.trace),
            "counts": (self._reviewed, reviews.backlog().waiting, ON_HOLD),
            "retraction": self._retraction,
        }


def _read(press: Press) -> Table:
    name, data = (
        ("refunds.csv", refunds.sample_file()) if press.button == "sample" else (press.text("name"), press.file)
    )
    if len(data) > MAX_BYTES:
        raise InputError(f"A file holds at most {MAX_BYTES // 10**6} MB here.")
    # Archives and workbooks may unpack to far more than they weigh.
    if PurePath(name).suffix.lower() not in (".csv", ".tsv", ".txt") or data.startswith((b"PK", b"\x1f\x8b", b"PAR1")):
        raise InputError("Choose a CSV file. The workbench itself also reads Excel, JSON, Parquet and SQLite.")
    table = load_table(data, name=name)
    rows, columns = table.frame.shape
    if not (FEWEST_ROWS <= rows <= MAX_ROWS and 2 <= columns <= MAX_COLUMNS):
        raise InputError(
            f"A file has {FEWEST_ROWS} to {MAX_ROWS:,} rows and 2 to {MAX_COLUMNS} columns here; "
            f"this one has {rows:,} and {columns:,}."
        )
    return table
