"""A verified chart as SVG. The same chart gives the same bytes: no clock, locale, font metric or random id is used."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from html import escape
from textwrap import wrap

from solvi_engine.charts.spec import CURRENCIES, ChartSpec
from solvi_engine.core.wording import counted

# In pixels. The width is fixed to suit a column of text, and the height follows from the content.
WIDTH, MARGIN = 720, 28
# A generous width of one character in pixels. Real font metrics would make the output differ between machines.
CHAR_WIDTH = 7.4
# So many of the figures that are left out are named under the chart. The report has them all.
MOST_LISTED = 24
# The colours of text, of secondary text and of grid lines.
INK, SOFT, RULE = "#1a2033", "#596380", "#dfe3ee"
COLOURS = ("#3d51d4", "#d9730d", "#0c8a6a", "#b0419b", "#2b8cbe", "#8a6d1d", "#c2384a", "#667085")
# Lines differ by more than colour, for colour-blind readers and for print.
DASHES = ("none", "7 4", "2 4", "10 4 2 4", "14 5", "4 4")
# Characters that XML forbids, even when escaped.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_UNSAFE = re.compile(f"[&<>\"']|{_NOT_XML.pattern}")
# SVG elements, and the y coordinate at which they end.
Drawn = tuple[list[str], float]


def draw(chart: ChartSpec, dropped: int = 0, omitted: Sequence[str] = (), nature: str = "", cut: bool = False) -> str:
    """The chart as SVG.

    Args:
        chart: The verified chart.
        dropped: How many proposed points failed the check, for a note.
        omitted: The figures of the source that are not drawn, for a note.
        nature: What the figures are, such as "change", for the caption.
        cut: Whether long labels are cut short and not wrapped, as in the runs of version 1.
    """
    title = chart.title or chart.series[0].name * (len(chart.series) == 1) or "Figures from the text"
    lines = _wrapped(title, 58)
    parts = [_text(MARGIN, 42 + 24 * n, line, font_size=19, font_weight=650) for n, line in enumerate(lines)]
    top = 40.0 + 24 * len(lines)
    named = chart.series[0].name if chart.title and len(chart.series) == 1 else ""
    measure = " ".join(
        filter(None, (chart.scale and f"{chart.scale}s", chart.scale and chart.unit and "of", chart.unit))
    )
    if caption := ", ".join(
        filter(None, (named, nature, "" if measure in ("", "%", *CURRENCIES) else f"in {measure}"))
    ):
        parts.append(_text(MARGIN, top, _cut(caption[0].upper() + caption[1:], 90), fill=SOFT))
        top += 14
    if len(chart.series) > 1:
        legend, top = _legend(chart, top + 12)
        parts += legend
    body, bottom = {"bar": _bars, "line": _lines, "pie": _pie}[chart.kind](chart, top + 12, cut)
    note = f"{counted(dropped, 'proposed value')} could not be verified and {'is' if dropped == 1 else 'are'} left out."
    notes = [note] * bool(dropped)
    if omitted:
        more = f" and {len(omitted) - MOST_LISTED} more" * (len(omitted) > MOST_LISTED)
        notes.append(
            f"In the text, but not drawn: {'; '.join(_cut(each, 30) for each in omitted[:MOST_LISTED])}{more}."
        )
    for place, line in enumerate(line for each in notes for line in _wrapped(each, 100)):
        bottom += 17 if place else 26
        body.append(_text(MARGIN, bottom, line, fill=SOFT, font_size=12))
    height = math.ceil(bottom + 24)
    values = "; ".join(_said(chart, s.name, p.label, p.value) for s in chart.series for p in s.points)
    described = " ".join([f"{chart.kind.capitalize()} chart{', ' * bool(nature)}{nature}. {values}.", *notes])
    inside = [
        _element("title", _safe(title)),
        _element("desc", _safe(described)),
        _element("rect", width=WIDTH, height=height, rx=12, fill="#ffffff"),
        *parts,
        *body,
    ]
    return _element(
        "svg",
        "\n".join(["", *inside, ""]),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {WIDTH} {height}",
        width=WIDTH,
        height=height,
        role="img",
        aria_label=f"{title}. {described}",
        font_family="system-ui, Helvetica, Arial, sans-serif",
        font_size=13,
        fill=INK,
    )


def _bars(chart: ChartSpec, top: float, cut: bool) -> Drawn:
    """Horizontal bars, so that long labels stay readable. The axis always includes zero."""
    labels = list(dict.fromkeys(point.label for series in chart.series for point in series.points))
    values = [point.value for series in chart.series for point in series.points]
    low, high = min(float(min(values)), 0.0), max(float(max(values)), 0.0)
    room = 10 + CHAR_WIDTH * max(len(chart.said(value, short=True)) for value in values)
    edge = MARGIN + CHAR_WIDTH * min(max(len(label) * (1 if cut else _stretch(label)) for label in labels), 26)
    left, right = edge + 12 + (room if cut else room + 14) * (low < 0), WIDTH - MARGIN - room
    per_unit = (right - left) / (high - low or 1)
    zero, thick = left - low * per_unit, 26 if len(chart.series) == 1 else 17
    parts, y = [], top
    for label in labels:
        lines = wrap(label, 26, max_lines=2, placeholder="…") if cut else _wrapped(label, int(26 / _stretch(label)))
        room_above = 7 * max(len(lines) - 2, 0)
        first = y = y + room_above
        for colour, series in zip(COLOURS, chart.series, strict=False):
            for value in (point.value for point in series.points if point.label == label):
                length, tip = abs(float(value)) * per_unit, _tip(chart, series.name, label, value)
                start = zero - length * (value < 0)
                parts.append(_element("rect", tip, x=start, y=y, width=length, height=thick, rx=3, fill=colour))
                x, anchor = (start - 7, "end") if value < 0 else (zero + length + 7, "start")
                said = chart.said(value, short=True)
                parts.append(_text(x, y + thick / 2 + 4.5, said, text_anchor=anchor, font_weight=600))
                y += thick + 2
        middle = (first + y) / 2 + 3.5 - 7 * (len(lines) - 1)
        parts += [_text(edge, middle + 14 * n, line, text_anchor="end") for n, line in enumerate(lines)]
        y += 10 + room_above
    return [*parts, _element("line", x1=zero, x2=zero, y1=top - 5, y2=y - 7, stroke=SOFT)], y - 7


def _lines(chart: ChartSpec, top: float, cut: bool) -> Drawn:
    labels = [point.label for point in chart.series[0].points]
    ticks = _ticks([point.value for series in chart.series for point in series.points])
    said = [chart.said(tick, short=True) for tick in ticks]
    left, right, bottom = MARGIN + 8 + CHAR_WIDTH * max(map(len, said)), WIDTH - MARGIN, top + 260
    places = [int(label) for label in labels] if all(map(str.isdecimal, labels)) else list(range(len(labels)))
    xs = [left + 32 + (right - left - 64) * (at - places[0]) / (places[-1] - places[0] or 1) for at in places]

    def y_of(value: Decimal) -> float:
        return bottom - 245 * float((value - ticks[0]) / (ticks[-1] - ticks[0]))

    parts = []
    for tick, words in zip(ticks, said, strict=True):
        parts.append(_element("line", x1=left, x2=right, y1=y_of(tick), y2=y_of(tick), stroke=RULE if tick else SOFT))
        parts.append(_text(left - 8, y_of(tick) + 4, words, text_anchor="end", fill=SOFT, font_size=12))
    under = [[_cut(label, 12)] if cut else _wrapped(label, 12) for label in labels]
    for at in _spaced(xs, 8 + CHAR_WIDTH * max(len(line) for lines in under for line in lines)):
        for n, line in enumerate(under[at]):
            parts.append(_text(xs[at], bottom + 22 + 15 * n, line, text_anchor="middle", fill=SOFT))
    for colour, dashes, series in zip(COLOURS, DASHES, chart.series, strict=False):
        ys = [y_of(point.value) for point in series.points]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        parts.append(
            _element("polyline", points=path, fill="none", stroke=colour, stroke_width=2.5, stroke_dasharray=dashes)
        )
        for x, y, point in zip(xs, ys, series.points, strict=True):
            tip = _tip(chart, series.name, point.label, point.value)
            parts.append(_element("circle", tip, cx=x, cy=y, r=4.5, fill=colour, stroke="#ffffff", stroke_width=1.5))
        values = [chart.said(point.value, short=True) for point in series.points]
        for at in _spaced(xs, 8 + CHAR_WIDTH * max(map(len, values))) if len(chart.series) == 1 else ():
            halo = {"stroke": "#ffffff", "stroke_width": 4, "paint_order": "stroke"}
            parts.append(_text(xs[at], ys[at] - 12, values[at], text_anchor="middle", font_weight=600, **halo))
    return parts, bottom + 7 + 15 * max(map(len, under))


def _pie(chart: ChartSpec, top: float, cut: bool) -> Drawn:
    (series,) = chart.series
    total, radius = sum(point.value for point in series.points), 120
    names = [[_cut(point.label, 30)] if cut else _wrapped(point.label, 30) for point in series.points]
    step = 13 + 15 * max(map(len, names))
    height = max(2 * radius, step * len(series.points))
    cx, cy = MARGIN + 20 + radius, top + height / 2

    def rim(turn: Decimal) -> str:
        angle = 2 * math.pi * float(turn)
        return f"{cx + radius * math.sin(angle):.1f},{cy - radius * math.cos(angle):.1f}"

    parts, done = [], Decimal()
    for place, point in enumerate(series.points):
        share, colour = point.value / total, COLOURS[place % len(COLOURS)]
        arcs = " ".join(f"A{radius},{radius} 0 0 1 {rim(done + share * half / 2)}" for half in (1, 2))
        tip = _tip(chart, series.name, point.label, point.value)
        parts.append(
            _element(
                "path", tip, d=f"M{cx},{cy:.1f} L{rim(done)} {arcs} Z", fill=colour, stroke="#ffffff", stroke_width=2
            )
        )
        y = cy + step * (place - (len(series.points) - 1) / 2)
        parts.append(_element("rect", x=350, y=y - 7, width=13, height=13, rx=3, fill=colour))
        parts += [
            _text(372, y + 4 + 15 * n - 7.5 * (len(names[place]) - 1), line) for n, line in enumerate(names[place])
        ]
        parts.append(
            _text(WIDTH - 2 * MARGIN, y + 4, chart.said(point.value, short=True), text_anchor="end", font_weight=600)
        )
        done += share
    return parts, top + height


def _legend(chart: ChartSpec, y: float) -> Drawn:
    parts, x = [], float(MARGIN)
    for colour, dashes, series in zip(COLOURS, DASHES, chart.series, strict=False):
        name = _cut(series.name, 40)
        if x + 32 + CHAR_WIDTH * len(name) > WIDTH - MARGIN:
            x, y = MARGIN, y + 20
        style = {"stroke_width": 2.5, "stroke_dasharray": dashes} if chart.kind == "line" else {"stroke_width": 10}
        parts += [_element("line", x1=x, x2=x + 22, y1=y - 4, y2=y - 4, stroke=colour, **style), _text(x + 28, y, name)]
        x += 48 + CHAR_WIDTH * len(name)
    return parts, y + 6


def _ticks(values: Sequence[Decimal]) -> list[Decimal]:
    """Round axis ticks that span zero and every value."""
    low, high = min(Decimal(), *values), max(Decimal(), *values)
    rough = (high - low or Decimal(4)) / 5
    step = next(size for factor in (1, 2, 5, 10) if (size := Decimal(factor).scaleb(rough.adjusted())) >= rough)
    first = math.floor(low / step)
    return [(step * n).normalize() for n in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _spaced(xs: Sequence[float], gap: float) -> Iterator[int]:
    """The indexes of the positions that can be labelled while staying `gap` apart."""
    last = -math.inf
    for place, x in enumerate(xs):
        if x - last >= gap:
            last = x
            yield place


def _said(chart: ChartSpec, series: str, label: str, value: Decimal) -> str:
    return f"{series + ', ' if series else ''}{label}: {chart.said(value)}"


def _tip(chart: ChartSpec, series: str, label: str, value: Decimal) -> str:
    return _element("title", _safe(_said(chart, series, label, value)))


def _stretch(text: str) -> float:
    """How much wider than usual its characters are, as capitals and Chinese characters are."""
    return 1 + sum(0.8 if char > "\u2e80" else 0.45 * char.isupper() for char in text[1:]) / (len(text) or 1)


def _wrapped(text: str, most: int) -> list[str]:
    return [text] if len(text) <= most and text.isprintable() and text == text.strip() else wrap(text, most)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _text(x: float, y: float, words: str, /, **attributes: object) -> str:
    return _element("text", _safe(words), x=x, y=y, **attributes)


def _safe(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", text)) if _UNSAFE.search(text) else text


def _element(tag: str, markup: str = "", /, **attributes: object) -> str:
    written = ""
    for name, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else value if isinstance(value, int) else _safe(str(value))
        written += f' {name.replace("_", "-")}="{text}"'
    return f"<{tag}{written}>{markup}</{tag}>" if markup else f"<{tag}{written}/>"
