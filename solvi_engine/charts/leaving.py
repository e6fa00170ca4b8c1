"""The figures of a source that a chart leaves out."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from solvi_engine.charts.spec import ChartSpec
from solvi_engine.charts.text.figure import Figure
from solvi_engine.charts.text.numbers import MONTH, SPELLED, YEAR
from solvi_engine.charts.text.reading import read_figures

_DIGITS = re.compile(rf"(?<![\w.,])(?<![^\W\d]-)(?:\d+(?:[-–.,:/]\d+)*\w*|{SPELLED})")
# After these words, four digits are plainly a year.
_BEFORE_DATE = re.compile(
    rf"(?:\b(?i:in|during|since|until|fiscal|year|of|by|from|for|to|with)|[QH]\d|{MONTH}(?: \d+,)?) $"
)


class Omission(NamedTuple):
    start: int
    end: int
    text: str
    passage: str  # with some words on each side
    reason: str


def left_out(source: str, used: Sequence[Figure], chart: ChartSpec) -> list[Omission]:
    """Every figure that is not drawn, and any other number that is neither a date nor part of a label."""
    figures = read_figures(source)
    reasons = {(figure.number.start, figure.number.end): _why(figure, used) for figure in figures if figure not in used}
    starts = [figure.number.start for figure in figures]
    written = " ".join(
        [chart.title, *(text for each in chart.series for text in (each.name, *(p.label for p in each.points)))]
    )
    in_labels = set(_DIGITS.findall(written))
    for found in _DIGITS.finditer(source):
        at = bisect_right(starts, found.start()) - 1
        if at >= 0 and found.start() < figures[at].number.end < found.end():  # "3-5"
            number = figures[at].number
            reasons[number.start, found.end()] = reasons.pop((number.start, number.end), "it was not read as an amount")
        elif (
            (at < 0 or figures[at].number.end <= found.start())
            and found[0] not in in_labels
            and not _is_date(found, source)
        ):
            reasons[found.span()] = "it was not read as an amount"
    return [
        Omission(start, end, source[start:end], _passage(source, start, end), reason)
        for (start, end), reason in sorted(reasons.items())
    ]


def _why(figure: Figure, used: Sequence[Figure]) -> str:
    if used and figure.unit != used[0].unit and not figure.number.doubt:
        return "it is in another unit"
    if figure.doubt:
        return figure.doubt
    if figure.total:
        return "it is a total"
    if not figure.own:
        return "no label for it is established"
    if used and figure.sense.planned != used[0].sense.planned:
        return "it is expected, not actual" if figure.sense.planned else "it is actual, not expected"
    return "no verified point has it"


def _is_date(found: re.Match[str], source: str) -> bool:
    before = source[max(0, found.start() - 20) : found.start()]
    if re.match(rf"{YEAR}(?!\d)", found[0]):
        return bool(_BEFORE_DATE.search(before))
    marker = not before.rpartition("\n")[2].strip()
    return len(found[0]) < 6 and bool(
        re.search(rf"\b(?:on|by|of) {MONTH} $", before)
        or re.match(rf" {MONTH}" + r"|[.)] " * marker, source[found.end() : found.end() + 12])
    )


def _passage(source: str, start: int, end: int) -> str:
    before = re.split(r"[.;,!?]\s|\n", source[max(0, start - 60) : start])[-1]
    after = re.split(r"[.;,!?](?:\s|$)|\n", source[end : end + 60])[0]
    before = before.partition(" ")[2] if len(before) == 60 else before
    after = after.rpartition(" ")[0] if len(after) == 60 else after
    return " ".join(f"{before}{source[start:end]}{after}".split())
