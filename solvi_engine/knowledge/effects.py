"""What a retraction takes back and what that changes, in words and as a table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from solvi_engine.core.decision import Case, Verdict
from solvi_engine.core.questions import Option
from solvi_engine.core.wording import counted, listed
from solvi_engine.knowledge.items import Fact

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = (
    "decision_id",
    "system",
    "question",
    "effect",
    "before",
    "before_by",
    "after",
    "after_by",
    "step",
    "why",
    "reviewer",
    "waiting",
)
_NESTED = (dict, list, tuple, set, frozenset, bytes)
_CHANGES, _NOT_RERUN, _SAME = "answer changes", "cannot be run again", "only the justification changes"


@dataclass(frozen=True)
class Answered:
    """A person's answer that was given with a value on screen which has changed since."""

    review: str
    reviewer: str
    answer: Option


@dataclass(frozen=True)
class Affected:
    """A stored decision that rested on what changes."""

    decision_id: str
    system: str
    input: Case
    before: dict[str, Verdict]  # what the system said
    after: dict[str, Verdict] | None  # None: it cannot be run again
    step: str | None  # the first that differs
    why: str
    changed_questions: list[str]
    answered: dict[str, Answered]  # by question; these go back to the queue
    waiting: bool  # it had yet to be answered by a person


class StepChoice(Protocol):
    """What an agent chose at one step."""

    @property
    def action(self) -> str: ...
    @property
    def by(self) -> str: ...
    @property
    def why(self) -> str: ...


@dataclass(frozen=True)
class AffectedStep:
    """A stored step of an agent that rested on what changes."""

    step_id: str
    agent: str
    place: str
    before: StepChoice
    after: StepChoice | None  # None: nothing would have been left to try

    @property
    def action_changes(self) -> bool:
        return self.after is None or self.after.action != self.before.action


@dataclass
class Retraction:
    id: str | None = None  # None in a preview
    taken_back: list[Fact] = field(default_factory=list)
    count: int = 0  # of the items taken back, derived ones included
    restored: list[Fact] = field(default_factory=list)  # items that stand again, or for the first time
    answer_changes: list[Affected] = field(default_factory=list)
    justification_only: list[Affected] = field(default_factory=list)
    not_rerun: list[Affected] = field(default_factory=list)
    steps: list[AffectedStep] = field(default_factory=list)  # of agents; they are done, so none joins the queue
    steps_not_rerun: int = 0
    labels: int = 0  # reviews and outcomes that are taken back
    learned: list[str] = field(default_factory=list)  # the versions that learned from those, or from `answered`
    restored_answers: int = 0  # that an earlier change had sent back, and that now stand as they did before it
    upheld: int = 0  # facts of a retracted import that stay, because the imports `upheld_by` give them too
    upheld_by: list[str] = field(default_factory=list)
    still_holding: list[Fact] = field(default_factory=list)  # for each value that stays, another item that says it
    label_ids: list[str] = field(default_factory=list)  # of the `labels`

    @property
    def answered(self) -> list[Affected]:
        """Those of `answer_changes` that a person had answered."""
        return [one for one in self.answer_changes if one.answered]

    @property
    def sent_back(self) -> list[Affected]:
        """The decisions that go to the queue, or stay there."""
        return [*self.answer_changes, *self.not_rerun]

    def add(self, one: Affected) -> None:
        """Put a decision in its list."""
        changes = self.answer_changes if one.after or one.answered else self.not_rerun
        (changes if one.changed_questions else self.justification_only).append(one)

    def lines(self) -> list[str]:
        """The stored decisions come last."""
        lines = []
        if self.count:
            lines.append(f"{counted(self.count, 'item')} taken back, derived ones included.")
        if self.upheld:
            lines.append(
                f"{counted(self.upheld, 'of its facts stays', 'of its facts stay')}, because other imports say "
                f"the same: {listed(self.upheld_by, 20)}. Retract those too, or the facts themselves."
            )
        if self.still_holding:
            values = counted(len(self.still_holding), "value still holds", "values still hold")
            others = listed([f"{fact} ({fact.by}, {fact.id})" for fact in self.still_holding], 5)
            lines.append(f"{values}, because other items say the same: {others}. Retract those too, or correct them.")
        if self.restored:
            lines.append(f"{counted(len(self.restored), 'item now stands', 'items now stand')} instead, or again.")
        if self.labels:
            labels = counted(self.labels, "review or outcome", "reviews and outcomes")
            lines.append(f"{labels} taken back; those cases wait again.")
        lines += self.about_answers()
        if self.steps or self.steps_not_rerun:
            other = sum(step.action_changes for step in self.steps)
            lines.append(_summary("Agents' steps: the action", other, len(self.steps) - other, self.steps_not_rerun))
        counts = map(len, (self.answer_changes, self.justification_only, self.not_rerun))
        return [*lines, _summary("Stored decisions: the answer", *counts)]

    def about_answers(self) -> list[str]:
        """The `lines` on people's answers."""
        lines = []
        if answered := sum(len(one.answered) for one in self.answer_changes):
            answers = counted(answered, "answer that a person gave", "answers that people gave")
            lines.append(f"Sent back, because a changed fact was on screen: {answers}.")
        if self.restored_answers:
            lines.append(f"Back as before an earlier change: {counted(self.restored_answers, 'case')}.")
        if self.learned:
            lines.append(f"Learned from them, so relearn: {listed(self.learned, 20)}.")
        return lines

    def table(self) -> "pd.DataFrame":
        """The diff: a row for each decision and question, with the inputs; then one for each step of an agent."""
        import pandas as pd

        return pd.DataFrame(rows := list(self._rows()), columns=None if rows else _COLUMNS, dtype=object)

    def _rows(self) -> Iterator[dict[str, Any]]:
        lists = {_CHANGES: self.answer_changes, _NOT_RERUN: self.not_rerun, _SAME: self.justification_only}
        for effect, affected in lists.items():
            for one in affected:
                for question, old in one.before.items():
                    new = (one.after[question].answer, one.after[question].by) if one.after else (None, None)
                    person = one.answered.get(question)
                    before = (person.answer, "human") if person else (old.answer, old.by)
                    said = (effect, *before, *new, one.step, one.why, person and person.reviewer, one.waiting)
                    yield _row(one.decision_id, one.system, question, *said) | _inputs(one.input)
        for step in self.steps:
            then, now, effect = step.before, step.after, _CHANGES if step.action_changes else _SAME
            choices = (then.action, then.by, *((now.action, now.by) if now else (None, None)))
            why = f"Then: {then.why} Now: {now.why if now else 'Nothing is left to try.'}"
            yield _row(step.step_id, step.agent, f"action at {step.place}", effect, *choices, None, why, None, False)


def _row(*cells: Any) -> dict[str, Any]:
    return dict(zip(_COLUMNS, cells, strict=True))


def _inputs(case: Case) -> dict[str, Any]:
    return {
        f"{name} (input)" if name in _COLUMNS else name: str(value) if isinstance(value, _NESTED) else value
        for name, value in case.items()
    }


def _summary(what: str, changes: int, same: int, unknown: int) -> str:
    return f"{what} changes in {changes:,}, only the justification in {same:,}, and {unknown:,} cannot be run again."
