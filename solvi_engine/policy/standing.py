"""How a policy stands at one moment. A rule is in force exactly if the live version's condition table has it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from solvi_engine.core.conditions import Condition
from solvi_engine.errors import InputError, NotFound
from solvi_engine.ledger.versions import Version
from solvi_engine.policy.checks import RuleFrame, checked_rule
from solvi_engine.policy.past import PastCase, past_cases
from solvi_engine.policy.records import PolicyHistory
from solvi_engine.policy.sentences import Sentence, by_key, sentence_key, sentences_of
from solvi_engine.policy.trials import Concern, RuleBench, RuleTrial
from solvi_engine.review.team_records import renames_of
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.registry import StorageWithRegistry
from solvi_engine.systems.spec import Spec, spec_of
from solvi_engine.systems.terms import in_labels_of
from solvi_engine.tasks.profile import Profile

RuleState = Literal["draft", "in force", "rejected", "lost"]


@dataclass(frozen=True)
class PolicyRule:
    """One rule of a policy.

    Args:
        number: It stays the same for good.
        condition: With its sentence.
        sentence: That sentence's number in the edition in force; None if the rule has "lost" it.
        state: A "lost" rule is in force too: a rollback brought it back, although its sentence is gone.
        model: The LLM that drafted it, if one did.
        by: Who wrote it, or started that LLM.
        trial: On the past cases. A rejected rule has none.
    """

    number: int
    condition: Condition
    sentence: int | None
    state: RuleState
    model: str | None
    by: str | None
    trial: RuleTrial | None = None


class SentenceReading(NamedTuple):
    """What LLMs made of a sentence, apart from its rules."""

    sentence: Sentence
    read_by: tuple[str, ...]  # the LLMs that were asked about it
    refused: tuple[str, ...]  # why the last one's drafts failed the checks


@dataclass
class PolicyState:
    storage: StorageWithRegistry
    live: Version
    history: PolicyHistory

    @property
    def table(self) -> tuple[Condition, ...]:
        return self.storage.versions.body(self.live.id).conditions

    @property
    def sentences(self) -> tuple[Sentence, ...]:
        return sentences_of(self.history.text)

    @cached_property
    def spec(self) -> Spec:
        spec = spec_of(self.storage.versions.body(self.live.id))
        assert spec
        return spec

    @cached_property
    def system(self) -> BuiltSystem:
        return self.storage.registry.built(self.live.system, self.live.number)

    @cached_property
    def frame(self) -> RuleFrame:
        body = self.storage.versions.body(self.live.id)
        facts = [*(each.relation for each in body.lookups), *(step.name for step in body.steps if step.role != "rule")]
        switches = frozenset(each.column.name for each in self.spec.profiles if _is_switch(each))
        return RuleFrame(body.questions[0], self.spec.columns, facts, switches)

    @cached_property
    def cases(self) -> list[PastCase]:
        return past_cases(self.storage, self.system, self.history.settlements)

    @cached_property
    def rules(self) -> dict[int, PolicyRule]:
        """A draft rests while the edition in force lacks its sentence."""
        rules = {}
        for number, (body, condition) in enumerate(zip(self.history.rules, self._conditions, strict=True), 1):
            sentence = self.sentence_of(condition.sentence or "")
            state: RuleState = "rejected" if self.history.is_rejected(number) else "draft"
            if condition in self.table:
                state = "in force" if sentence else "lost"
            if sentence or state == "lost":
                rules[number] = PolicyRule(number, condition, sentence and sentence.number, state, body.model, body.by)
        return rules

    def rule(self, number: int) -> PolicyRule:
        if type(number) is not int or number not in self.rules:
            raise NotFound(f"The policy of “{self.live.system}”, as it reads now, has no rule {number}.")
        return self.rules[number]

    def number_of(self, rule: Condition) -> int | None:
        """Of the stored rule that is the same, if there is one."""
        key = sentence_key(rule.sentence or "")
        for number, known in enumerate(self._conditions, 1):
            if (known.then, set(known.when)) == (rule.then, set(rule.when)) and sentence_key(
                known.sentence or ""
            ) == key:
                return number
        return None

    def sentence_of(self, words: str) -> Sentence | None:
        return by_key(self.history.text).get(sentence_key(words))

    def readings(self) -> list[SentenceReading]:
        found = {each: SentenceReading(each, (), ()) for each in self.sentences}
        for read in self.history.draftings:
            if sentence := self.sentence_of(read.sentence):
                models = tuple(sorted({*found[sentence].read_by, read.model}))
                found[sentence] = SentenceReading(sentence, models, read.refused)
        return list(found.values())

    def uncovered(self) -> list[SentenceReading]:
        covered = {rule.sentence for rule in self.rules.values() if rule.state != "rejected"}
        return [each for each in self.readings() if each.sentence.number not in covered]

    def tried(self, disputed: int) -> list[PolicyRule]:
        rules = sorted(self.rules.values(), key=lambda rule: (rule.sentence or 0, rule.number))
        return [rule if rule.state == "rejected" else replace(rule, trial=self.trial(rule, disputed)) for rule in rules]

    def trial(self, rule: PolicyRule, disputed: int) -> RuleTrial:
        if fault := self._faults.get(rule.number):
            return RuleTrial(concerns=(Concern("invalid", fault),))
        return self._bench.trial(rule.condition, disputed)

    def newly_overruled(self, table: Sequence[Condition]) -> int:
        """How many more settled cases this table answers against their settlement than the live one does."""
        if not self.history.settlements:
            return 0
        return max(self._bench.overruled(table) - self._bench.overruled(self.table), 0)

    @cached_property
    def _conditions(self) -> tuple[Condition, ...]:
        """Of all rules ever, under the live version's names of the question and its labels."""
        question = self.storage.versions.body(self.live.id).questions[0]
        renames = self.storage.ledger.query(renames_of, self.live.system, question.name)
        return in_labels_of(question, (body.condition for body in self.history.rules), renames)

    @cached_property
    def _faults(self) -> dict[int, str]:
        """Why drafts no longer pass the checks, as after a build from a file with other columns."""
        faults = {}
        for rule in (rule for rule in self.rules.values() if rule.state == "draft"):
            try:
                checked_rule(self.frame, rule.condition.sentence or "", rule.condition.when, rule.condition.then)
            except InputError as error:
                faults[rule.number] = str(error)
        return faults

    @cached_property
    def _bench(self) -> RuleBench:
        titles = {row: f"condition {number}" for number, row in enumerate(self.table, 1)}
        standing = (
            rule for rule in self.rules.values() if rule.state != "rejected" and rule.number not in self._faults
        )
        titles |= {rule.condition: f"rule {rule.number}" for rule in standing}
        return RuleBench(self.frame, self.cases, self.table, titles)


def _is_switch(profile: Profile) -> bool:
    if profile.column.kind == "number":
        return (profile.low, profile.high) == (0, 1) and len(profile.edges) < 3
    return set(profile.known) == {"0", "1"}
