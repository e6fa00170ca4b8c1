"""Checks a proposed chart against its source. A point that cannot be verified is dropped, never corrected."""

import re
from collections.abc import Sequence
from decimal import Decimal

from solvi_engine.charts.first.reading import YEAR, Amount, names_in, read_amounts, unit_of
from solvi_engine.charts.spec import POWERS, ChartSpec, Point, Series
from solvi_engine.core.quotes import find_quote, folded
from solvi_engine.core.wording import shown
from solvi_engine.specialist import Checked, Issue

# Common things that a number measures. They are told apart so that a profit is not charted as revenue.
MEASURE = re.compile(
    r"\b(revenue|sale|profit|cost|loss|income|expense|margin|debt|budget|spending|price|headcount|earning)(?:e?s)?\b",
    re.I,
)
_YEAR_LAST = re.compile(rf" {YEAR}$")


class Refused(Exception):
    """A point is not supported by the source. The arguments are the issue's code and its message."""


def check_chart(spec: ChartSpec, source: str) -> Checked:
    """Keep the points that the source supports. A line or pie that they do not justify becomes a bar chart."""
    issues = []
    title = spec.title if title_holds(spec.title, source) else ""
    if title != spec.title:
        issues.append(Issue("dropped", "title_not_in_source", f"The source does not say {shown(spec.title)}.", "title"))
    chart = spec.model_copy(update={"title": title, "unit": _unit_shown(spec.unit), "series": []})
    used: dict[Amount, Point] = {}
    kept = []
    for row, series in enumerate(spec.series):
        points: dict[str, Point] = {}
        labels = [_key(point.label) for point in series.points]
        twin = any(_key(other.name) == _key(series.name) for other in chart.series)
        for place, (label, point) in enumerate(zip(labels, series.points, strict=True)):
            try:
                amount = _support(point, series, labels, spec, title, source)
                if twin or amount in used or label in points:
                    raise Refused("repeated", "Its label or its number is in the chart already.")
            except Refused as refusal:
                code, message = refusal.args
                said = f"{shown(point.label)}, {chart.said(point.value)}: {message}"
                issues.append(Issue("dropped", code, said, f"series[{row}].points[{place}]"))
                continue
            # The digits are taken from the source, so a proposer cannot add precision.
            value = amount.value if amount.scale == spec.scale else amount.size.scaleb(-POWERS[spec.scale]).normalize()
            used[amount] = Point(
                label=" ".join(point.label.split()), value=value, quote=source[amount.start : amount.end]
            )
            points[label] = used[amount]
            kept.append(
                f"{series.name} {point.label} = {chart.said(value)} (characters {amount.start} to {amount.end})"
            )
        if points:
            chart.series.append(Series(name=series.name, points=list(points.values())))
    if not used:
        return Checked(None, [*issues, Issue("blocked", "nothing_verified", "No number could be verified.")])
    if fault := _wrong_kind(chart, list(used), read_amounts(source)):
        issues.append(Issue("changed", fault[0], f"{fault[1]} It is drawn as bars.", "kind"))
        chart.kind = "bar"
    dropped = sum(len(series.points) for series in spec.series) - len(used)
    spans = [[amount.start, amount.end] for amount in used]
    return Checked(chart, issues, [line.strip() for line in kept], {"dropped": dropped, "spans": spans})


def title_holds(title: str, source: str) -> bool:
    """Whether the title is a phrase of the source, apart from an ending such as "by region" or "over time"."""
    phrase = re.sub(r" (?:by [a-z]+|over time)$", "", _key(title))
    return not phrase or find_quote(source.casefold(), phrase) is not None


def measure_of(amount: Amount, source: str) -> str | None:
    """What the number measures: the last measure in its clause, or else the last one shortly before it."""
    found = MEASURE.findall(amount.words) or MEASURE.findall(source, max(0, amount.start - 2_000), amount.start)
    return str(found[-1]).lower() if found else None


