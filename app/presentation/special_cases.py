"""Cases that need more than a list of fields: documents with their quotes, and pairs side by side."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.public import NOT_STATED, DecisionTrace, Option, Pairs, Quote, attempts_of, find_quote, line_around
from solvi_workbench.presentation.cards import spec_at
from solvi_workbench.presentation.markup import cell, render

Pieces = list[tuple[str, str]]  # a text in parts, each with the reason why it is marked, if it is
MOST_MARKED = 20  # places of one value
_WORD = re.compile(r"([^\W_]+(?:[-/.][^\W_]+)*)")


def special_case(
    workspace: sv.Workspace, version: str | None, trace: DecisionTrace, question: str | None
) -> Markup | None:
    """The case as HTML, or None for an ordinary one. With no `question`, the quotes of all questions are marked."""
    if version is None:
        return None
    asked = [each for each in workspace.versions.body(version).questions if question in (None, each.name)]
    if (spec := spec_at(workspace, version)) and spec.settings.pairs:
        return _pair(spec.settings.pairs, trace)
    if asked[0].answer.kind == "text" and list(trace.input) == ["problem", "candidates", "stopped"]:
        return render("special_cases.search", trace.input["problem"], attempts_of(trace.input, trace.facts))
    quotes = {each.name: quote for each in asked if (quote := _quote(each, trace, suggest=question is not None))}
    sources = [each.answer.source for each in asked if each.answer.is_quote] + [q.source for q in quotes.values()]
    if not sources or not isinstance(text := trace.input.get(sources[0]), str):
        return None
    others = {name: value for name, value in trace.input.items() if name != sources[0]} | trace.facts
    marked = {name: quote for name, quote in quotes.items() if quote.source == sources[0]}
    return render("special_cases.document", sources[0], _highlighted(text, marked), others)


def _quote(question: sv.Question, trace: DecisionTrace, suggest: bool) -> Quote | None:
    """The quote to mark: the verdict's own, or if a person must decide, the likeliest passage."""
    verdict = trace.answers[question.name]
    if question.answer.kind != "span" or verdict.by != "human" or not suggest:
        return verdict.quote
    text, second = cell(trace.input.get(question.answer.source)), verdict.slow and verdict.slow.answer
    offered = (str(answer) for answer in (second, *dict(verdict.candidates)) if answer and answer != NOT_STATED)
    return verdict.quote or find_quote(text, next(offered, ""), question.answer.source)


def offered_values(
    question: sv.Question, trace: DecisionTrace, chances: Mapping[Option, float]
) -> list[dict[str, Any]]:
    """A field's candidates for the desk, each with the places that state it, the likeliest first."""
    answer, offered = question.answer, []
    if answer.kind != "field" or not isinstance(text := trace.input.get(answer.source), str):
        return []

    def in_browser(place: int) -> int:
        """It drops some characters as it reads HTML, and counts in UTF-16."""
        return len(text[:place].replace("\r\n", "\n").replace("\0", "").encode("utf-16-le", "replace")) // 2

    verdict = trace.answers[question.name]
    best = verdict.quote and verdict.quote.start
    for value, chance in chances.items():
        places = sorted(answer.notation.places(value, text), key=lambda place: place[0] != best)[:MOST_MARKED]
        if places and value != NOT_STATED:
            shown = {"line": line_around(text, *places[0]), "places": [list(map(in_browser, each)) for each in places]}
            second = bool(verdict.slow and verdict.slow.answer == value)
            offered.append({"value": value, "chance": chance, "second": second, **shown})
    return offered


def _highlighted(text: str, quotes: Mapping[str, Quote]) -> Pieces:
    cuts = sorted({0, len(text), *(end for quote in quotes.values() for end in (quote.start, quote.end))})
    return [
        (text[start:end], ", ".join(name for name, quote in quotes.items() if quote.start <= start < quote.end))
        for start, end in pairwise(cuts)
    ]


def _pair(pairs: Pairs, trace: DecisionTrace) -> Markup:
    values = [[cell(trace.input.get(field[side])) for field in pairs.fields] for side in (1, 2)]
    words = [{_plain(word) for value in side for word in _WORD.findall(value)} for side in values]
    rows = [
        (field[0], [_differing(left, words[1]), _differing(right, words[0])])
        for field, left, right in zip(pairs.fields, *values, strict=True)
    ]
    paired = {name for field in pairs.fields for name in field[1:]}
    return render("special_cases.pair", rows, {k: v for k, v in trace.input.items() if k not in paired} | trace.facts)


def _differing(text: str, others: set[str]) -> Pieces:
    parts = enumerate(_WORD.split(text))  # every second part is a word
    return [(part, "Only here" if at % 2 and _plain(part) not in others else "") for at, part in parts if part]


def _plain(word: str) -> str:
    return re.sub("[-/]", "", word).casefold()
