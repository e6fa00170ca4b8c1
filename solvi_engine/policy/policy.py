"""A system's written policy, and the way of each rule from its sentence into the condition table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from solvi_engine.core.conditions import Clause, Condition
from solvi_engine.core.questions import Option
from solvi_engine.core.wording import checked_text, counted, shown
from solvi_engine.errors import BackendError, Conflict, InputError, NotFound
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body
from solvi_engine.ledger.versions import Version, require_standing
from solvi_engine.policy.changes import PolicyChange, changed_decisions, outside_the_promise
from solvi_engine.policy.checks import MOST_IN_SENTENCE, checked_rule, whole_sentence
from solvi_engine.policy.drafting import LLMDrafter
from solvi_engine.policy.editions import PolicyText, read_policy
from solvi_engine.policy.past import PastCase
from solvi_engine.policy.records import (
    DraftingBody,
    EditionBody,
    PolicyLog,
    RuleBody,
    Ruling,
    RulingBody,
    SettlementBody,
)
from solvi_engine.policy.sentences import Sentence, by_key, sentence_key
from solvi_engine.policy.standing import PolicyRule, PolicyState, SentenceReading
from solvi_engine.policy.trials import Concern
from solvi_engine.progress import Progress, no_progress
from solvi_engine.slow.backend import Outage
from solvi_engine.slow.configured import backend_named, missing_step
from solvi_engine.slow.llm import LLM
from solvi_engine.systems.registry import StorageWithRegistry
from solvi_engine.systems.revising import prepare
from solvi_engine.systems.terms import Difference

_ATTEMPTS = 8  # at accepting a rule while colleagues accept others
_FAILURES = 3  # calls in a row, after which drafting gives up


class Edition(NamedTuple):
    number: int
    time: str
    by: str | None
    source: str | None  # the file's name
    text: str


class Drafted(NamedTuple):
    """What one run of an LLM over the policy gave."""

    sentences: int = 0  # that it was asked about
    rules: int = 0  # new ones that passed the checks
    refused: int = 0


class WrittenPolicy:
    """The written policy of a built system. Get it from `Workspace.policy`.

    Args:
        storage: The workspace.
        name: The system's name.
    """

    def __init__(self, storage: StorageWithRegistry, name: str) -> None:
        self._storage, self._ledger, self.name = storage, storage.ledger, name
        body = storage.versions.body(storage.versions.find(name).id)
        if not body.built:
            raise InputError(f"“{name}” answers by rules, so it is changed in its code and takes no written policy.")
        if len(body.questions) > 1:
            raise InputError(f"“{name}” answers several questions. A policy is for a system with one.")
        self._first = storage.versions.find(name, 1).id
        self._log = PolicyLog(self._first)

    def editions(self) -> list[Edition]:
        """Oldest first. The last one is in force."""
        entries = enumerate(self._state().history.editions, 1)
        return [Edition(number, each.time, each.body.by, each.body.source, each.body.text) for number, each in entries]

    def sentences(self) -> list[Sentence]:
        """Those of the edition in force."""
        return list(self._state().sentences)

    def columns(self) -> list[str]:
        """The columns, lookups and steps that a rule may test."""
        return self._state().frame.names

    def rules(self, disputed: int = 3) -> list[PolicyRule]:
        """The rules in the order of their sentences, each with its trial on the examples and the stored decisions.

        Args:
            disputed: The most cases that a trial lists for settling.
        """
        return self._state().tried(disputed)

    def not_covered(self) -> list[SentenceReading]:
        """The sentences that have neither a draft nor a rule in force."""
        return self._state().uncovered()

    def refusals(self) -> list[SentenceReading]:
        """The sentences for which an LLM gave drafts that failed the checks, with the reasons."""
        return [each for each in self._state().readings() if each.refused]

    def settled(self) -> list[PastCase]:
        """The past cases that people have settled."""
        state = self._state()
        return [case for case in state.cases if case.settled_by] if state.history.settlements else []

    def prepare_edition(
        self, text: PolicyText, *, source: str | None = None, progress: Progress = no_progress
    ) -> PolicyChange:
        """Work out what a first or a new edition does. Rules whose sentence it lacks are `lost` once it is applied.

        Args:
            text: The text itself, or a text, Markdown, PDF or Word file as a `Path` or as bytes.
            source: The file's name.
            progress: Called with what is happening and the share that is done.
        """
        state, (text, source) = self._state(), read_policy(text, source)
        old, new = by_key(state.history.text), by_key(text)
        count = len(state.history.editions)

        def record(connection: Connection, by: str | None, moved: bool) -> None:
            if (now := self._log.read(connection)).text != text:
                if len(now.editions) != count:
                    raise Conflict("Someone added another edition since you looked, so nothing was saved.")
                self._append(connection, EditionBody(self.name, self._first, text, source, by))

        kept = [row for row in state.table if not row.sentence or sentence_key(row.sentence) in new]
        change = self._prepare(state, kept, record, progress)
        before = [f"edition {count}, with {counted(len(old), 'sentence')}"] * bool(count)
        after = f"edition {count + 1}, with {counted(len(new), 'sentence')}"
        edition = [Difference("edition", "Policy", before, [after])] * (text != state.history.text)
        drafts = (rule.condition for rule in state.rules.values() if rule.state == "draft")
        return replace(
            change,
            differences=edition + change.differences,
            new_sentences=tuple(new[key].text for key in new if count and key not in old),
            gone_sentences=tuple(old[key].text for key in old if key not in new),
            dropped_drafts=tuple(each for each in drafts if sentence_key(each.sentence or "") not in new),
        )

    def draft(
        self,
        llm: LLM | None = None,
        *,
        again: bool = False,
        limit: int | None = None,
        by: str | None = None,
        progress: Progress = no_progress,
    ) -> Drafted:
        """Ask an LLM for the rules of each sentence that is not covered. Each sentence's drafts are stored at once.

        Args:
            llm: The model. By default, the one that the DECISION_* variables name.
            again: Also ask about the sentences that this model has read before.
            limit: Ask about at most so many.
            by: Who does it, for the ledger.
            progress: Called with what is happening and the share that is done.
        """
        if llm is None and (step := missing_step("openai")):
            raise InputError(f"No LLM is set up. {step}")
        if not isinstance(model := llm or backend_named("openai"), LLM):
            raise InputError(f"Rules are drafted by an LLM; got {shown(llm)}.")
        state, total, failures, in_a_row = self._with_text(), Drafted(), list[BackendError](), 0
        drafter = LLMDrafter(model.charged_to(self._ledger), state.frame, state.spec.profiles)
        due = [each.sentence for each in state.uncovered() if again or model.model not in each.read_by][:limit]
        for done, sentence in enumerate(due):
            progress(f"Reading sentence {done + 1:,} of {len(due):,}", done / len(due))
            try:
                too_long = len(sentence.text) > MOST_IN_SENTENCE
                rules, refused = (
                    ([], ["It is too long to be quoted."]) if too_long else drafter(state.sentences, sentence)
                )
            except BackendError as error:
                failures.append(error)
                if isinstance(error, Outage) or (in_a_row := in_a_row + 1) >= _FAILURES:
                    break
                continue
            with self._ledger.database.write() as connection:
                if (now := self._state(connection)).sentence_of(sentence.text) is None:
                    raise Conflict("The policy was changed meanwhile. The drafts so far are saved; start again.")
                new = [rule for rule in dict.fromkeys(rules) if now.number_of(rule) is None]
                self._append(connection, *(RuleBody(self.name, self._first, rule, model.model, by) for rule in new))
                read = DraftingBody(self.name, self._first, sentence.text, model.model, tuple(refused), by)
                self._append(connection, read)
            total, in_a_row = Drafted(total.sentences + 1, total.rules + len(new), total.refused + len(refused)), 0
        if failures:
            raise BackendError(
                f"The model read {total.sentences:,} of {counted(len(due), 'sentence')}, and those drafts are saved. "
                f"Start again for the others. {failures[-1]}"
            )
        progress("Done", 1.0)
        return total

    def write(
        self,
        sentence: int | str,
        when: Iterable[Clause | Mapping[str, Any]],
        then: Option | None = None,
        *,
        by: str | None = None,
    ) -> int:
        """Draft a rule yourself, and return its number. Writing a rule again gives the same one, no longer rejected.

        Args:
            sentence: Its number, or all of its words.
            when: The clauses, as in a condition table. Their numbers must be in the sentence.
            then: The answer that it forces, or None to send its cases to a person.
            by: Who does it, for the ledger.
        """
        when = list(when) if isinstance(when, Iterable) and not isinstance(when, str | Mapping) else when
        with self._ledger.database.write() as connection:
            state = self._with_text(connection)
            rule = checked_rule(state.frame, whole_sentence(state.sentences, sentence).text, when, then)
            if (number := state.number_of(rule)) is None:
                self._append(connection, RuleBody(self.name, self._first, rule, None, by))
            elif state.history.is_rejected(number):
                self._rule_on(connection, number, "restored", by)
        return number or len(state.history.rules) + 1

    def settle(self, case: str, answer: Option, *, by: str, overrule: bool = False) -> None:
        """Say what the right answer to a past case is. Trials then count that, and no rule is accepted against it.

        Args:
            case: The `id` of a past case, as a trial's `disputed` lists them.
            answer: One of the question's answers.
            by: Who settles it, for the ledger.
            overrule: Replace a settlement with another answer. Otherwise that is a Conflict.
        """
        by, state = checked_text(by, "Who settles it (by)"), self._state()
        answer = state.frame.question.answer.require(answer)
        if (found := next((each for each in state.cases if each.id == case), None)) is None:
            raise NotFound(f"{shown(case)} is not among the past cases of “{self.name}”.")
        record, _, number = case.partition("/")
        settlement = SettlementBody(self.name, self._first, record, int(number) if number else None, answer, by)
        with self._ledger.database.write() as connection:
            earlier = (found.answer, found.settled_by)
            for each in self._log.read(connection).settlements[len(state.history.settlements) :]:
                if (each.record, each.number) == (settlement.record, settlement.number):
                    earlier = each.answer, each.by
            if earlier[1] and earlier[0] != answer and not overrule:
                raise Conflict(f"{earlier[1]} has settled this case as {shown(earlier[0])}, so nothing was saved.")
            if not earlier[1] or earlier[0] != answer:
                self._append(connection, settlement)

    def reject(self, rule: int, *, by: str | None = None, undo: bool = False) -> None:
        """Put a draft aside.

        Args:
            rule: Its number.
            by: Who does it, for the ledger.
            undo: Make it a draft again.
        """
        with self._ledger.database.write() as connection:
            if (state := self._state(connection).rule(rule).state) in ("in force", "lost"):
                raise Conflict(f"Rule {rule} is in force. Remove it first.")
            if (state == "rejected") == undo:
                self._rule_on(connection, rule, "restored" if undo else "rejected", by)

    def prepare_acceptance(self, rule: int, *, progress: Progress = no_progress) -> PolicyChange:
        """Work out what a draft does once it is in force. Whoever applies that accepts it despite its `concerns`.

        Args:
            rule: Its number.
            progress: Called with what is happening and the share that is done.
        """
        state = self._state()
        if (found := state.rule(rule)).state == "rejected":
            raise Conflict(f"Rule {rule} was rejected. Make it a draft again first.")
        table, trial = list(state.table), state.trial(found, 0) if found.state == "draft" else None
        if trial and trial.blocked:
            raise InputError(f"Rule {rule} cannot be accepted. {trial.concerns[0].words}")
        if trial:
            table.insert(trial.place - 1, found.condition)

        def record(connection: Connection, by: str | None, moved: bool) -> None:
            seen, now = state.history, self._log.read(connection)
            if not moved:
                return
            for deed, is_done in (
                (f"rejected rule {rule}", now.is_rejected(rule)),
                ("added another edition", now.text != seen.text),
                ("settled a case", now.settlements != seen.settlements),
            ):
                if is_done:
                    raise Conflict(f"Someone {deed} since you looked, so nothing was saved.")
            self._rule_on(connection, rule, "accepted", by, tuple(each.kind for each in concerns))

        change, concerns = self._prepare(state, table, record, progress), trial.concerns if trial else ()
        if state.spec.report.promised and not change.promised:
            concerns += (
                Concern("promise", "With it, the examples no longer support the promise for the other cases."),
            )

        return replace(change, concerns=concerns)

    def prepare_removal(self, rule: int, *, progress: Progress = no_progress) -> PolicyChange:
        """Work out what taking a rule out of the condition table does. It is then a draft again.

        Args:
            rule: Its number.
            progress: Called with what is happening and the share that is done.
        """
        state = self._state()

        def record(connection: Connection, by: str | None, moved: bool) -> None:
            if moved:
                self._rule_on(connection, rule, "removed", by)

        condition = state.rule(rule).condition
        return self._prepare(state, [row for row in state.table if row != condition], record, progress)

    def accept(
        self, rule: int, *, by: str | None = None, despite_concerns: bool = False, progress: Progress = no_progress
    ) -> Version:
        """Put a draft in force, beside any that colleagues accept meanwhile. Returns the live version.

        Args:
            rule: Its number.
            by: Who does it, for the ledger.
            despite_concerns: Accept it although its trial has concerns. Otherwise they are an InputError.
            progress: Called with what is happening and the share that is done.
        """

        def attempt() -> Version:
            change = self.prepare_acceptance(rule, progress=progress)
            change.require_consent(despite_concerns, "despite_concerns")
            return change.apply(by=by, why=f"rule {rule} accepted")

        for _ in range(_ATTEMPTS):
            with suppress(Conflict):
                return attempt()
        return attempt()

    def _state(self, connection: Connection | None = None) -> PolicyState:
        if connection is None:
            return self._ledger.query(self._state)
        live = self._storage.versions.find(self._storage.versions.name_of(self._first))
        return PolicyState(self._storage, live, self._log.read(connection))

    def _with_text(self, connection: Connection | None = None) -> PolicyState:
        self._storage.versions.active(self.name)
        if not (state := self._state(connection)).sentences:
            raise InputError(f"“{self.name}” has no policy yet. Add its text first.")
        return state

    def _prepare(
        self,
        state: PolicyState,
        table: Sequence[Condition],
        record: Callable[[Connection, str | None, bool], None],
        progress: Progress,
    ) -> PolicyChange:
        found = prepare(self._storage, self.name, progress, state.live.number, accepted=table, conditions=table)
        if found.live.id != state.live.id:
            raise Conflict(f"“{self.name}” changed just now, so nothing was saved. Try again.")
        lost = tuple(row for row in state.table if row not in table)
        gained = tuple(row for row in table if row not in state.table)
        change = replace(PolicyChange(**vars(found)), record=record, lost=lost, gained=gained)
        if lost and (overruled := state.newly_overruled(table)):
            words = f"The rules that stay would answer {counted(overruled, 'settled case')} against the settlement."
            change = replace(change, concerns=(Concern("overruled", words),))
        if not found.system:
            return change
        progress("Deciding the stored cases again", 0.97)
        compared, changed = changed_decisions(self._storage, state.system, found.system)
        differences = [*found.differences, *outside_the_promise(state.spec.report, found.system.report)]
        return replace(change, differences=differences, compared=compared, changed=changed)

    def _rule_on(
        self, connection: Connection, rule: int, ruling: Ruling, by: str | None, concerns: tuple[str, ...] = ()
    ) -> None:
        self._append(connection, RulingBody(self.name, self._first, rule, ruling, concerns, by))

    def _append(self, connection: Connection, *bodies: Body) -> None:
        require_standing(connection, self._first, self.name)
        self._ledger.append(connection, bodies)