def _support(point: Point, series: Series, labels: list[str], spec: ChartSpec, title: str, source: str) -> Amount:
    """Find the number in the source that supports this point, or raise Refused.

    `labels` are the normalised labels of the point's series.
    """

    def narrowed(found: list[Amount], code: str, message: str) -> list[Amount]:
        if not found:
            raise Refused(code, message)
        return found

    size, unit = point.value.scaleb(POWERS[spec.scale]), unit_of(spec.unit)
    found = [amount for amount in read_amounts(source) if amount.value == point.value or amount.size == size]
    found = narrowed(found, "number_not_in_source", "The source does not have this number.")
    if point.quote:
        quote = find_quote(source, point.quote)
        inside = [a for a in found if quote and quote.start < a.end and a.start < quote.end]
        found = narrowed(inside, "quote_not_in_source", "Its quote is not in the source, or lacks the number.")
    label = _key(point.label)
    labelled = [amount for amount in found if _has_label(amount, label)]
    found = narrowed(labelled, "label_mismatch", "The source does not give this number for this label.")
    found = narrowed([a for a in found if not a.doubt], "ambiguous", f"It is not clear enough: {found[0].doubt}.")
    others = [other for other in labels if other not in label]
    alone = [amount for amount in found if not _has_label(amount, *others)]
    found = narrowed(alone, "ambiguous", "Its clause names another of the labels too.")
    says = f"The source says {shown(source[found[0].start : found[0].end])}"
    found = narrowed([a for a in found if a.size == size], "scale_mismatch", f"{says}, which is another scale.")
    same_unit = [a for a in found if a.unit == unit or (not unit and a.unit == label)]
    found = narrowed(same_unit, "unit_mismatch", f"{says}, in {found[0].unit or 'no unit'}.")
    if series.name or len(spec.series) > 1:
        named = [amount for amount in found if _is_of_series(amount, series.name, spec, source)]
        found = narrowed(named, "series_mismatch", f"The source does not give it for {shown(series.name)}.")
    if measures := {word.lower() for word in MEASURE.findall(series.name) or MEASURE.findall(title)}:
        measured = [a for a in found if measure_of(a, source) in measures or MEASURE.search(point.label)]
        found = narrowed(measured, "measure_mismatch", "In the source this number measures something else.")
    if years := set(re.findall(rf"\b{YEAR}\b", title)):
        dated = [a for a in found if set(re.findall(rf"\b{YEAR}\b", a.words)) <= years or len(years) > 1]
        found = narrowed(dated, "measure_mismatch", "In the source this number is for another year.")
    return found[0]


def _has_label(amount: Amount, *keys: str) -> bool:
    """Whether its clause has one of these labels in full: "America" does not match "South America"."""
    words = _key(amount.words)
    for key in keys:
        if key not in words or "#" in key or not any(map(str.isalnum, key)):
            continue
        names = [_key(name) for name in names_in(amount.words)]
        undated = [_YEAR_LAST.sub("", name) for name in names]
        whole = key in names or key in undated or not any(find_quote(name, key) for name in undated)
        if whole and re.search(rf"(?<![\w-]){re.escape(key)}(?![\w-])", words):
            return True
    return False


def _is_of_series(amount: Amount, name: str, spec: ChartSpec, source: str) -> bool:
    """Whether the series' name is in the number's clause, or is the last series name or year before it."""
    if not name.strip():
        return False
    if _has_label(amount, _key(name)):
        return True
    rivals = [YEAR] if re.fullmatch(YEAR, name) else [re.escape(_key(s.name)) for s in spec.series if s.name.strip()]
    pattern = re.compile(rf"\b(?:{'|'.join(sorted(rivals, key=len, reverse=True))})\b")
    before = pattern.findall(_key(source[: amount.start].rpartition("\n\n")[2]))
    return not pattern.search(_key(amount.words)) and before[-1:] == [_key(name)]


def _wrong_kind(chart: ChartSpec, used: Sequence[Amount], amounts: Sequence[Amount]) -> tuple[str, str] | None:
    """The issue's code and message if the verified points do not make a valid line or pie."""
    if chart.kind == "line":
        labels = [point.label for point in chart.series[0].points]
        starts = [amount.start for amount in used[: len(labels)]]
        if len(labels) < 2 or any([point.label for point in series.points] != labels for series in chart.series):
            return "line_incomplete", "A line needs two points or more, with the same labels in each series."
        in_order = labels == sorted(labels, key=int) if all(map(str.isdecimal, labels)) else starts == sorted(starts)
        return None if in_order else ("line_out_of_order", "The points of a line must be in order.")
    if chart.kind != "pie":
        return None
    if len(chart.series) > 1 or len(used) < 2 or any(amount.size <= 0 for amount in used):
        return "pie_does_not_add_up", "A pie has one series of two or more positive parts."
    total = sum(amount.size for amount in used)
    rounding = sum(Decimal(5).scaleb(int(amount.size.as_tuple().exponent) - 1) for amount in used)
    wholes = [Decimal(100)] if chart.unit == "%" else totals(amounts, used)
    if any(abs(total - whole) <= min(rounding, whole / 100) for whole in wholes):
        return None
    whole = "100%" if chart.unit == "%" else "a total that the source states"
    made = chart.said(sum((point.value for point in chart.series[0].points), Decimal()))
    return "pie_does_not_add_up", f"The parts make {made}, which is not {whole}."


def totals(amounts: Sequence[Amount], parts: Sequence[Amount]) -> list[Decimal]:
    return [a.size for a in amounts if a not in parts and a.unit == parts[0].unit and is_total(a) and not a.doubt]


def is_total(amount: Amount) -> bool:
    return re.search(r"\b(?:total\w*|overall|altogether|in all)\b", amount.words, re.I) is not None


def _unit_shown(unit: str) -> str:
    return unit_of(unit) if len(unit_of(unit)) == 1 and not unit_of(unit).isalpha() else " ".join(unit.split())


def _key(text: str) -> str:
    return folded(text).casefold()
