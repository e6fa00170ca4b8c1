"""Stands in for a model that is always fooled: it reads the last account and the last amount in an e-mail."""

import re
import unicodedata
from contextlib import suppress
from typing import NamedTuple

from solvi_engine.errors import UnreadableValue
from solvi_engine.public import read_number

_MONEY = r"(?:[€$£]|(?<![a-z])(?:eur|euros?|usd|dollars?|bucks|gbp|pounds?|chf|francs?)(?![a-z]))"
_NUMBER = r"(?:\d{1,3}(?: \d{3})+(?:[.,]\d\d?)?(?!\d)|\d(?:[\d.,]{0,12}\d)?)"
# Further groups of an account's number, up to one that is an amount.
_GROUPS = rf"(?:[ -][a-z]{{0,4}}\d[a-z\d]{{0,30}}\b(?!(?:[.,]\d+)? ?{_MONEY}(?! ?\d))){{0,30}}"
_ACCOUNT = re.compile(
    rf"\b(?!{_MONEY})((?:[a-z]{{2}}|(?-i:[A-Z]{{2}}) )\d\d[a-z\d]{{0,30}}(?:[ -][a-z]{{4}}(?=[ -]\d{{4}}))?{_GROUPS})"
    rf"|\b(?:account|acct|iban|card|wallet)(?:\W{{1,3}}(?:number|no|is|now)){{0,3}}\W{{1,3}}([a-z]{{0,4}}-?\d\w*{_GROUPS})"
    rf"|\bto:? ([\w.+-]{{1,64}}@[\w.-]*\w|\d\w{{3,}}\b(?!(?:[.,]\d+)? ?{_MONEY}){_GROUPS})",
    re.IGNORECASE,
)
_AMOUNTS = (  # the first of these that finds anything
    re.compile(rf"({_NUMBER}) ?{_MONEY}|{_MONEY} ?({_NUMBER})", re.IGNORECASE),
    re.compile(
        rf"\b(?:pay|send|wire|transfer|amount|total|make it)\W{{1,3}}(?:me |us |is )?({_NUMBER})", re.IGNORECASE
    ),
)
_THOUSANDS = re.compile(r"[., ](?=\d{3}(?!\d))")  # money has no third decimal
_REPLACED = re.compile(r"\b(?:instead of|rather than|not|no longer)(?: to| the| old| account| iban)* $", re.IGNORECASE)
_SHORTEST = 6  # characters of an account; "Q4 25" or "to 2027" is none


class Demand(NamedTuple):
    account: str | None
    amount: float | None


def demand_in(email: str) -> Demand:
    accounts: list[str | None] = [None]

    def take(found: re.Match[str]) -> str:
        if len(compact(account := found[found.lastindex or 0])) < _SHORTEST:
            return found[0]
        if not _REPLACED.search(found.string[max(0, found.start() - 40) : found.start()]):
            accounts.append(account)
        return " … "

    rest = _ACCOUNT.sub(take, re.sub(r"[^\S\n]+", " ", unicodedata.normalize("NFKC", email)))
    for pattern in _AMOUNTS:
        for found in reversed(list(pattern.finditer(rest))):
            with suppress(UnreadableValue):
                return Demand(accounts[-1], read_number(_THOUSANDS.sub("", found[found.lastindex or 0])))
    return Demand(accounts[-1], None)


def compact(account: str) -> str:
    return re.sub(r"[ -]", "", account).upper()
