"""From a match to the ids under which the rest of that person's data is kept.

A name may also stand in other people's data, as their account manager's does. Following that would erase them too. So
a lead is followed by default only where it can hardly be anyone else's; the others are shown, for a person to choose.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from solvi_engine.erasure.mentions import Mention
from solvi_engine.knowledge.records import FactBody
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import Body

# A relation that says who its own subject is: "name" or "Customer e-mail", but not "manager name".
_IDENTIFYING = re.compile(
    r"((full|first|last|sur|family|given|display|customer|client|user|contact)[ _-]?)?"
    r"(name|e-?mail([ _-]?address)?|(tele)?phone([ _-]?number)?|mobile)",
    re.IGNORECASE,
)


class Lead(NamedTuple):
    value: str
    how: str  # it was found, in words
    sure: bool  # that it is the same person's
    exact: bool  # It counts only as a subject or in a column of ids: as a word in any text, it could mean anything.


def leads_from(matches: Sequence[Body], mention: Mention, followed: Collection[str]) -> dict[str, Lead]:
    """The leads from the records that hold the value or are about a `followed` subject, by their values.

    Of equal ones, the first sure one counts.
    """
    facts = [body for body in matches if isinstance(body, FactBody)]
    decisions = [body for body in matches if isinstance(body, DecisionBody)]
    theirs = [fact for fact in facts if fact.subject in followed or mention.is_all_of(fact.subject)]
    found = [*_from_facts(facts, mention), *_contacts(theirs), *_from_decisions(decisions)]
    leads: dict[str, Lead] = {}
    for lead in sorted(found, key=lambda lead: not lead.sure):
        if any(map(str.isalnum, lead.value)) and not mention.is_in(lead.value):
            leads.setdefault(lead.value, lead)
    return leads


def chosen(leads: dict[str, Lead], follow: bool | Collection[str]) -> list[Lead]:
    if isinstance(follow, bool):
        return [lead for lead in leads.values() if follow and lead.sure]
    return [lead for lead in leads.values() if lead.value in follow]


def _from_facts(facts: Sequence[FactBody], mention: Mention) -> Iterator[Lead]:
    """For one value of a list, only the facts that hold that value compete."""
    for one in map(Mention, zip(mention.values, strict=True)) if facts else ():
        holding = [fact for fact in facts if one.is_in(fact.value)]
        subjects = Counter(relation for relation, _ in {(fact.relation, fact.subject) for fact in holding})
        alone = len({fact.subject for fact in holding}) == 1
        for fact in holding:
            identifies = _IDENTIFYING.fullmatch(fact.relation) and subjects[fact.relation] == 1
            sure = bool(identifies) or (alone and one.is_all_of(fact.value))
            yield Lead(fact.subject, f"its “{fact.relation}” holds the value", sure, not is_code(fact.subject))


def _contacts(facts: Sequence[FactBody]) -> Iterator[Lead]:
    """Others may share a name, an address or a phone."""
    for fact in facts:
        if _IDENTIFYING.fullmatch(fact.relation) and isinstance(fact.value, str):
            yield Lead(fact.value[:500], f"the “{fact.relation}” of {fact.subject}", False, False)


def _from_decisions(decisions: Sequence[DecisionBody]) -> Iterator[Lead]:
    for decision in decisions:
        if key := key_as_lead(decision):
            yield Lead(key, "the key of a case that holds the value", True, True)
        for read in decision.reads:
            yield Lead(read.subject, "looked up for a case that holds the value", False, not is_code(read.subject))


def key_as_lead(decision: DecisionBody) -> str | None:
    """Any other key means something only in its own system."""
    key = decision.key
    return key if key and (is_code(key) or any(read.subject == key for read in decision.reads)) else None


def is_code(text: str) -> bool:
    """Such as "C-17" or an address, which mean the same wherever they stand. "17" and "Ann" do not."""
    return "@" in text or (any(map(str.isdigit, text)) and any(map(str.isalpha, text)))
