"""Sends the examples whose labels look wrong to the queue, and says what became of them."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Literal

from solvi_engine.core.decision import DecisionTrace, to_person
from solvi_engine.core.questions import Option
from solvi_engine.core.wording import checked_text, listed
from solvi_engine.errors import InputError
from solvi_engine.ledger.chain import Ledger, fetch
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.versions import Version, Versions, require_standing, standing_of
from solvi_engine.review.closing import why_closed
from solvi_engine.review.item_kinds import ItemKind, OpenedItem
from solvi_engine.review.labels import doubted_examples
from solvi_engine.review.records import DoubtBody, ReviewBody
from solvi_engine.review.stakes import columns_of
from solvi_engine.review.team_records import renames_of
from solvi_engine.review.teamwork import reopen
from solvi_engine.review.view import queue_row
from solvi_engine.systems.corrections import corrected, doubts_about, example_of, is_no_label
from solvi_engine.systems.system import Storage
from solvi_engine.tasks.examples import Example, Examples
from solvi_engine.training.stored_examples import load_examples

State = Literal["not sent", "waiting", "confirmed", "corrected", "fixed"]
WHY = (
    "This is a labelled example, and no new case. Its label and the model's guess stay hidden, "
    "so that they do not lead you. Your answer is its label in the next version."
)
WHY_REOPENED = "Its label looks wrong to a model that had not seen it."


@dataclass(frozen=True)
class DoubtedLabel:
    """An example of the live version whose label looks wrong.

    Args:
        number: The example's number.
        label: Its label, under today's name.
        likelier: What the model would answer.
        state: "fixed" is for one that no reviewer can change: an outcome gave it, or its case is closed.
        answer: The reviewer's, once it is "confirmed" or "corrected".
        reviewer: Who gave that.
        item: The id under which it is in the queue, or would be.
    """

    number: int
    label: Option
    likelier: Option
    state: State
    answer: Option | None = None
    reviewer: str | None = None
    item: str | None = None


class DoubtItems(ItemKind):
    def __init__(self, ledger: Ledger, versions: Versions) -> None:
        self._ledger, self._versions = ledger, versions

    def open(self, connection: Connection, record: Record, question: str) -> OpenedItem:
        doubt = record.read(DoubtBody)
        version, example = self._versions.body(doubt.version), example_of(self._ledger, doubt)
        case = dict(zip((column.name for column in columns_of(version)), example.values, strict=True))
        trace = DecisionTrace(case, {}, {}, {}, {question: to_person("doubted", WHY)})
        return OpenedItem(standing_of(connection, doubt.version)[0], doubt.version, version.questions[0], trace)


class Doubts:
    """The labels that look wrong. A workspace has one as `doubts`."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._ledger = storage, storage.ledger

    def of(self, name: str) -> list[DoubtedLabel]:
        """The labels that look wrong to the live version of the system `name`, the most doubtful first."""
        with self._ledger.database.read() as connection:
            return self._of(connection, self._storage.versions.find(name))

    def can_send(self, name: str) -> bool:
        """Whether the system `name` was built from examples whose labels are classes or tags."""
        from solvi_engine.systems.spec import spec_of

        body = self._storage.versions.body(self._storage.versions.find(name).id)
        spec = spec_of(body)
        return bool(spec and spec.parts and (body.questions[0].answer.is_listed or spec.settings.answer == "tags"))

    def send(self, name: str, numbers: list[int] | None = None, *, by: str) -> int:
        """Put them into the queue, and return how many. One that was sent before is not sent again.

        An example that came from a review has its decision reopened.

        Args:
            name: The system's name.
            numbers: Only the examples with these numbers; by default, all.
            by: Who does it, for the ledger.
        """
        from solvi_engine.systems.spec import spec_of  # It needs numpy.

        by, live = checked_text(by, "Who does it (by)"), self._storage.versions.active(name)
        body = self._storage.versions.body(live.id)
        spec, asked = spec_of(body), body.questions[0]
        if not (spec and spec.parts and self.can_send(name)):
            raise InputError(f"“{name}” was not built from examples with classes or tags, so none can be sent.")
        with self._ledger.database.write() as connection:
            require_standing(connection, live.id, name)
            found = {each.number: each for each in self._of(connection, live)}
            if unknown := [number for number in numbers or () if number not in found]:
                raise InputError(f"Not among the labels that look wrong in version {live.number}: {listed(unknown)}.")
            chosen = [each for each in found.values() if numbers is None or each.number in numbers]
            chosen, doubts = [each for each in chosen if each.state == "not sent"], []
            firsts = [part.first for part in spec.parts.examples]
            for each in chosen:
                if each.item:
                    reopen(self._ledger, connection, each.item, by, WHY_REOPENED, asked.name)
                else:
                    part = spec.parts.examples[bisect_right(firsts, each.number) - 1]
                    doubts.append(DoubtBody(name, live.id, asked.name, part.record, each.number, by))
            self._ledger.append(connection, doubts)
        return len(chosen)

    def unlearned(self, name: str) -> int:
        """How many labels of its file the next version of the system `name` will have otherwise than the live one."""
        return unlearned(self._storage, self._storage.versions.find(name))

    def _of(self, connection: Connection, live: Version) -> list[DoubtedLabel]:
        from solvi_engine.systems.spec import spec_of

        body = self._storage.versions.body(live.id)
        if not ((spec := spec_of(body)) and spec.parts and self.can_send(live.system)):
            return []
        question, suspects = body.questions[0].name, {each.number: each for each in spec.report.suspects}
        rows = {row.number: row for row in load_examples(self._ledger, spec.parts.examples, suspects.keys())}
        doubts = doubts_about(self._ledger, live.system, question, list(rows.values()))
        renames, found = renames_of(connection, live.system, question), []
        for row in (rows[number] for number in suspects if number in rows):
            label, likelier = (renames.get(str(each), each) for each in (row.label, suspects[row.number].likelier))
            if row.origin:
                item, state, answer, reviewer = _reviewed(connection, row, question)
            elif doubt := doubts.get(row.number):
                item, state, answer, reviewer = doubt.id, "waiting", doubt.answer, doubt.reviewer
            else:
                item, state, answer, reviewer = None, "not sent", None, None
            if answer is not None:
                answer = renames.get(str(answer), answer)
                state = "confirmed" if answer == label or is_no_label(body.questions[0].answer, answer) else "corrected"
            found.append(DoubtedLabel(row.number, label, likelier, state, answer, reviewer, item))
        return found


