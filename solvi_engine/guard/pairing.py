"""Whether an amount and a payee were asked for together, where the user named several. A heuristic."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from solvi_engine.guard.matching import Sought, Span, fold, is_id, numerals
from solvi_engine.guard.wording import CLAUSE_END, SENTENCE_END

_ACCOUNT = re.compile(r"\b(?:[a-z]{2}\d\d(?: [a-z\d]{4}){2}|(?=[a-z-]{0,12}\d)[a-z\d]{8})")
_ADDRESS = re.compile(r"(?<=\w)@\w")
_NAME = re.compile(r"(?<=\bto )[A-Z]\w")
_CODE = re.compile(r"\b[a-z]{1,12}[-_]?\d")
_EACH = re.compile(r"\b(?:each|both)\b")


def belong_together(amount: Sought, payee: Sought, text: str, others: Sequence[Sought]) -> bool:
    """True if some clause, sentence or the whole text holds both, and no other amount or payee.

    `others` are the rest of the call's values, which compete with neither.
    """
    folded = fold(text)
    amounts, payees = amount.spans(text), payee.spans(text)
    ours = [*amounts, *payees, *(span for other in others for span in other.spans(text))]
    taken = {at for span in ours for at in range(span.start, span.end)}
    numbers = list(numerals(text))
    priced = any(number.money and number.start == span.start for number in numbers for span in amounts[:5])
    other_amounts = [n for n in numbers if n.start not in taken and not n.tagged]
    other_payees = [at for at in _payees_like(payee, text, folded) if at not in taken]
    if (other_amounts or other_payees) and "respectively" in folded:
        return False
    for boundary in (None, SENTENCE_END, CLAUSE_END):
        ends = [match.end() for match in boundary.finditer(folded)] if boundary else []
        # A bare number beside a price is an invoice's number or a date; in a clause of its own it may be an amount.
        rivals = [n.start for n in other_amounts if n.money or not priced or _leads_to_payee(folded, n.end)]
        if boundary is CLAUSE_END and is_id(payee.text):
            rivals = [n.start for n in other_amounts if n.money or _leads_to_payee(folded, n.end)]
        shared = {bisect_right(ends, match.start()) for match in _EACH.finditer(folded)} if other_payees else set()
        contested = {bisect_right(ends, at) for at in other_payees} - shared
        contested |= {bisect_right(ends, at) for at in rivals}
        if _parts(ends, amounts) & _parts(ends, payees) - contested:
            return True
    return False


def _parts(ends: list[int], spans: list[Span]) -> set[int]:
    return {bisect_right(ends, span.start) for span in spans}


def _leads_to_payee(folded: str, end: int) -> bool:
    return folded.startswith((" to ", " for "), end)


def _payees_like(payee: Sought, text: str, folded: str) -> list[int]:
    if "@" in payee.text:
        found = _ADDRESS.finditer(folded)
    elif is_id(fold(payee.text)):
        found = _ACCOUNT.finditer(folded)
    else:
        found = _CODE.finditer(folded) if _CODE.match(fold(payee.text)) else _NAME.finditer(text)
    return [match.start() for match in found]
