"""Cuts a text into sentences of tagged words.

A tag is one character, so that patterns of words are regular expressions over a sentence's tags:

    #  a number        N  a name           w  another word    t  a period      d  a determiner   r  a pronoun
    v  a verb          m  a verb or noun   x  an auxiliary    n  "not"         a  an adverb      h  "that"
    p  a preposition   o  "of"             &  "and", "or"     c  "which"       ;  a word or mark that ends a clause
    =  a comparison, such as "followed by"                    , : ( )  themselves
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from solvi_engine.charts.text.numbers import MONTH, YEAR, Number
from solvi_engine.charts.text.vocabulary import GERUNDS, IRREGULAR, MOVES, SMALL, VERBS

_SPAN = "(?:year|quarter|month|week|season|half|decade|spring|summer|autumn|winter)"
_YEARS = rf"{YEAR}(?:s|[-–/]\d\d(?:\d\d)?)?"
_PERIOD = (
    rf"(?:(?:\d\d?(?:st|nd|rd|th)? )?{MONTH}(?: \d\d?(?:st|nd|rd|th)?\b,?(?= {YEAR})| \d\d?\b)?|[QH][1-4]"
    rf"|(?i:(?:first|second|third|fourth|final)[ -](?:quarter|half|day|week|month|year|round)"
    rf"|spring|summer|autumn|winter))(?: (?:of )?{_YEARS})?"
    rf"|(?:FY ?|[Ff]iscal )(?:{_YEARS}|\d\d)|{YEAR}-\d\d-\d\d|{_YEARS}(?: Q[1-4])?"
    r"|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
    rf"|(?i:(?:last|this|next|previous|following|prior) {_SPAN}|(?:a |the )?{_SPAN} (?:earlier|ago|before|later|after)"
    r"|today|yesterday|(?:week|day|month|year) \d\d?)"
)
_TOKEN = re.compile(
    rf"(?P<t>(?:{_PERIOD})(?![\w-]))"
    r"|(?P<link>(?:[Cc]ompared (?:with|to)|[Ff]ollowed by|ahead of|as opposed to|versus|vs\.?"
    r"|against|as well as)(?!\w))"
    r"|(?P<age>(?:aged? |(?:[Oo]ver|[Uu]nder)[ -])(?:over |under )?\d+"
    r"(?:(?:\s?[-–]\s?| to )\d+|\+|s| and (?:over|older))?)"
    r"|(?P<bound>as (?:much|many|high|low|little|few) as)"
    r"|(?P<olds>\d+-? (?:to|and) \d+[- ]year[- ]olds|\d+[-–]\d+ year[- ]olds)"
    r"|(?:[A-Z]\.){2,}|(?:Mrs?|Ms|Dr|St|Mt|Inc|Corp|Ltd|Co|No|[A-Z](?=\. [A-Z]\w+ [a-z]+ed))\.(?= )|approx\."
    r"|\w+(?:(?:[-–&/.'’+]|(?<=\d)[,:](?=\d))\w+)*(?:(?<=s)['’](?= )|\+)?"
    r"|[.!?](?!\S)|[.!?](?=[\"”’)])|[\n\t,;:()|=—–&<>≤≥]|(?<= )-(?= )"
)
_MARKS = dict(zip(",:()|=\t-–—<>≤≥", ",:():::---aaaa", strict=True))
_NOUNS_IN_LY = ("family", "supply", "assembly", "rally", "fly", "jelly", "lily", "elderly", "butterfly", "poly")
_ENDS = re.compile(r"[,.;]| and\b|$")
_NOT_PAST = re.compile(r"eed$|^.?.ed$|bed$|-|^hundred$|^unchanged$")


class Word(Struct, gc=False):
    low: str  # in lower case
    tag: str
    start: int
    end: int
    number: Number | None = None
    opens: bool = False  # it is its sentence's first word, so that its capital says nothing


Words = Sequence[Word]


def tags(words: Words) -> str:
    return "".join([word.tag for word in words])


def sentences(source: str, numbers: Sequence[Number]) -> Iterator[list[Word]]:
    """The sentences and lines of a text. A line that is wrapped in mid-sentence goes on."""
    words: list[Word] = []
    at = 0
    for number in [*numbers, None]:
        for found in _TOKEN.finditer(source, at, number.start if number else len(source)):
            text = found[0]
            if text == "\n" and words and _is_wrapped(source, found.start(), words):
                continue
            if text in ".!?\n":
                if words:
                    yield _with_adjectives(words)
                words = []
                continue
            tag = (
                {"t": "t", "link": "=", "age": "N", "olds": "N", "bound": "a"}[found.lastgroup]
                if found.lastgroup
                else _tag(text, not words)
            )
            if (
                text == "against"
                and words
                and (words[-1].low.startswith("vot") or words[-1].tag == "x" or _ENDS.match(source, found.end()))
            ):
                tag = "p"
            if tag == "-":  # between a label and its number a dash is a colon
                tag = (
                    ":"
                    if number and not source[found.end() : number.start].strip() and "#" not in tags(words[-1:])
                    else ";"
                )
            if words or tag not in ":;":
                words.append(Word(text.lower().replace("’", "'"), tag, *found.span(), None, not words))
        if number:
            words.append(Word("#", "#", number.start, number.end, number))
            at = number.end
    if words:
        yield _with_adjectives(words)


def _with_adjectives(words: list[Word]) -> list[Word]:
    """Some adverbs belong to the noun after them: "higher education" is not "education"."""
    for found in re.finditer("(?<![#vxmNw])a(?=[wmN])", tags(words)):
        word = words[found.start()]
        if word.low in ("higher", "lower", "more", "less", "further", "far", "back") or (
            word.low.endswith("ly") and word.low not in SMALL and words[found.end()].tag != "N"
        ):
            word.tag = "w"
    return words


def _is_wrapped(source: str, at: int, words: Words) -> bool:
    """Whether a line break falls in the middle of a sentence."""
    line, following = source[max(0, at - 200) : at].rpartition("\n")[2], source[at + 1 : at + 130].partition("\n")[0]
    if len(line) < 30 or not re.match(r"[\w$€£¥₹(]", following) or (":" in line and ":" in following):
        return False
    ends_open = words[-1].tag in "dpo&xv," or words[-1].low in ("but", "while")
    return ends_open or (len(line) > 55 and words[-1].tag != ":" and (following[0].islower() or words[-1].tag != "#"))


@lru_cache(4096)
def _tag(text: str, opens: bool) -> str:
    low = text.lower().replace("’", "'")
    if text in _MARKS:
        return _MARKS[text]
    if low in SMALL and (text == low or (opens and (len(text) == 1 or not text.isupper())) or text == "The"):
        return SMALL[low]
    if (
        low.endswith("ly")
        and low not in _NOUNS_IN_LY
        and (text == low or (opens and re.search("(?:al|nt|te|ve|ar|ng)ly$", low)))
    ):
        return "a"
    if text != low or text[0].isdigit():
        return "N"
    if low in VERBS and low.endswith("ing") and VERBS[low][0] != low:
        return "v" if low in GERUNDS or low in MOVES else "w"
    if low in VERBS:
        return "v" if VERBS[low][1] else "m"
    return "v" if low in IRREGULAR or (low.endswith("ed") and not _NOT_PAST.search(low)) else "w"


def settle(words: Words, after_past: bool = False) -> str:
    """Decide which words of a stretch before a number are verbs, and return its tags.

    After a clause in the past tense, "labour costs $3m" has no verb of its own.
    """
    marks = tags(words)
    if "m" not in marks and "v" not in marks:
        return marks
    for at, word in enumerate(words):
        if word.tag not in "mv":
            continue
        before, after = tags(words[:at]).rstrip("an")[-1:], marks[at + 1 : at + 2]
        if word.tag == "v":
            describes = after in ("w", "m") and before in ("", "p", "o", "&") and marks[at + 2 : at + 3] != "o"
            word.tag = "w" if before == "d" or (describes and word.low not in GERUNDS) else "v"
        elif (
            word.low in ("owe", "owes")
            or before in ("r", "c")
            or (before == "x" and words[at - 1].low not in ("had", "has", "have", "were", "was", "is", "are"))
        ):
            word.tag = "v"
        elif at and words[at - 1].low == "to":
            word.tag = (
                "v"
                if after in ("", "p", "a", "d") and (word.low in MOVES or re.search("[vx]", tags(words[:at])))
                else "w"
            )
        elif before == "x":
            word.tag = "v" if word.low in ("cut", "set", "hit", "shed", "cost", "put") else "w"
        else:
            rest = marks[at + 1 :]
            unchanged = word.low in ("cut", "set", "hit", "shed", "cost", "put", "beat", "read")
            follows = before in ("N", "w", "t", ")", "#") or (
                not before and (unchanged or (word.low in MOVES and not after))
            )
            alone = (
                not re.match(r"o|[^ch]*[vx]", rest)
                and (after != "m" or unchanged or word.low in MOVES)
                and not re.search("[vx]", tags(words[:at]))
            )
            # "the Plus plan $20": after one thing, the verb would be "plans"
            if word.low in ("plan", "project", "target") and re.search("d[Nw]+$", tags(words[:at])):
                follows = follows and words[at - 1].low.endswith("s") and words[at - 1].low[-2:] not in ("us", "ss")
            says = VERBS[word.low][0] in ("say", "show", "suggest", "expect", "predict") and before in ("N", "w")
            word.tag = (
                "v" if says or (follows and alone and (unchanged or not after_past or word.low in MOVES)) else "w"
            )
    return tags(words)
