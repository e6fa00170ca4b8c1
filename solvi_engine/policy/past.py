"""The past cases on which rules are tried: a system's examples and its latest decisions, with their settlements."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal

from solvi_engine.audit.decisions import StoredDecision
from solvi_engine.core.questions import Option
from solvi_engine.ledger.records import seq_of
from solvi_engine.policy.records import SettlementBody
from solvi_engine.review.team_records import renames_of
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.corrections import corrected
from solvi_engine.systems.system import Storage
from solvi_engine.systems.terms import label_in
from solvi_engine.training.stored_examples import ExamplesPart, load_examples

MOST_DECISIONS = 10_000  # the latest; a page reads them whenever it is drawn after a change

AnswerSource = Literal["example", "review", "outcome", "settlement", "system"]


@dataclass(slots=True)
class PastCase:
    """An example or a stored decision.

    Args:
        id: The decision's id; for an example, that of its record, a slash and its number.
        values: Its inputs, and what lookups and steps make of them.
        answer: The one that stands, or None while it waits for a person.
        source: Where that is from. Only people's answers test a rule, so those of the "system" do not.
        settled_by: Who gave it, if it is from a "settlement".
    """

    id: str
    values: dict[str, Any]
    answer: Option | None
    source: AnswerSource
    settled_by: str | None = None


def standing_decisions(storage: Storage, system: BuiltSystem) -> list[StoredDecision]:
    question = system.questions[0].name
    latest = storage.records.latest(system.name, MOST_DECISIONS)
    return [each for each in latest if not each.closed and question in each.final]


def past_cases(storage: Storage, system: BuiltSystem, settlements: Sequence[SettlementBody]) -> list[PastCase]:
    """The newest decisions come first. An example that was learned from one of them is not listed twice."""
    assert system.spec.parts
    ledger, question, parts = storage.ledger, system.questions[0], system.spec.parts.examples
    began, firsts = seq_of(storage.versions.of(system.name)[0].id), [part.first for part in parts]
    examples = corrected(ledger, system.name, system.questions, system.examples())
    rows = {row.number: row for row in examples.rows if seq_of(row.origin or "") < began}
    ids = {number: f"{parts[bisect_right(firsts, number) - 1].record}/{number}" for number in rows}
    cases = [_of_decision(each, question.name) for each in reversed(standing_decisions(storage, system))]
    cases += [PastCase(ids[number], examples.case(row), row.label, "example") for number, row in rows.items()]
    if system.steps or system.lookups:
        plan = replace(system.definition_with(None), conditions=()).plan(system.questions, system.columns)
        for case, trace in zip(cases, plan.run_all([case.values for case in cases]), strict=True):
            checks = {name: status == "passed" for name, status in trace.checks.items() if status != "error"}
            case.values = checks | trace.facts | case.values  # a decision keeps what it looked up then

    settled = {}
    for record, run in groupby(settlements, lambda each: each.record):
        some = list(run)
        numbers = {each.number for each in some if each.number is not None}
        then = {row.number: row for row in load_examples(ledger, [ExamplesPart(0, record)], numbers)}
        for each in some:  # A later version holds the same example in another record, unless it is of another file.
            if each.number is None:
                settled[record] = each
            elif each.number in then and each.number in rows and then[each.number].values == rows[each.number].values:
                settled[ids[each.number]] = each
    renames = ledger.query(renames_of, system.name, question.name)
    for case in cases:
        if settlement := settled.get(case.id):
            case.answer, case.source, case.settled_by = settlement.answer, "settlement", settlement.by
        if renames and case.answer is not None:
            case.answer = label_in(question, renames, case.answer)
    return cases


def _of_decision(decision: StoredDecision, question: str) -> PastCase:
    final = decision.final[question]
    source: AnswerSource = "outcome" if final.from_outcome else "review" if final.reviewer else "system"
    return PastCase(decision.id, decision.trace.input | decision.trace.facts, final.answer, source)
