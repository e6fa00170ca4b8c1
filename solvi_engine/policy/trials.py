"""Tries rules on past cases, in the place that each would take in the condition table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import and_, or_
from typing import Literal, NamedTuple

import numpy as np

from solvi_engine.core.conditions import Clause, Condition
from solvi_engine.core.questions import Option
from solvi_engine.core.wording import counted, listed, shown
from solvi_engine.policy.checks import RuleFrame, misplaced_limits, values_of
from solvi_engine.policy.logic import covers, is_impossible
from solvi_engine.policy.past import PastCase

Cases = int  # a set of past cases: bit n stands for case n
ConcernKind = Literal[
    "invalid",
    "never",
    "overruled",
    "contradicted",
    "disagrees",
    "untested",
    "shadowed",
    "value",
    "limit",
    "most",
    "blanks",
    "promise",
]
BLOCKING: tuple[ConcernKind, ...] = ("invalid", "never", "overruled")  # A rule with one of these cannot be accepted.
_FEW_BLANKS = 0.05  # of the past cases: up to this share may go to a person for a blank without a word of warning


class Concern(NamedTuple):
    kind: ConcernKind
    words: str


class Overlap(NamedTuple):
    """Another rule, or a condition without a sentence, that matches some of the same past cases."""

    title: str  # such as "rule 3" or "condition 1"
    cases: int
    disagrees: bool  # the two force different answers


class DisputedCase(NamedTuple):
    case: PastCase
    rivals: dict[str, Option]  # the answers of the other rules that match it, by their titles


@dataclass(frozen=True)
class RuleTrial:
    """How a rule does on the past cases.

    Args:
        place: The row of the condition table that it has, or would get; from 1.
        cases: All past cases.
        matches: Those for which its tests hold.
        decides: Those of them that no earlier row takes.
        agrees: Of those, the ones to which people gave the answer that it forces.
        contradicts: The ones to which people gave another.
        changes: The ones that the system answered alone, and otherwise.
        blanks: The cases that it sends to a person, because a tested value is blank or unreadable.
        overlaps: With other rules, those that disagree first.
        concerns: What a person should know before accepting it.
        disputed: A few of the cases on which it disagrees with a past answer or another rule, to be settled.
    """

    place: int = 0
    cases: int = 0
    matches: int = 0
    decides: int = 0
    agrees: int = 0
    contradicts: int = 0
    changes: int = 0
    blanks: int = 0
    overlaps: tuple[Overlap, ...] = ()
    concerns: tuple[Concern, ...] = ()
    disputed: tuple[DisputedCase, ...] = ()

    @property
    def blocked(self) -> bool:
        """Whether it has a concern despite which it cannot be accepted."""
        return any(concern.kind in BLOCKING for concern in self.concerns)


class RuleBench:
    """`table` is the live one. `titles` names its rows, and the drafts."""

    def __init__(
        self, frame: RuleFrame, cases: Sequence[PastCase], table: Sequence[Condition], titles: Mapping[Condition, str]
    ) -> None:
        self._frame, self._cases, self._table, self._titles = frame, cases, table, titles
        self._all = (1 << len(cases)) - 1
        self._by_people = _cases([case.source != "system" for case in cases])
        self._settled = _cases([case.source == "settlement" for case in cases])
        self._clause, self._row = cache(self._run_clause), cache(self._run_row)
        self._distinct, self._other_than = cache(self._distinct_values), cache(self._answered_otherwise)

    def trial(self, rule: Condition, most_disputed: int) -> RuleTrial:
        others = [row for row in self._table if row != rule]
        place = self._table.index(rule) if rule in self._table else self._best_place(rule)
        (matches, blanks), free = self._row(rule), self._all & ~self._taken(others[:place])
        decides, wrong = matches & free, self._other_than(rule.then)
        rivals = {row: both for row in self._titles if row != rule and (both := matches & self._row(row)[0])}
        opposed = {row: both for row, both in rivals.items() if self._disagree(rule, row)}
        unsettled = reduce(or_, opposed.values(), 0) & ~self._settled
        contradicted = decides & wrong & self._by_people
        chosen = [*_first(unsettled & contradicted, most_disputed), *_first(unsettled, most_disputed)]
        chosen += _first(contradicted & ~self._settled, most_disputed)
        chosen += _first(decides & wrong & ~self._by_people, most_disputed)
        overlaps = (Overlap(self._titles[row], both.bit_count(), row in opposed) for row, both in rivals.items())
        counts = (
            matches,
            decides,
            decides & self._by_people & ~wrong if rule.then is not None else 0,
            contradicted,
            decides & wrong & ~self._by_people,
            blanks & free,
        )
        trial = RuleTrial(place + 1, len(self._cases), *(each.bit_count() for each in counts))  # type: ignore[arg-type]
        contested = [self._titles[row] for row, both in opposed.items() if both & unsettled]
        concerns = (
            *self._impossibility(rule, others[:place]),
            *_of_evidence(rule, trial, (contradicted & self._settled).bit_count(), unsettled.bit_count(), contested),
            *self._of_wording(rule),
        )
        disputed = (
            DisputedCase(
                self._cases[at],
                {
                    self._titles[row]: row.then
                    for row, both in opposed.items()
                    if both >> at & 1 and row.then is not None
                },
            )
            for at in list(dict.fromkeys(chosen))[:most_disputed]
        )
        return replace(
            trial,
            overlaps=tuple(sorted(overlaps, key=lambda each: (not each.disagrees, -each.cases))),
            concerns=concerns[:1] if concerns and concerns[0].kind == "never" else concerns,
            disputed=tuple(disputed),
        )

    def _best_place(self, rule: Condition) -> int:
        """Where the table gets the fewest settled cases wrong. A tie puts it last, or first if it asks for a person."""
        places = range(len(self._table) + 1)
        if rule.then is None:
            return 0
        if not self._row(rule)[0] & self._settled:
            return places[-1]
        return min(reversed(places), key=lambda at: self.overruled([*self._table[:at], rule, *self._table[at:]]))

    def overruled(self, table: Sequence[Condition]) -> int:
        """The number of settled cases that this table answers against their settlement."""
        left, count = self._settled, 0
        for row in table:
            count += (left & self._row(row)[0] & self._other_than(row.then)).bit_count()
            left &= ~self._taken([row])
        return count

    def _taken(self, rows: Sequence[Condition]) -> Cases:
        return reduce(or_, (part for row in rows for part in self._row(row)), 0)

    def _disagree(self, rule: Condition, other: Condition) -> bool:
        return None not in (rule.then, other.then) and not self._frame.question.answer.concurs(rule.then, other.then)

    def _impossibility(self, rule: Condition, earlier: Sequence[Condition]) -> Iterator[Concern]:
        if is_impossible(self._frame, rule):
            yield Concern("never", "It can never fire: its tests exclude each other.")
        suspects = (row for row in earlier if not self._row(rule)[0] & ~self._row(row)[0])
        if wider := next((row for row in suspects if covers(self._frame, row, rule)), None):
            words = f"It can never fire: {self._titles[wider]} comes first, and takes all its cases."
            if self._disagree(rule, wider) and self._row(rule)[0] and rule not in self._table:
                words += f" If it is an exception, settle one of its cases as {shown(rule.then)}, and it goes first."
            yield Concern("never", words)

    def _of_wording(self, rule: Condition) -> Iterator[Concern]:
        for clause in rule.when:
            if clause.op in ("eq", "neq", "in", "not_in") and self._frame.column(clause.column).kind == "category":
                tests = (Clause(clause.column, "eq", value) for value in values_of(clause))
                if unseen := [shown(test.value) for test in tests if not self._clause(test)[0]]:
                    yield Concern("value", f"No past case has {listed(unseen)} as its {clause.column}.")
        for clause in misplaced_limits(self._frame, rule):
            yield Concern("limit", f"“{clause}” and the sentence disagree about exactly {clause.value}.")

    def _run_row(self, row: Condition) -> tuple[Cases, Cases]:
        """The cases that it matches, and those for which that cannot be told."""
        results = list(map(self._clause, row.when))
        matches = reduce(and_, (holds for holds, _ in results))
        return matches, reduce(and_, (holds | unknown for holds, unknown in results)) & ~matches

    def _run_clause(self, clause: Clause) -> tuple[Cases, Cases]:
        table, (cases, places) = self._frame.table(Condition((clause,))), self._distinct(clause.column)
        matches = [table.first_match(case.values) for case in cases]
        results = np.array([0 if match is None else 2 if match.doubt else 1 for match in matches], np.int8)[places]
        return _cases(results == 1), _cases(results == 2)

    def _distinct_values(self, column: str) -> tuple[list[PastCase], np.ndarray]:
        """One case for each value of the column, and for every case the place of its value."""
        seen: dict[str, tuple[int, PastCase]] = {}
        places = [seen.setdefault(repr(case.values.get(column, ...)), (len(seen), case))[0] for case in self._cases]
        return [case for _, case in seen.values()], np.array(places, np.intp)

    def _answered_otherwise(self, forced: Option | None) -> Cases:
        agrees = cache(self._frame.question.answer.agrees)
        return _cases([None not in (forced, case.answer) and not agrees(forced, case.answer) for case in self._cases])


def _of_evidence(
    rule: Condition, trial: RuleTrial, overruled: int, unsettled: int, contested: Sequence[str]
) -> Iterator[Concern]:
    tested = trial.agrees + trial.contradicts
    if overruled:
        yield Concern(
            "overruled",
            f"It would answer {counted(overruled, 'settled case')} against the settlement. Write a narrower rule, or "
            "accept the rule that should come before it.",
        )
    if trial.contradicts:
        yield Concern(
            "contradicted",
            f"It contradicts {trial.contradicts:,} of the {counted(tested, 'answer')} that people gave to its cases "
            f"({trial.contradicts / tested:.0%}).",
        )
    if unsettled:
        yield Concern(
            "disagrees", f"It disagrees with {listed(contested, 4)} on {counted(unsettled, 'unsettled case')}."
        )
    if trial.matches and not trial.decides:
        yield Concern("shadowed", "Earlier rows of the table take every past case that it matches, so none tests it.")
    elif not (trial.decides if rule.then is None else tested):
        yield Concern("untested", "No past case tests it.")
    if rule.then is None and 2 * trial.decides > trial.cases:
        yield Concern("most", f"It sends {trial.decides / trial.cases:.0%} of the past cases to a person.")
    if trial.blanks > _FEW_BLANKS * trial.cases:
        yield Concern(
            "blanks", f"It sends {counted(trial.blanks, 'past case')} to a person, for a blank that it tests."
        )


def _cases(flags: Sequence[bool] | np.ndarray) -> Cases:
    return int.from_bytes(np.packbits(np.asarray(flags, bool), bitorder="little").tobytes(), "little")


def _first(cases: Cases, most: int) -> Iterator[int]:
    while cases and (most := most - 1) >= 0:
        yield (cases & -cases).bit_length() - 1
        cases &= cases - 1
