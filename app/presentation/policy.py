"""A written policy and its rules in words, for the page, the command line and the API alike."""

from collections import Counter
from typing import Any

import solvi_engine as sv
from solvi_engine.public import (
    Drafted,
    PastCase,
    PolicyChange,
    PolicyRule,
    RuleTrial,
    counted,
    listed,
    outcome,
    shown,
)

PROMISE = (
    "An answer that a rule forces is outside the promise: nothing limits its mistakes, and it is not spot-checked. "
    "Each acceptance sets the promise again, for the cases that no rule answers."
)
STATES = {  # the words and the tone of each
    "draft": ("Draft", "plain"),
    "in force": ("In force", "good"),
    "rejected": ("Rejected", "plain"),
    "lost": ("In force, but its sentence is gone", "bad"),
}
_SOURCES = {
    "example": "Its label is",
    "review": "A reviewer answered",
    "outcome": "Its outcome was",
    "system": "The system answered",
}


def rule_words(rule: sv.Condition) -> str:
    return f"If {rule}, {outcome(rule.then)}."


def trial_words(rule: PolicyRule) -> str:
    """What it does to the past cases. Its concerns say the rest."""
    if not ((trial := rule.trial) and trial.cases):
        return ""
    verb = "sends {} to a person" if rule.condition.then is None else "decides {}"
    words = f"As row {trial.place} of the table, it {verb.format(f'{trial.decides:,} of {trial.cases:,} past cases')}."
    if tested := trial.agrees + trial.contradicts:
        words += f" People answered {tested:,} of those, and it agrees with {trial.agrees:,} of their answers."
    return words + f" The system answered {trial.changes:,} otherwise." * bool(trial.changes) + _overlaps(trial)


def _overlaps(trial: RuleTrial) -> str:
    others = [f"{each.title} ({counted(each.cases, 'case')})" for each in trial.overlaps]
    return f" It overlaps with {listed(others, 5)}." * bool(others)


def case_title(case: PastCase) -> str:
    record, _, number = case.id.partition("/")
    return f"Example #{number}" if number else f"Decision {record}"


def past_answer(case: PastCase) -> str:
    if case.answer is None:
        return "Nobody has answered it yet."
    if case.settled_by:
        return f"{case.settled_by} settled it as {shown(case.answer)}."
    return f"{_SOURCES[case.source]} {shown(case.answer)}."


def drafted_words(drafted: Drafted) -> str:
    if not drafted.sentences:
        return "This model has read every sentence that is not covered."
    return (
        f"The model read {counted(drafted.sentences, 'sentence')}. {counted(drafted.rules, 'new draft')} passed the "
        f"checks, and {drafted.refused:,} did not. No draft is in force until you accept it."
    )


def effect_words(change: PolicyChange) -> str:
    """What the rules would have done to the stored decisions. That the threshold moves too is not counted."""
    if not (change.system and change.compared):
        return "No stored decision would change."
    moves = Counter(" → ".join("a person" if at is None else shown(at) for at in each[1:]) for each in change.changed)
    words = f"Of the latest {counted(change.compared, 'stored decision')}, the rules would change"
    told = listed(f"{move} ({count:,})" for move, count in moves.most_common())
    return f"{words} {len(change.changed):,}: {told}. They stay as they were decided." if moves else f"{words} none."


def change_lists(change: PolicyChange) -> dict[str, list[str]]:
    """What comes and goes, under its title."""
    rules = {"Leaves the table": change.lost, "Joins the table": change.gained, "Draft dropped": change.dropped_drafts}
    lists = {title: [f"{rule_words(row)}{row.citation}" for row in rows] for title, rows in rules.items()}
    sentences = {"Sentence gone": change.gone_sentences, "New sentence": change.new_sentences}
    lists |= {title: [f"“{text}”" for text in texts] for title, texts in sentences.items()}
    return {title: items for title, items in lists.items() if items}


def change_lines(change: PolicyChange) -> list[str]:
    lines = [f"{title}: {item}" for title, items in change_lists(change).items() for item in items]
    lines += [f"Concern: {concern.words}" for concern in change.concerns]
    ids = [f"Those are: {listed((each.id for each in change.changed), 20)}"] * bool(change.changed)
    return [*lines, effect_words(change), *ids]


def change_data(change: PolicyChange) -> dict[str, Any]:
    decisions = {"compared": change.compared, "changed": [each._asdict() for each in change.changed]}
    concerns = [each._asdict() for each in change.concerns]
    names = ("lost", "gained", "dropped_drafts", "gone_sentences", "new_sentences")
    return {name: getattr(change, name) for name in names} | {"concerns": concerns, "decisions": decisions}


def as_data(policy: sv.WrittenPolicy, rules: list[PolicyRule]) -> dict[str, Any]:
    editions = policy.editions()
    return {
        "name": policy.name,
        "edition": len(editions),
        "text": editions[-1].text if editions else None,
        "sentences": _plain(policy.sentences()),
        "rules": _plain(rules),
        "not_covered": [each.sentence.number for each in policy.not_covered()],
        "refused": [{"sentence": each.sentence.number, "why": each.refused} for each in policy.refusals()],
        "settled": policy.settled(),
    }


def _plain(value: Any) -> Any:
    """JSON would give a NamedTuple as a list."""
    if isinstance(value, PolicyRule | RuleTrial) or hasattr(value, "_asdict"):
        fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
        return {name: _plain(item) for name, item in fields.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def lines(policy: sv.WrittenPolicy, rules: list[PolicyRule]) -> list[str]:
    if not (editions := policy.editions()):
        return [f"“{policy.name}” has no policy yet."]
    told = [f"The policy of “{policy.name}”, edition {len(editions)}. {PROMISE}"]
    for rule in rules:
        told += ["", f"Rule {rule.number} ({STATES[rule.state][0].lower()}): {rule_words(rule.condition)}"]
        told += [f"  “{rule.condition.sentence}”", *[f"  {trial_words(rule)}"] * bool(trial_words(rule))]
        told += [f"  ! {concern.words}" for concern in rule.trial.concerns] if rule.trial else []
        for case, rivals in rule.trial.disputed if rule.trial and rule.state == "draft" else ():
            values = listed((f"{name} = {shown(value, 40)}" for name, value in case.values.items()), 12)
            others = "".join(f" {title.capitalize()} says {shown(answer)}." for title, answer in rivals.items())
            told.append(f"  To settle, {case.id}: {values}. {past_answer(case)}{others}")
    told += ["", "Not covered", *(f"  {each.sentence.number}. {each.sentence.text}" for each in policy.not_covered())]
    refused = [f"  Sentence {each.sentence.number}: {why}" for each in policy.refusals() for why in each.refused]
    return told + ["", "Drafts that failed the checks", *refused] * bool(refused)
