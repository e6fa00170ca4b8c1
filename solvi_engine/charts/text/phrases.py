"""The phrases that can label a figure, and the shorter forms in which each still means the same."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from solvi_engine.charts.text.vocabulary import (
    CHOICES,
    DENIALS,
    EMPTY,
    KINDS,
    QUANTITIES,
    RELATIONS,
    SAYS,
    VERBS,
    listed,
)
from solvi_engine.charts.text.words import Word, Words, tags
from solvi_engine.core.quotes import folded

Role = Literal["subject", "place", "thing", "predicate", "action", "measure", "period"]
# A period, or a noun phrase with the preposition before it.
_CHUNK = re.compile(r"(?P<link>[po])?a*d*a*(?P<body>t(?![Nw])|t?[Nwm#]+(?:(?:&d?|od?)[Nwm#]+)*)")
_PLACES = ("in", "at", "for", "on", "among", "amongst", "across", "from", "to", "of", "by", "with", "into", "via")
_TIMES = ("", "in", "for", "during", "on", "at", "by", "of", "over")
_SUPERLATIVE = re.compile(
    "(?:long|short|fast|slow|strong|weak|great|cheap|dear|steep|sharp|hott|cold|warm|wett|dri|busi)est"
)


class Phrase(Struct, frozen=True):
    role: Role
    forms: tuple[str, ...]  # in the source's words, the best label first
    keys: tuple[str, ...]
    link: str = ""  # the preposition before it
    named: bool = False  # it has a capital that its place does not explain
    weak: bool = False  # it names a quantity, as "revenue" does, and not whose it is
    fronted: bool = False  # it stands before the subject, and so may hold for the whole sentence


@lru_cache(4096)
def key_of(label: str) -> str:
    """What two spellings of a label have in common."""
    return folded(label).casefold().removeprefix("the ").removeprefix("a ").removeprefix("an ").removesuffix("'s")


def phrase(role: Role, forms: list[str], link: str = "", named: bool = False, weak: bool = False) -> Phrase:
    if len(forms) == 1:
        return Phrase(role, (forms[0],), (key_of(forms[0]),), link, named, weak)
    unique = {key_of(form): form for form in reversed(forms)}
    keys = tuple(dict.fromkeys(map(key_of, forms)))
    return Phrase(role, tuple(unique[key] for key in keys), keys, link, named, weak)


def text_of(words: Words, source: str) -> str:
    return " ".join(source[words[0].start : words[-1].end].split())


def noun_phrase(role: Role, words: Words, source: str, link: str = "") -> Phrase | None:
    """The phrase that these nouns make, unless they name nothing."""
    lows = [word.low for word in words]
    ordinal = role == "subject" and lows[0] in _RANKS[:5] and source.endswith("the ", 0, words[0].start)
    if (all(low in EMPTY for low in lows) and not ordinal) or (len(lows) == 1 and _SUPERLATIVE.fullmatch(lows[0])):
        return None
    forms = [text_of(form, source).removesuffix("'s").removesuffix("’s").rstrip("'’") for form in _forms(words)]
    if lows[-1].endswith("'s") and not re.match(r" \W?\d", source[words[-1].end : words[-1].end + 3]):
        owned = re.findall(r"['’]s (\w+)(?: (\w+))?", source[max(0, words[0].start - 200) : words[0].start])
        if not any(
            QUANTITIES.intersection(pair) for pair in owned
        ):  # "Sainsbury's" is a name, unless after "Tesco's profit"
            forms.insert(0, text_of(words, source))
    named = any(word.tag == "N" and not word.opens for word in words)
    weak = not named and lows[-1] in QUANTITIES and not lows[0].endswith("'s") and len(forms) == 1
    return phrase(role, forms, link, named, weak)


def _forms(words: Words) -> list[Words]:
    """ "Sales of electric cars" may be "electric cars", and "the retail arm" "retail". "South America" is only that."""
    marks = tags(words)
    if len(words) == 1 or "&" in marks:
        return [words]
    if words[0].tag == "t":
        dated = re.search(r"\d|last |this ", words[0].low)  # and not "spring onions"
        return [*_forms(words[1:]), words] if dated or words[-1].low in QUANTITIES else [words]
    if words[-1].low in _RANKS and words[-2].tag == "N":  # "Pérez was second and Hamilton third"
        return _forms(words[:-1])
    if "o" in marks:
        at = marks.index("o")
        inner = words[at + 1 :]
        inner = inner[1:] if inner[0].tag == "d" else inner
        head = words[at - 1]
        return [*_forms(inner), words] if head.low in QUANTITIES and (head.tag != "N" or head.opens) else [words]
    last = re.search(r"(?<=w)N+$", marks)
    if last and words[last.start()].low.isalpha() and len(words[-1].low) > 1:  # "her brother Tom"
        return [words[last.start() :], words] if words[last.start() - 1].low not in _PARTS else [words]
    if any(word.low in RELATIONS for word in words):
        return [words]
    for at, word in enumerate(words[:-1]):
        if word.low.endswith(("'s", "s'")) and (word.tag == "N" or words[-1].low in QUANTITIES):
            if "N" in marks[at + 1 :]:
                return [words, *_forms(words[at + 1 :])]
            owner, owned = words[: at + 1], words[at + 1 :]
            return [owner, words] if owned[-1].low in QUANTITIES else [words, owner, *_forms(owned)]
    if (
        words[-1].low.removesuffix("'s") in KINDS
        and words[-1].tag != "N"
        and not all(word.low in _QUALITIES for word in words[:-1])
    ):
        shorter = _forms(words[:-1])
        better = words[-2].tag == "N" and (not words[-2].opens or words[-1].low in _OWNED)
        return [*shorter, words] if better else [words, *shorter]
    return [words]


# Before a name, these make another place of it: "northern Italy" is not "Italy".
_PARTS = listed("""
    north south east west northern southern eastern western central rural urban inner outer greater mainland upper
    coastal downtown suburban former non new old used""")
# After a name, these are better left off its label.
_OWNED = ("shares", "stock")
_RANKS = ("first", "second", "third", "fourth", "fifth", "last", "next", "close")
# Before a quantity, these are no label by themselves.
_QUALITIES = QUANTITIES | listed("""
    net gross annual monthly quarterly weekly daily overall operating overnight house home waiting life cash trade
    interest growth response success pass jobless crime birth death voter typical global national""")


def chunks(words: Words) -> list[tuple[str, Words]]:
    """The noun phrases and periods of a stretch, each with its preposition."""
    return [
        (words[found.start()].low if found["link"] else "", words[found.start("body") : found.end("body")])
        for found in _CHUNK.finditer(tags(words))
    ]


def circumstances(parts: list[tuple[str, Words]], source: str) -> list[Phrase]:
    """The periods and places among these chunks, up to the first that only explains or compares."""
    found: list[Phrase] = []
    for link, body in parts:
        if (body[0].tag == "t" and (len(body) == 1 or link)) or (
            link == "in" and len(body) == 1 and body[0].low in _RANKS[:4]
        ):
            if link in _TIMES:
                found.append(phrase("period", [text_of(body[:1], source)], link))
            continue
        if link not in _PLACES or (link not in ("in", "at", "among") and any(each.role == "place" for each in found)):
            if link in ("", "per", "over", "during", "without"):
                continue
            break
        if (
            link == "to"
            and body[0].low in VERBS
            and re.match(r" (?:an?|the|its)\b", source[body[0].end : body[0].end + 5])
        ):
            break  # "to produce a kilo"
        if place := noun_phrase("place", _of_age(body), source, link):
            found.append(place)
    return found


def _of_age(words: Words) -> Words:
    """ "People over 65" are "over 65"."""
    return words[1:] if len(words) == 2 and words[0].low in EMPTY and words[1].tag == "N" else words


def subject_phrases(words: Words, source: str) -> list[Phrase]:
    """The phrases of a stretch that ends in a subject, such as "In 2023 prices in Leeds"."""
    parts = chunks(words)
    if parts and parts[0][0] and len(parts) == 1 and (split := re.fullmatch(r"(N+|t|#w*)([wN]+)", tags(parts[0][1]))):
        link, body = parts[0]
        if (
            body[-1].low in QUANTITIES or body[0].tag == "t" or (body[0].tag == "#" and split[2][0] == "N")
        ):  # "In Leeds prices"
            parts = [(link, body[: split.end(1)]), ("", body[split.end(1) :])]
    if parts and words[0].low in ("that", "those") and parts[0][0] and words[1].tag in "po":  # "that of Cairo"
        return [
            replace(each, role="subject") if each.role == "place" else each for each in circumstances(parts, source)
        ]
    at = next((at for at, (link, body) in enumerate(parts) if not link and tags(body) != "t"), len(parts))
    found = [replace(each, fronted=True) for each in circumstances(parts[:at], source)]
    if at == len(parts):
        return found
    head, rest = parts[at][1], circumstances(parts[at + 1 :], source)
    if head[0].tag == "t":
        found.append(phrase("period", [text_of(head[:1], source)]))
    subject = noun_phrase("subject", head, source)
    if len(head) > 1 and head[0].low.endswith("'s") and head[-1].low in QUANTITIES:  # "Acme's revenue"
        found.append(phrase("measure", [text_of(head[1:], source)], weak=True))
    found += [each for each in rest if each.role == "period"]
    if later := [body for _, body in parts[at + 1 :] if body[0].tag != "t"]:
        whole = " ".join(source[head[0].start : later[-1][-1].end].split())
        places = [each for each in rest if each.role == "place"]
        if not subject and head[-1].low.endswith("st"):  # "and shortest on Sundays"
            return [*found, *places]
        if len(places) < len(later) or head[-1].low in RELATIONS:
            return [*found, phrase("subject", [whole])]
        own = (
            [*places[0].forms, whole]
            if not subject or head[-1].low in KINDS or places[0].named
            else [whole, *places[0].forms]
        )
        if subject and subject.named:  # "Acme in Leeds"
            own = [*subject.forms, whole, *places[0].forms]
        elif subject:
            found.append(phrase("measure", list(subject.forms), weak=subject.weak))
        return [*found, *places[1:], phrase("subject", own, places[0].link, places[0].named)]
    return [*found, subject] if subject else found


def predicate_phrase(words: Words, source: str) -> Phrase | None:
    """What those who are counted do, as in "46% said they would prefer rail"."""
    rest: list[Word] = list(words)
    while rest and (
        rest[0].tag in "rh"
        or rest[0].low in ("also", "still", "now", "instead")
        or rest[0].low in SAYS
        or (rest[0].tag == "x" and not _denies(rest))
    ):
        if rest[0].low in SAYS and not re.match("[rh]|[dNw]*[xv]", tags(rest[1:])) and len(rest) > 1:
            rest = rest[1:] if rest[0].low in ("said", "say") else rest
            break
        rest = rest[1:]
    while rest and rest[-1].tag in "tpd" and rest[-1].low not in ("for", "against"):
        rest.pop()
    rest = rest[1:] if rest and rest[0].tag == "d" else rest
    if not rest or len(rest) > 14:
        return None
    forms = [text_of(rest, source)]
    if rest[0].low.startswith("vote") and len(rest) > 1 and rest[-1].tag != "N":  # "voted in favour"
        forms.insert(0, text_of(rest[1:], source))
    elif len(rest) > 1 and rest[0].tag == "p" and rest[0].low in _PLACES and not _denies(rest):
        forms = [text_of(rest[1 + (rest[1].tag == "d") :], source), *forms]
    elif (rest[0].low in CHOICES or rest[0].low == "reported") and len(rest) > 1 and not _denies(rest):
        skipped = 1
        while skipped < len(rest) - 1 and (rest[skipped].tag == "d" or rest[skipped].low in _PLACES):
            skipped += 1
        if rest[skipped].tag in "Nwmv":
            chosen = rest[skipped:]
            inner = noun_phrase("predicate", chosen, source) if re.fullmatch("[Nwm]+", tags(chosen)) else None
            forms = [*(inner.forms if inner else [text_of(chosen, source)]), *forms]
    elif rest[0].tag in "vm" and not _denies(rest) and re.fullmatch(r".(?:r|d[wm]+)", tags(rest)):
        verb = text_of(rest[:1], source)  # "support the plan", "oppose it"
        forms = [verb, *forms] if rest[1].tag == "r" else [*forms, verb]
    return phrase("predicate", forms)


def _denies(words: Words) -> bool:
    return any((word.low in DENIALS and word.low != "no") or word.low.endswith("n't") for word in words)
