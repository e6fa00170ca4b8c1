"""A change that a policy makes to the condition table, with what it would have done to the stored decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from solvi_engine.core.conditions import Condition
from solvi_engine.core.questions import Option
from solvi_engine.core.wording import counted
from solvi_engine.errors import InputError
from solvi_engine.policy.past import standing_decisions
from solvi_engine.policy.trials import Concern
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.revising import PreparedChange
from solvi_engine.systems.system import Storage
from solvi_engine.systems.terms import Difference
from solvi_engine.training.report import Report


class ChangedDecision(NamedTuple):
    """A stored decision that would come out otherwise. An answer of None is a hand-over to a person."""

    id: str
    before: Option | None
    after: Option | None


@dataclass(frozen=True)
class PolicyChange(PreparedChange):
    """What accepting a rule, removing one or a new edition would do. Nothing is stored until `apply`."""

    lost: tuple[Condition, ...] = ()  # the rules that leave the table
    gained: tuple[Condition, ...] = ()  # the one that joins it
    concerns: tuple[Concern, ...] = ()
    new_sentences: tuple[str, ...] = ()  # of an edition that replaces another
    gone_sentences: tuple[str, ...] = ()
    dropped_drafts: tuple[Condition, ...] = ()  # They come back if a later edition has their sentence.
    compared: int = 0  # stored decisions
    changed: tuple[ChangedDecision, ...] = ()  # newest first. They stay as they are.

    def require_consent(self, given: bool, how: str) -> None:
        """Raise if there are concerns, unless consent was `given`. `how` says how to give it."""
        if self.concerns and not given:
            concerns = " ".join(concern.words for concern in self.concerns)
            raise InputError(f"The rule was not accepted. {concerns} To accept it all the same, pass {how}.")


def changed_decisions(storage: Storage, live: BuiltSystem, new: BuiltSystem) -> tuple[int, tuple[ChangedDecision, ...]]:
    """Only where another row of the table decides. That the threshold moves too is not put down to the policy."""
    question, stored = live.questions[0], standing_decisions(storage, live)[::-1]
    cases = [decision.trace.input for decision in stored]
    olds, news = ([trace.answers.get(question.name) for trace in each.plan.run_all(cases)] for each in (live, new))
    touched = [
        decision
        for decision, old, now in zip(stored, olds, news, strict=True)
        if (old and (old.by, old.answer)) != (now and (now.by, now.answer))
    ]
    found = []
    for decision, trace in zip(touched, new.try_on([each.trace for each in touched]) if touched else (), strict=True):
        before, after = decision.verdicts[question.name].answer, trace.answers[question.name].answer
        if before != after and (None in (before, after) or not question.answer.concurs(before, after)):
            found.append(ChangedDecision(decision.id, before, after))
    return len(stored), tuple(found)


def outside_the_promise(before: Report, after: Report) -> Sequence[Difference]:
    old, new = (
        [f"{counted(each.forced, 'measured example')}, {each.forced_wrong:,} against their label"] * bool(each.forced)
        for each in (before, after)
    )
    return [Difference("forced", "Forced, and so outside the promise", old, new)] * (old != new)
