"""Checks a proposed chart against its source. A point that cannot be verified is dropped, never corrected."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from solvi_engine.charts.leaving import left_out
from solvi_engine.charts.matching import in_unit, measures, measures_in, misfits, naming, title_holds
from solvi_engine.charts.spec import POWERS, ChartSpec, Point, Series
from solvi_engine.charts.text.figure import Figure
from solvi_engine.charts.text.numbers import YEAR, unit_of
from solvi_engine.charts.text.phrases import Phrase, key_of
from solvi_engine.charts.text.reading import read_figures
from solvi_engine.core.quotes import find_quote
from solvi_engine.core.wording import shown
from solvi_engine.specialist import Checked, Issue

_YEAR = re.compile(rf"\b{YEAR}\b")


class Unsupported(Exception):
    """A point is not supported by the source. The arguments are the issue's code and its message."""


class Support(NamedTuple):
    """A proposed point, with the figure and the phrase of the source that bear it out."""

    row: int
    place: int
    point: Point
    figure: Figure
    phrase: Phrase


def check_chart(spec: ChartSpec, source: str) -> Checked:
    """Keep the points that the source supports. A line or pie that they do not justify becomes a bar chart."""
    title = spec.title if title_holds(spec.title, source) else ""
    chart = spec.model_copy(update={"title": title, "unit": _unit_shown(spec.unit), "series": []})
    supports, refusals = _supports(spec, title, source)
    issues = (
        [Issue("dropped", "title_not_in_source", f"The source does not say {shown(spec.title)}.", "title")]
        if title != spec.title
        else []
    )
    for (row, place), (code, message) in sorted(refusals.items()):
        point = spec.series[row].points[place]
        said = f"{shown(point.label)}, {chart.said(point.value)}: {message}"
        issues.append(Issue("dropped", code, said, f"series[{row}].points[{place}]"))
    kept = []
    for row, series in enumerate(spec.series):
        points = []
        for _, _, point, figure, _ in (support for support in supports if support.row == row):
            start, end, value = figure.number.start, figure.number.end, value_in(figure, spec.scale)
            points.append(Point(label=" ".join(point.label.split()), value=value, quote=source[start:end]))
            kept.append(f"{series.name} {point.label} = {chart.said(value)} (characters {start} to {end})".strip())
        if points:
            chart.series.append(Series(name=series.name, points=points))
    used = [support.figure for support in supports]
    omitted = left_out(source, used, chart)
    lines = [f"{shown(each.text)} in {shown(each.passage, 120)}: {each.reason}." for each in omitted]
    if not used:
        return Checked(
            None, [*issues, Issue("blocked", "nothing_verified", "No number could be verified.")], left_out=lines
        )
    if fault := _wrong_kind(chart, used, read_figures(source)):
        issues.append(Issue("changed", fault[0], f"{fault[1]} It is drawn as bars.", "kind"))
        chart.kind = "bar"
    meta = {
        "dropped": len(refusals),
        "spans": [[figure.number.start, figure.number.end] for figure in used],
        "left_out": [
            {"text": each.text, "start": each.start, "end": each.end, "reason": each.reason} for each in omitted
        ],
        "nature": _nature(used, spec.unit),
    }
    return Checked(chart, issues, kept, meta, lines)


def value_in(figure: Figure, scale: str) -> Decimal:
    """A figure in a chart's scale. The digits are the source's, so a proposer cannot add precision."""
    power = next(power for name, power in POWERS.items() if name == scale)
    value = figure.size.scaleb(-power)
    return value if figure.number.power == power else Decimal(f"{value.normalize():f}")


def _supports(spec: ChartSpec, title: str, source: str) -> tuple[list[Support], dict[tuple[int, int], tuple[str, str]]]:
    """The points that are verified; and for the others, by series and place, the issue's code and message."""
    supports: list[Support] = []
    refusals = {}
    seen: set[object] = set()
    for row, series in enumerate(spec.series):
        twin = any(key_of(spec.series[support.row].name) == key_of(series.name) for support in supports)
        for place, point in enumerate(series.points):
            try:
                figure, phrase = _support(point, series, spec, title, source)
                if twin or figure in seen or (row, key_of(point.label)) in seen:
                    raise Unsupported("repeated", "Its label or its number is in the chart already.")
            except Unsupported as refusal:
                refusals[row, place] = refusal.args
                continue
            seen |= {figure, (row, key_of(point.label))}
            supports.append(Support(row, place, point, figure, phrase))
    names = [*(series.name for series in spec.series), *(support.point.label for support in supports)]
    odd = misfits([(support.figure, support.phrase) for support in supports], names)
    owned = any(support.phrase.named for support in supports)
    for row, place, _, figure, phrase in supports:
        if figure in odd:
            refusals[row, place] = ("measure_mismatch", odd[figure])
        elif owned and phrase.weak and any(each.named for each in figure.own):
            refusals[row, place] = ("label_mismatch", "The label says what is measured, and not whose figure it is.")
    return [support for support in supports if (support.row, support.place) not in refusals], refusals


