"""What the check and the rule proposer agree on: when a label names a figure, and which figures make one chart."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from solvi_engine.charts.text.figure import Figure
from solvi_engine.charts.text.numbers import unit_of
from solvi_engine.charts.text.phrases import Phrase, key_of
from solvi_engine.charts.text.vocabulary import MEASURES
from solvi_engine.core.quotes import find_quote

_JOINING = frozenset(("in", "of", "for", "at", "on", "the", "s"))
_WORD = re.compile(r"\w+")


def naming(figure: Figure, key: str, shared: bool = False) -> Phrase | None:
    """The phrase by which a label names a figure. A label may join several, as "Asia revenue, 2023" does.

    With `shared`, the phrases that the figure takes over from other words count as its own.
    """
    phrases = [*figure.own, *figure.shared] if shared else figure.own
    for each in phrases:
        if key in each.keys:
            return each
    if " " not in key or not (inside := [each for each in phrases if any(form in key for form in each.keys)]):
        return None
    rest, found = key, []
    forms = [(form, each) for each in (*figure.own, *figure.shared) for form in each.keys if form in key]
    for form, each in sorted(forms, key=lambda pair: -len(pair[0])):
        rest, count = re.subn(rf"(?<![\w-]){re.escape(form)}(?![\w-])", " ", rest)
        found += [each] * (count and each in inside)
    left = [word for word in _WORD.findall(rest) if word not in _JOINING and word != figure.sense.verb]
    if found and all(MEASURES.get(word) == figure.measure for word in left):
        return min(found, key=lambda each: (each.role == "period", each.weak))
    return None


def counted(figure: Figure) -> str:
    """The kind of thing that a figure without a unit counts."""
    return unit_of(figure.noun.rpartition(" ")[2])


def in_unit(figure: Figure, unit: str) -> bool:
    """Whether a chart's unit is the figure's. A count needs none."""
    unit, *per = re.split(r" (?:per|an?) ", unit)
    if per and per != [figure.per]:
        return False
    if figure.unit:
        return unit_of(unit) == figure.unit
    return not unit or unit_of(unit) in (counted(figure), unit_of(figure.noun))


@lru_cache(256)
def measures_in(text: str) -> frozenset[str]:
    return frozenset(MEASURES[word] for word in _WORD.findall(text.casefold()) if word in MEASURES)


def measures(figure: Figure, wanted: frozenset[str]) -> bool:
    return figure.measure in wanted or (figure.measure == "earnings" and bool(wanted & {"revenue", "profit"}))


def title_holds(title: str, source: str) -> bool:
    """Whether the title is a phrase of the source, apart from an ending such as "by region" or "over time"."""
    phrase = re.sub(r" (?:by [a-z]+|over time)$", "", key_of(title))
    return not phrase or find_quote(source.casefold(), phrase) is not None


def misfits(points: Sequence[tuple[Figure, Phrase]], names: Iterable[str]) -> dict[Figure, str]:
    """The figures that are of another kind than most, each with the reason. `names` are the labels and series."""
    named = measures_in(" ".join(names))
    present = [figure.measure for figure, _ in points if figure.measure in ("revenue", "profit")]

    def measure(figure: Figure, phrase: Phrase) -> str | None:
        found = present[0] if present and figure.measure == "earnings" else figure.measure
        return None if found in named or phrase.role == "measure" else found or None

    things = all(phrase.role in ("thing", "measure") for _, phrase in points)  # the labels say what is counted
    aspects: dict[str, list[object]] = {
        "Changes and amounts cannot share a chart.": [figure.sense.change for figure, _ in points],
        "Expected and actual figures cannot share a chart.": [figure.sense.planned for figure, _ in points],
        "It is a rate over another period.": [figure.per or None for figure, _ in points],
        "In the source this number measures something else.": [measure(*point) for point in points],
        "It counts something else.": [
            None if figure.unit or things else counted(figure) or None for figure, _ in points
        ],
    }
    odd: dict[Figure, str] = {}
    for reason, values in aspects.items():
        if len(set(values) - {None}) > 1:
            stated = {
                figure: value
                for (figure, _), value in zip(points, values, strict=True)
                if value is not None and figure not in odd
            }
            usual = Counter(stated.values()).most_common(1)
            odd |= {figure: reason for figure, value in stated.items() if value != usual[0][0]}
    return odd
