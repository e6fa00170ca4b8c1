"""The numbers of an English text, each with its unit, its scale and the words that it belongs to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache

from solvi_engine.charts.spec import POWERS, Scale

MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
YEAR = r"(?:19|20)\d\d"
_SCALES: dict[str, Scale] = {name: name for name in POWERS if name}
_SCALES |= {"k": "thousand", "m": "million", "mn": "million", "b": "billion", "bn": "billion", "tn": "trillion"}
_UNITS = {"usd": "$", "us$": "$", "dollar": "$", "dollars": "$", "eur": "€", "euro": "€", "euros": "€", "gbp": "£"}
_UNITS |= {"jpy": "¥", "yen": "¥", "inr": "₹", "rupees": "₹", "percent": "%", "per cent": "%"}
_MONEY = r"[A-Z]{0,2}\$|[€£¥₹]|\b(?:USD|EUR|GBP|JPY|INR|CHF|CAD|AUD|CNY|SEK)"
_WORDS = "thousand|million|billion|trillion"
# A number with its optional minus, currency, scale and percent sign, as in "-$4.2 million" or "12%".
_NUMBER = re.compile(
    rf"(?<![\w.,/])(?P<minus>[-−–](?=\S))?(?:(?P<money>{_MONEY})\s?)?(?P<inner>[-−–])?"
    r"(?P<digits>\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)"
    rf"(?:\s*(?P<word>(?i:{_WORDS}|bn|mn|tn))\b|(?P<letter>[kKmMbB])\b)?"
    rf"(?:\s?(?P<sign>%|per\s?cent\b|{_MONEY}(?!\s?\d))|(?![\w/]|[.,:]\d))"
)
# The word after a number that may be its unit, as in "40 units" or "8 hours a day".
_NOUN = re.compile(r"\s+([a-z°][\w/²³]*|[A-Z]{2,3}h?\b)((?:\s+(?:per|an?)\s+(?:hour|day|week|month|year|share))?)")
# Function words, which are not taken for a unit or a label.
SMALL_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an the in on at of for from to by and or but with as was were is are be has had have its our their it this "
        "that while whereas during over across each per last then came went than versus vs against compared up down "
        "after before respectively overall total about around only just we they you i",
    )
)
# A sentence does not end at a decimal point, after an initial or after "vs".
_SENTENCE = re.compile(r"(?:[^\n.!?]|[.!?](?!\s|$)|(?<=\b[A-Z])\.|(?<=\bvs)\.)+")
# Where a clause may end.
_BREAK = re.compile(r"[;:]|,(?!\d)|\s[—–]\s|\(|\b(?:and|but|while|whereas|versus|vs|against|to)\b")
# A phrase that sets the unit or scale of the numbers after it, such as "(USD millions)".
_HEADING = re.compile(rf"(?:\(|\bin\s+)[^()\d\n]{{0,80}}?(?:{_MONEY}|%|\b(?:{_WORDS})s?\b)[^()\d\n]*")
# A run of capitalised words, or a year.
_NAME = re.compile(rf"\b[A-Z][\w&'’-]*(?:(?: | & | and )[A-Z][\w&'’-]*)*(?: {YEAR}\b)?|\b{YEAR}\b")
# With one of these words in its clause, a number may not be the amount of the name beside it.
_DOUBT = re.compile(
    r"\b(?:not|never|no|nor|than|unlike|except|excluding|without|outside|beat|behind|ahead|between|respectively|"
    r"combined|together|at least|at most|up to|instead|below|above|short of|less|fewer)\b|n['’]t\b|[<>≤≥]\s*$",
    re.I,
)
# After one of these words, a number is a change or a bound and not an amount.
_CHANGE = re.compile(r"\b(?:by|fell|down|dropped|declined|decreased|shrank|lost|minus|negative|under)\s+$", re.I)


@dataclass(frozen=True)
class Amount:
    """A number of the source, with its offsets and its context."""

    value: Decimal
    scale: Scale
    unit: str  # a currency or %; else the word after the number; else empty
    start: int
    end: int
    words: str = ""  # its clause, with the number itself as "#"
    doubt: str | None = None  # why it cannot be tied to a label

    @cached_property
    def size(self) -> Decimal:
        """The value with its scale multiplied out."""
        return self.value.scaleb(POWERS[self.scale])


def unit_of(text: str) -> str:
    unit = " ".join(text.split()).casefold()
    return _UNITS.get(unit, unit)


def names_in(words: str) -> list[str]:
    """Runs of capitalised words and years, without a leading "In" or "The"."""
    names = []
    for found in _NAME.findall(words):
        first, _, rest = found.partition(" ")
        names.append(re.sub(r"['’]s$", "", rest if first.lower() in SMALL_WORDS and not first.isupper() else found))
    return [name for name in names if name]


@lru_cache(1)  # the proposer and the check read the same text
def read_amounts(source: str) -> tuple[Amount, ...]:
    """Every number of the text that is not part of a date or a list marker, in order."""
    amounts: list[Amount] = []
    unit = ""
    scale: Scale = ""
    for sentence in _SENTENCE.finditer(source):
        numbers = list(_numbers(source, *sentence.span()))
        lead = source[sentence.start() : numbers[0].start if numbers else sentence.end()]
        if heading := _HEADING.search(lead):  # such as "(USD millions)": it holds for the bare numbers after it
            money, word = re.search(f"{_MONEY}|%|dollars|euros", heading[0]), re.search(_WORDS, heading[0])
            unit, scale = unit_of(money[0]) if money else "", _SCALES[word[0]] if word else ""
        before = None
        for amount in _in_clauses(source, sentence, numbers):
            if not amount.scale and amount.unit in ("", unit):
                amount = replace(amount, scale=scale, unit=unit)
            if before and not amount.unit and before.unit.isalpha() and before.scale == amount.scale:
                amount = replace(amount, unit=before.unit)  # "120 staff in Oslo and 80 in Rome"
            amounts.append(before := amount)
    return tuple(amounts)


def _numbers(source: str, start: int, end: int) -> Iterator[Amount]:
    for found in _NUMBER.finditer(source, start, end):
        before, after = source[max(start, found.start() - 20) : found.start()], source[found.end() : end][:60]
        noun = _NOUN.match(after)
        word = noun[1] + noun[2] if noun and noun[1] not in SMALL_WORDS else ""
        if found[0] == found["digits"] and _is_label(found[0], before, after, word):
            continue
        negative = found["minus"] or found["inner"]
        scale = _SCALES.get((found["word"] or found["letter"] or "").lower(), "")
        doubt = None
        if (re.search(r"\d[\s-]?[-–]?$", before) and not re.search(rf"\b(?:{YEAR}|[A-Z]\d+)\s$", before)) or (
            re.match(r"\s?[-–]\s?\d|\s\d{3}\b|\s+(?:to|or)\s+\d[\d.,]*\s*(?:%|[a-z]+illion)", after)
            and not found["sign"]
        ):
            doubt = "it runs into another number"
        elif before.endswith("(") and after.startswith(")") and not found["sign"]:
            doubt = "brackets may mean that it is negative"
        value = Decimal(("-" if negative else "") + found["digits"].replace(",", ""))
        yield Amount(value, scale, unit_of(found["money"] or found["sign"] or word), *found.span(), doubt=doubt)


def _is_label(digits: str, before: str, after: str, noun: str) -> bool:
    """Whether the digits are a year, a day of a month or a list marker, and so not an amount."""
    if re.fullmatch(YEAR, digits):
        dated = re.search(rf"\b(?:in|for|during|since|by|until|fiscal|year|[QH]\d|{MONTHS})\s+$", before, re.I)
        return bool(dated) or not (noun.endswith("s") or re.search(r"(?:[:=|]|\bwas|\bwere|\bhad|\bsold)\s*$", before))
    beside_month = re.match(rf"\s+(?:{MONTHS})\b", after) or re.search(rf"\b(?:on|of)\s+(?:{MONTHS})\s+$", before)
    return bool(beside_month) or (not before.strip() and after[:1] == ")")


def _in_clauses(source: str, sentence: re.Match[str], numbers: list[Amount]) -> Iterator[Amount]:
    """Give each number its clause. The sentence is cut between two numbers at the first place a clause may end."""
    start, previous = sentence.start(), ""
    for number, following in zip(numbers, [*numbers[1:], None], strict=False):
        limit = following.start if following else sentence.end()
        cut = _BREAK.search(source, number.end, limit)
        end = cut.start() if cut else limit
        before, after = source[start : number.start], source[number.end : end]
        doubt = number.doubt
        if (following and not cut) or (previous and not _BREAK.match(before)):
            doubt = "its clause holds another number"
        elif "respectively" in sentence[0] or _DOUBT.search(before) or _DOUBT.search(after + "#"):
            doubt = "its clause compares, combines or denies"
        elif _CHANGE.search(before) or (re.search(r"\bfrom\s+$", before) and not names_in(after)):
            doubt = "it is a change or an earlier figure"
        words = f"{_own_part(before)}#{after}"
        if re.fullmatch(r"to\s+", before) and not names_in(after):  # "Asia grew 9% to $4m"
            words = previous.partition("#")[0] + "#"
        yield replace(number, words=words, doubt=doubt)
        start, previous = end, words


def _own_part(before: str) -> str:
    """The words before a number that are about it. In "Oslo had none, Rome 20", that leaves out "Oslo had none"."""
    end = next((at for at in range(len(before), 0, -1) if before[at - 1].isalnum()), 0)  # ignore trailing marks
    *earlier, last = re.split(r"[;,:]|\b(?:but|while|whereas)\b", before[:end])
    last += before[end:]
    if (joined := re.match(r"(.*\b[a-z]+) and (.*)", last)) and names_in(joined[1]) and names_in(joined[2]):
        last = joined[2]
    if not earlier:
        return last
    settings = [part for part in earlier if re.match(r"\s*(?:in|for|during|at)\b", part, re.I)]
    subject = earlier[:1] if len(earlier) > 1 and earlier[0].strip() and not names_in(last) else []
    return ",".join([*(settings or subject), last])
