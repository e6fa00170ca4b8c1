"""The Monitor's charts. Plotly reads tags in labels, so users' text is escaped."""

from collections.abc import Sequence
from html import escape
from itertools import accumulate
from typing import Any

import plotly.graph_objects as go

from solvi_engine.public import CheckedAnswers, ColumnChange, Event, TimelineStep, error_interval
from solvi_workbench.presentation.wording import moment

BLUE, AMBER, GREY, WASH = "#6474ea", "#d9922b", "#8a93ad", "rgba(100, 116, 234, 0.16)"
MOST_POINTS = 60
MOST_MARKS = 6  # whose labels fit in the lower half of a chart; History lists every event


def share_alone(steps: Sequence[TimelineStep], events: Sequence[Event], expected: float) -> Any:
    shares = [step.alone / step.decided for step in steps]
    figure = _figure("Day" if steps[0].is_day else "Decisions so far", 1.05)
    figure.add_scatter(
        x=[step.label for step in steps],
        y=shares,
        mode="lines+markers",
        line_color=BLUE,
        hovertemplate="%{y:.1%} alone<extra></extra>",
    )
    _level(figure, expected, "as in the report")
    # Of several versions that went live within one step, only the last is marked. Each label has a row of its own.
    marks: dict[tuple[int, bool], Event] = {}
    for event in events[1:]:
        place = next((place for place, step in enumerate(steps) if step.last >= event.since), len(steps) - 1)
        marks[place, event.is_alarm] = event
    for row, ((place, is_alarm), event) in enumerate(list(marks.items())[-MOST_MARKS:]):
        colour, side = AMBER if is_alarm else GREY, "left" if place < len(steps) / 3 else "right"
        figure.add_shape(type="line", x0=place, x1=place, y0=0, y1=1, line={"color": colour, "width": 1.5})
        figure.add_annotation(
            x=place, y=0.05 + 0.09 * row, text=escape(event.event), showarrow=False, xanchor=side, font_color=colour
        )
    return figure.update_xaxes(type="category", nticks=7, tickangle=0)


def measured_error(checked: CheckedAnswers) -> Any:
    rows = list(zip(checked.times, accumulate(checked.counts), accumulate(checked.wrongs), strict=True))
    times, counts, wrongs = zip(*rows[::-1][:: len(rows) // MOST_POINTS + 1][::-1], strict=True)
    lows, highs = zip(*map(error_interval, wrongs, counts), strict=True)
    errors = [wrong / count for wrong, count in zip(wrongs, counts, strict=True)]
    figure = _figure("Answers checked so far", min(1.0, max(4 * checked.allowed, 1.3 * highs[-1])))
    figure.add_scatter(
        x=counts + counts[::-1], y=highs + lows[::-1], fill="toself", fillcolor=WASH, mode="none", hoverinfo="skip"
    )
    bars = {
        "array": [0] * (len(errors) - 1) + [highs[-1] - errors[-1]],
        "arrayminus": [0] * (len(errors) - 1) + [errors[-1] - lows[-1]],
    }
    figure.add_scatter(
        x=counts,
        y=errors,
        error_y=bars | {"width": 0},
        text=[moment(time) for time in times],
        mode="lines+markers",
        line_color=BLUE,
        hovertemplate="%{y:.1%} wrong by %{text}<extra></extra>",
    )
    _level(figure, checked.allowed, "the promise")
    return figure


def column_change(change: ColumnChange) -> Any:
    figure = _figure("", None).update_layout(showlegend=True, legend={"orientation": "h", "y": 1.15}, height=240)
    places = list(range(len(change.bins)))
    for name, shares, colour in (("Examples", change.before, GREY), ("Recent cases", change.now, AMBER)):
        figure.add_bar(x=places, y=shares, name=name, marker_color=colour, hovertemplate="%{y:.1%}<extra></extra>")
    return figure.update_xaxes(tickvals=places, ticktext=[escape(name[:30]) for name in change.bins])


def _figure(across: str, top: float | None) -> Any:
    return go.Figure(
        layout={
            "height": 270,
            "margin": {"l": 0, "r": 8, "t": 8, "b": 0},
            "showlegend": False,
            "dragmode": False,
            "xaxis": {"title": across},
            "yaxis": {"tickformat": ".0%", "range": top and [0, top]},
        }
    )


def _level(figure: Any, share: float, label: str) -> None:
    figure.add_shape(
        type="line", xref="paper", x0=0, x1=1, y0=share, y1=share, line={"color": GREY, "dash": "dash", "width": 1}
    )
    figure.add_annotation(
        xref="paper", x=1, y=share, text=label, showarrow=False, xanchor="right", yanchor="bottom", font_color=GREY
    )
