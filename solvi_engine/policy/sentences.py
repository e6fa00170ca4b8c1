"""Cuts a policy into whole sentences. In doubt it cuts less, since a fragment may lack the "not" of its sentence."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from solvi_engine.core.quotes import folded

_HEADING = re.compile(r"#{1,6}\s+")
_MARKER = re.compile(r"(?:[-*+•◦▪–]|\(?(?:\d{1,3}|[a-z]|[ivx]{2,4})[.)]|\d{1,2}(?:\.\d{1,2})+\.?(?=\s+[A-Z]))\s+")
_TABLE_ROW = re.compile(r"\||.*\S\t")
_EMPHASIS = re.compile(r"\*\*|__|`")
_CLOSED = re.compile(r"[.!?。！？][\"'”’)\]]*$")
_RUNS_ON = re.compile(r"(?:[,;]|\b(?:and|or))$")
_END = re.compile(r"(?<=[.!?])[\"'”’)\]]* |(?<=[。！？]) ?")
_ABBREVIATION = re.compile(
    r"(?:\b[^\W\d_]|\b(?:mrs?|ms|dr|st|nos?|art|sec|para|approx|ca|cf|vs|max|min|incl|excl|rs|fr|kr))\.$", re.IGNORECASE
)
_NEGATION = re.compile(
    r"\b(?:no|not|non|never|cannot|without|except\w*|exclu\w+|ineligible|prohibited|forbidden)\b|n['’]t\b",
    re.IGNORECASE,
)


class Sentence(NamedTuple):
    """One sentence of a policy. That of a list's item begins with the words that lead into the list."""

    number: int
    text: str
    section: str  # the heading above it


class _Block(NamedTuple):
    """A heading, a paragraph, an item of a list or a row of a table."""

    text: str
    depth: int  # 0 for a paragraph; for an item, more the further it is indented; below 0 for a heading


def sentence_key(text: str) -> str:
    """The same whatever the case, spacing, emphasis, kinds of quotes and dashes, or closing stop or comma."""
    return folded(_EMPHASIS.sub("", text)).casefold().rstrip(".;,")


def sentences_of(text: str) -> tuple[Sentence, ...]:
    """In order. One that stands twice is listed once."""
    return tuple(by_key(text).values())


@lru_cache(4)
def by_key(text: str) -> Mapping[str, Sentence]:
    found: dict[str, Sentence] = {}
    for section, lead, words in _passages(list(_blocks(text))):
        for sentence in _split(words):
            whole = f"{lead} {sentence}".lstrip()
            found.setdefault(sentence_key(whole), Sentence(len(found) + 1, whole, section))
    return found


def _blocks(text: str) -> Iterator[_Block]:
    """Lines that were only wrapped are joined again, also across the empty line of a page break."""
    lines = text.splitlines()
    width = min(max(map(len, lines), default=0), 100)
    parts: list[str] = []
    depth, gap = 0, False
    for raw in lines:
        if not any(map(str.isalnum, line := _EMPHASIS.sub("", raw).strip().lstrip("> "))):
            gap = True
            continue
        heading, marker = _HEADING.match(line), _MARKER.match(line)
        if parts and (heading or marker or depth < 0 or not _continues(parts[-1], line, gap, width)):
            yield _Block(" ".join(" ".join(parts).split()), depth)
            parts = []
        if not parts:
            indent = len(raw.expandtabs()) - len(raw.expandtabs().lstrip())
            depth = heading[0].count("#") - 7 if heading else 1 + indent if marker else 0
        start = heading or marker
        parts.append(line[start.end() :] if start else line)
        gap = False
    if parts:
        yield _Block(" ".join(" ".join(parts).split()), depth)


def _continues(last: str, line: str, gap: bool, width: int) -> bool:
    if _TABLE_ROW.match(line) or (gap and (_CLOSED.search(last) or last.endswith((":", ";")))):
        return False
    if line[0].islower():
        return True
    was_wrapped = len(last) + len(line.split()[0]) >= 0.6 * width
    return not last.endswith(":") and (was_wrapped or (not gap and bool(_NEGATION.search(last))))


def _passages(blocks: list[_Block]) -> Iterator[tuple[str, str, str]]:
    """Each block's words, with its section and with what leads into it: "We do not refund:", or "Not refundable"."""
    section, leads = "", list[_Block]()
    for place, block in enumerate(blocks):
        before, after = blocks[place - 1], blocks[place + 1] if place + 1 < len(blocks) else None
        while leads and not _is_under(leads[-1], before, block):
            leads.pop()
        lead = " ".join(each.text for each in leads)
        if block.depth < 0:
            section = block.text
            leads += [block._replace(text=f"{section.rstrip(':')}:")] * bool(_NEGATION.search(section))
        elif after and _leads_in(block, after):
            *earlier, last = _split(block.text)
            yield section, lead, " ".join(earlier)
            leads.append(block._replace(text=last))
        else:
            yield section, lead, block.text


def _leads_in(block: _Block, after: _Block) -> bool:
    opens = block.text.endswith(":") or (after.depth > block.depth and not _CLOSED.search(block.text))
    return opens and _is_under(block, block, after)


def _is_under(lead: _Block, before: _Block, block: _Block) -> bool:
    """The items of a list in Word come as plain paragraphs. Only their punctuation tells where the list ends."""
    if block.depth or lead.depth:
        return block.depth > lead.depth
    is_open = not (_CLOSED.search(block.text) or block.text.endswith(":")) or block.text[0].islower()
    return not before.depth and (before.text.endswith(":") or is_open or bool(_RUNS_ON.search(before.text)))


def _split(words: str) -> Iterator[str]:
    start = 0
    for end in _END.finditer(words):
        goes_on = words[end.end() : end.end() + 1].islower()
        if not (goes_on or _ABBREVIATION.search(words, max(start, end.start() - 8), end.start())):
            yield words[start : end.end()].strip()
            start = end.end()
    if rest := words[start:].strip():
        yield rest
