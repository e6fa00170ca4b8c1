"""Columns that, by their names, hold traits which anti-discrimination law protects."""

import re
from collections.abc import Iterable

from solvi_engine.core.wording import listed, shown
from solvi_engine.tables.columns import words_of

_TRAITS = re.compile(
    r"\b(sex|gender|is (fe)?male|race|racial|ethnic(ity)?|religion|religious|caste|nationality|citizenship|"
    r"native country|(country|place) of birth|birth ?(place|country)|national origin|foreign worker|immigra\w+|"
    r"marital|married|(personal|civil) status|pregnan\w+|disability|sexual orientation|veteran|"
    r"dob|birth ?(date|day|year)|(date|year) of birth|"
    r"geschlecht|geburts\w+|familienstand|staatsangeh\w+|sexe|sexo|edad|âge|leeftijd|geslacht)\b"
    r"|^(fe)?male$|^alter$"
    # An account, a car or a ticket has an age too.
    r"|^((applicant|borrower|candidate|claimant|client|customer|driver|employee|holder|member|owner|patient|person|"
    r"policyholder|student|user)( s)? )?age( (in )?(years|yrs)| (band|bracket|cat|category|group|range)| at \w+)?$"
)


def sensitive_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if _TRAITS.search(words_of(name))]


def sensitive_note(read: Iterable[str], advise: bool = True) -> str | None:
    """`read` are the columns that a model reads."""
    if not (names := sensitive_among(read)):
        return None
    it = "it" if len(names) == 1 else "them"
    advice = f" If you leave {it} out, still look at the results by {it}: other columns can stand in for a trait."
    reads = f"The model reads {listed(map(shown, names))}. Deciding by such traits may be unfair or unlawful."
    return reads + advice * advise
