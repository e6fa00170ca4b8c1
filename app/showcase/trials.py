"""What becomes of a visitor's file: a build with a few reviews and a retraction, or a labelling job."""

from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup
from msgspec import structs

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import Claim, Progress, Table, table_bytes
from solvi_workbench.data import tickets
from solvi_workbench.presentation.cards import case_card
from solvi_workbench.presentation.markup import render
from solvi_workbench.presentation.report import report_body
from solvi_workbench.showcase.shows import Press, Scratch

MOST_NEW, ON_HOLD = 100, 6
NAME, REVIEWER, SIMULATED = "your file", "A visitor", "A simulated reviewer"
REFERENCE, HOLD = "demo reference", "demo hold"  # columns that the retraction needs, named so as not to clash


@dataclass(frozen=True)
class Choices:
    """What the visitor has chosen to do with the file."""

    way: str
    label: str = ""
    promise: int = 5  # in 100
    left_out: tuple[str, ...] = ()
    scores: sv.Scores | None = None
    answers: tuple[str, ...] = ()
    tolerance: str = ""  # where the answer is an amount


class Trial(Scratch):
    """The visitor's choices, carried out in a workspace of its own, whose queue they answer."""

    def __init__(self, folder: Path, choices: Choices) -> None:
        super().__init__(folder)
        self.choices = choices
        self._claim: Claim | None = None
        self._reviews: list[str] = []  # the visitor's
        self._report: Markup | None = None

    def start(self, table: Table, source: str, is_sample: bool, progress: Progress) -> None:
        raise NotImplementedError

    def draw(self) -> Markup:
        raise NotImplementedError

    def act(self, press: Press, progress: Progress) -> None:
        """An answer's button names the case that was on screen, so that a double click cannot answer the next one."""
        button, _, rest = press.button.partition(" ")
        case, _, choice = rest.partition(" ")
        reviews, claim = self.workspace.reviews, self._claim
        if button == "undo" and self._reviews:
            reviews.undo(self._reviews[-1], reviewer=REVIEWER)
            self._reviews.pop()
        elif button == "answer" and claim and case == claim.decision_id:
            asked = reviews.options_of(claim)
            offered = {str(at): option for at, option in enumerate(asked.options) if asked.is_listed}
            if (answer := offered.get(choice, press.text("answer").strip())) == "":
                raise InputError("Type an answer first, or press one.")
            self._reviews.append(reviews.answer(claim, answer, new_label=True))
            self._claim = None

    def _desk(self) -> Markup:
        reviews = self.workspace.reviews
        reviews.release(REVIEWER)
        self._claim = claim = next(iter(reviews.claim(REVIEWER)), None)
        if not claim:
            return render("show_own.desk", None, None, None, bool(self._reviews))
        unseen = (*claim.hidden, REFERENCE, HOLD)
        case = {name: value for name, value in claim.input.items() if name not in unseen}
        card = case_card(structs.replace(claim.trace, input=case, facts={}, reads=()))
        return render("show_own.desk", claim, card, reviews.options_of(claim), bool(self._reviews))

    def _keep_report(self) -> None:
        self._report = report_body(self.workspace, self.workspace.versions.find(NAME), with_examples=True)


class BuildTrial(Trial):
    _retraction: object = None

    def start(self, table: Table, source: str, is_sample: bool, progress: Progress) -> None:
        """Some rows are kept out, to arrive as new cases. A few of those are wrongly put on hold."""
        frame = table.frame.assign(**{REFERENCE: [f"row-{number}" for number in range(1, len(table.frame) + 1)]})
        new, choices = frame.sample(min(MOST_NEW, len(frame) // 5), random_state=0), self.choices
        system = sv.build(
            choices.label,
            frame.drop(new.index),
            max_error=choices.promise / 100,
            scores=choices.scores or False,
            tolerance=choices.tolerance or None,
            name=NAME,
            storage=self.workspace,
            exclude=[REFERENCE, *choices.left_out],
            lookups=[sv.Lookup(REFERENCE, HOLD)],
            conditions=[{"when": [{"column": HOLD, "op": "not_blank"}]}],
            progress=progress,
        )
        held = new[[REFERENCE]].tail(ON_HOLD).assign(**{HOLD: "on hold"})
        self._hold = str(self.workspace.knowledge.import_table(held, REFERENCE, source="person", by="A wrong list").id)
        system.ask_many(new.drop(columns=choices.label))
        self._keep_report()

    def act(self, press: Press, progress: Progress) -> None:
        if press.button == "retract" and not self._retraction:
            self._retraction = self.workspace.knowledge.retract(self._hold, by=REVIEWER, why="The list was wrong.")
        super().act(press, progress)

    def draw(self) -> Markup:
        counts = (len(self._reviews), self.workspace.reviews.backlog().waiting, ON_HOLD)
        routes = self.workspace.records.routes(NAME)
        return render("show_own.built", routes, self._desk(), counts, self._retraction, self._report)


class LabellingTrial(Trial):
    def start(self, table: Table, source: str, is_sample: bool, progress: Progress) -> None:
        choices, self._wants_file = self.choices, False
        self._knows_truth = is_sample and "message" in table.frame  # of the synthetic tickets
        self._job = self.workspace.label(
            table,
            name=NAME,
            answers=choices.answers or None,
            max_error=choices.promise / 100,
            scores=choices.scores,
            exclude=choices.left_out,
            source=source,
            progress=progress,
        )

    def act(self, press: Press, progress: Progress) -> None:
        self._wants_file = press.button == "file"
        super().act(press, progress)
        if press.button == "undo":
            self._report = None
        status, reviews = self._job.advance(progress=progress), self.workspace.reviews
        if press.button == "simulate" and self._knows_truth:
            reviews.release(REVIEWER)
            while not status.done and (claims := reviews.claim(SIMULATED, 150)):
                for claim in claims:
                    reviews.answer(claim, tickets.true_topic(claim.input["ticket_id"]), new_label=True)
                status = self._job.advance(progress=progress)
        elif press.button == "live":
            self._job.go_live(by=REVIEWER, progress=progress)
            self._keep_report()

    def draw(self) -> Markup:
        job = self._job
        status, files = job.status(), {}
        certificate = job.certificate() if status.done else None
        if certificate or self._wants_file:
            files["labelled.csv"] = table_bytes(job.result(typed=True), ".csv")
        if certificate:
            files["labelled.csv.certificate.json"] = job.signed(certificate).encode()
        encoded = {name: b64encode(content).decode() for name, content in files.items()}
        return render("show_own.labelling", status, self._desk(), self._knows_truth, certificate, encoded, self._report)