def unlearned(storage: Storage, version: Version) -> int:
    from solvi_engine.systems.spec import spec_of

    ledger, body = storage.ledger, storage.versions.body(version.id)
    sent = ledger.query(doubted_examples, version.system, body.questions[0].name)
    if not (sent and (spec := spec_of(body)) and spec.parts):
        return 0
    now = Examples(spec.columns, load_examples(ledger, spec.parts.examples))
    after = corrected(ledger, version.system, body.questions, now)
    return sum(old.label != new.label for old, new in zip(now.rows, after.rows, strict=True))


def _reviewed(
    connection: Connection, example: Example, question: str
) -> tuple[str | None, State, Option | None, str | None]:
    """For an example that a reviewer labelled: its decision, its state, and a later answer with its reviewer."""
    if (origin := fetch(connection, example.origin or "")).kind != ReviewBody.kind:
        return None, "fixed", None, None
    decision = origin.read(ReviewBody).decision
    row = queue_row(connection, (seq_of(decision), question))
    if row and row.review and (row.review != origin.id or row.reopen):
        review = fetch(connection, row.review).read(ReviewBody)
        return decision, "waiting", review.answer, review.reviewer
    if row is None or why_closed(connection, seq_of(decision)):
        return decision, "fixed", None, None
    return decision, "not sent" if row.review else "waiting", None, None