def _support(point: Point, series: Series, spec: ChartSpec, title: str, source: str) -> tuple[Figure, Phrase]:
    """Find the figure of the source that supports this point, and the phrase that labels it, or raise Unsupported."""

    def narrowed(found: list[Figure], code: str, message: str) -> list[Figure]:
        if not found:
            raise Unsupported(code, message)
        return found

    figures, size, label = read_figures(source), point.value.scaleb(POWERS[spec.scale]), key_of(point.label)
    found = [each for each in figures if each.number.value == abs(point.value) or abs(each.size) == abs(size)]
    found = narrowed(found, "number_not_in_source", "The source does not have this number.")
    if point.quote:
        quote = find_quote(source, point.quote)
        inside = [each for each in found if quote and quote.start < each.number.end and each.number.start < quote.end]
        found = narrowed(inside, "quote_not_in_source", "Its quote is not in the source, or lacks the number.")
    doubt = next((each.doubt for each in found if naming(each, label)), found[0].doubt)
    found = [each for each in found if naming(each, label) and not each.doubt]
    if doubt:
        narrowed(found, "ambiguous", f"It is not clear enough: {doubt}.")
    narrowed(found, "label_mismatch", "The source does not give this number for this label.")
    first = found[0]
    if not (found := [each for each in found if each.size == size and in_unit(each, spec.unit)]):
        says = f"The source says {shown(source[first.number.start : first.number.end])}"
        if abs(first.size) != abs(size):
            raise Unsupported("scale_mismatch", f"{says}, which is another scale.")
        if first.size != size:
            raise Unsupported(
                "sign_mismatch", f"{says}, and its words make it {'negative' if first.size < 0 else 'positive'}."
            )
        raise Unsupported("unit_mismatch", f"{says}, in {first.unit or first.noun or 'no unit'}.")
    alike = [
        each
        for each in figures
        if each.unit == found[0].unit
        and not each.doubt
        and naming(each, label, each.sentence == found[0].sentence)
        and in_unit(each, spec.unit)
    ]
    if series.name or len(spec.series) > 1:
        alike = [each for each in alike if _is_of_series(each, series.name)]
        found = narrowed(
            [each for each in found if each in alike],
            "series_mismatch",
            f"The source does not give it for {shown(series.name)}.",
        )
    if (wanted := measures_in(series.name) or measures_in(title)) and not measures_in(point.label):
        named = wanted | measures_in(" ".join(each.label for each in series.points))
        alike = [each for each in alike if measures(each, named)]
        found = narrowed(
            [each for each in found if each in alike],
            "measure_mismatch",
            "In the source this number measures something else.",
        )
    if len(years := set(_YEAR.findall(title))) == 1:
        alike = [each for each in alike if _years(each) <= years]
        found = narrowed(
            [each for each in found if each in alike],
            "measure_mismatch",
            "In the source this number is for another year.",
        )
    figure = found[0]
    if any(each.size != size and _same_kind(each, figure) for each in alike):
        raise Unsupported("ambiguous", "The source gives another number for the same label.")
    phrase = naming(figure, label)
    assert phrase
    return figure, phrase


def _same_kind(one: Figure, other: Figure) -> bool:
    changes = {one.sense.change, other.sense.change} - {None}
    return len(changes) < 2 and (one.sense.planned, one.measure) == (other.sense.planned, other.measure)


def _years(figure: Figure) -> set[str]:
    return {
        year for each in (*figure.own, *figure.shared) if each.role == "period" for year in _YEAR.findall(each.keys[0])
    }


def _is_of_series(figure: Figure, name: str) -> bool:
    key = key_of(name)
    return bool(naming(figure, key, shared=True)) or (" " not in key and measures(figure, measures_in(key)))


def _nature(used: Sequence[Figure], unit: str) -> str:
    """What a reader must know of the figures besides their unit, such as "Expected change"."""
    change = any(figure.sense.change for figure in used)
    per = next((f"per {figure.per}" for figure in used if figure.per and figure.per not in unit), "")
    return " ".join(filter(None, ("expected" * used[0].sense.planned, "change" * change, per)))


def _wrong_kind(chart: ChartSpec, used: Sequence[Figure], figures: Sequence[Figure]) -> tuple[str, str] | None:
    """The issue's code and message if the verified points do not make a valid line or pie."""
    if chart.kind == "line":
        labels = [point.label for point in chart.series[0].points]
        starts = [figure.number.start for figure in used[: len(labels)]]
        if len(labels) < 2 or any([point.label for point in series.points] != labels for series in chart.series):
            return "line_incomplete", "A line needs two points or more, with the same labels in each series."
        in_order = labels == sorted(labels, key=int) if all(map(str.isdecimal, labels)) else starts == sorted(starts)
        return None if in_order else ("line_out_of_order", "The points of a line must be in order.")
    if chart.kind != "pie":
        return None
    if len(chart.series) > 1 or len(used) < 2 or any(figure.size <= 0 or figure.sense.change for figure in used):
        return "pie_does_not_add_up", "A pie has one series of two or more positive parts."
    totals = [
        each.size
        for each in figures
        if each.total and each not in used and each.unit == used[0].unit and not each.doubt
    ]
    if any(adds_up(used, whole) for whole in ([Decimal(100)] if chart.unit == "%" else totals)):
        return None
    whole = "100%" if chart.unit == "%" else "a total that the source states"
    made = chart.said(sum((point.value for point in chart.series[0].points), Decimal()))
    return "pie_does_not_add_up", f"The parts make {made}, which is not {whole}."


def adds_up(parts: Sequence[Figure], whole: Decimal) -> bool:
    """Whether the parts make the whole, as far as their rounding allows."""
    rounding = sum(Decimal(5).scaleb(int(figure.size.as_tuple().exponent) - 1) for figure in parts)
    return abs(sum(figure.size for figure in parts) - whole) <= min(rounding, whole / 100)


def _unit_shown(unit: str) -> str:
    return unit_of(unit) if len(unit_of(unit)) == 1 and not unit_of(unit).isalpha() else " ".join(unit.split())
