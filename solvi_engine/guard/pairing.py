"""Whether an amount and a payee were asked for together, where the user named several. A heuristic."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from solvi_engine.guard.matching import Sought, Span, fold
from solvi_engine.guard.wording import CLAUSE_END, SENTENCE_END

_ACCOUNT = re.compile(r"\b(?:[a-z]{2}\d\d(?: [a-z\d]{4}){2}|[a-z]{0,4}\d[a-z\d]{7})")
_ADDRESS = re.compile(r"(?<=\w)@\w")
_NAME = re.compile(r"(?<=\bto )[A-Z]\w")
_CODE = re.compile(r"\b[a-z]{1,12}[-_]?\d")
_TO = (" to ", " for ")
_EACH = re.compile(r"\b(?:each|both)\b")


def belong_together(amount: Sought, payee: Sought, text: str, others: Sequence[Sought]) -> bool:
    """True if some clause, sentence or the whole text holds both, and no other amount or payee.

    `others` are the rest of the call's values, which compete with neither.
    """
    amounts, payees = amount.spans(text), payee.spans(text)
    if not amounts or not payees:
        return False
    folded, taken = fold(text), bytearray(len(text))
    for start, end, _ in (*amounts, *payees, *(span for other in others for span in other.spans(text))):
        taken[start:end] = b"\1" * (end - start)
    numbers = amount.numerals[text]
    other_amounts = [number for number in numbers if not taken[number.start] and not number.tagged]
    other_payees = [at for at in _payees_like(payee, text, folded) if not taken[at]]
    if not other_amounts and not other_payees:
        return True
    if "respectively" in folded:
        return False
    priced = any(number.money and number.start == amounts[-1].start for number in numbers)
    for boundary in (None, SENTENCE_END, CLAUSE_END):
        ends = [match.end() for match in boundary.finditer(folded)] if boundary else []
        # Beside a price, or in an account's own clause, a bare number is an invoice's number or a date.
        bare_counts = not priced and not (boundary is CLAUSE_END and payee.is_id)
        rivals = [n.start for n in other_amounts if n.money or bare_counts or folded.startswith(_TO, n.end)]
        shared = {bisect_right(ends, match.start()) for match in _EACH.finditer(folded)}
        contested = {bisect_right(ends, at) for at in other_payees} - shared
        contested |= {bisect_right(ends, at) for at in rivals}
        if _parts(ends, amounts) & _parts(ends, payees) - contested:
            return True
    return False


def _parts(ends: list[int], spans: list[Span]) -> set[int]:
    return {bisect_right(ends, span.start) for span in spans}


def _payees_like(payee: Sought, text: str, folded: str) -> list[int]:
    if "@" in payee.text:
        found = _ADDRESS.finditer(folded)
    elif payee.is_id:
        found = _ACCOUNT.finditer(folded)
    else:
        found = _CODE.finditer(folded) if _CODE.match(fold(payee.text)) else _NAME.finditer(text)
    return [match.start() for match in found]
