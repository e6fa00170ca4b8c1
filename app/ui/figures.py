"""The Monitor's charts. Plotly reads tags in labels, so users' text is escaped."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import Any

import plotly.graph_objects as go

from solvi_engine.public import AccountStep, ColumnChange, Event, TimelineStep, counted
from solvi_workbench.presentation.watching import is_learned

BLUE, AMBER, GREY = "#6474ea", "#d9922b", "#8a93ad"
MOST_MARKS = 6  # whose labels fit in the lower half of a chart; History lists every event
_ENDINGS = ("resumed", "stop lifted", "flag lowered")
_LEGEND = {"showlegend": True, "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"}}


def share_alone(steps: Sequence[TimelineStep], events: Sequence[Event], expected: float | None) -> Any:
    shares, lasts = [step.alone / step.decided for step in steps], [step.last for step in steps]
    figure = _figure(_across(steps[0].is_day), 1.12).update_layout(**_LEGEND)
    figure.add_scatter(
        x=[step.label for step in steps],
        y=shares,
        mode="lines+markers",
        line_color=BLUE,
        showlegend=False,
        hovertemplate="%{y:.1%} alone<extra></extra>",
    )
    if expected is not None:
        line = {"color": GREY, "dash": "dash", "width": 1}
        figure.add_shape(
            type="line",
            xref="paper",
            x0=0,
            x1=1,
            y0=expected,
            y1=expected,
            line=line,
            name="As in the report",
            showlegend=True,
        )
    # What the system did by itself may be hundreds of events, so it gets markers. People's changes get labels.
    marks: dict[int, Event] = {}
    alarms, learned = Counter[int](), Counter[int]()
    for event in events[1:]:
        place = min(bisect_left(lasts, event.since), len(steps) - 1)
        if event.is_alarm:
            alarms.update([place] * (event.event not in _ENDINGS))
        elif is_learned(event):
            learned[place] += 1
        else:
            marks[place] = event
    for row, (place, event) in enumerate(list(marks.items())[-MOST_MARKS:]):
        side = "left" if place < len(steps) / 3 else "right"
        figure.add_shape(type="line", x0=place, x1=place, y0=0, y1=1, line={"color": GREY, "width": 1.5})
        figure.add_annotation(
            x=place, y=0.1 + 0.09 * row, text=escape(event.event), showarrow=False, xanchor=side, font_color=GREY
        )
    for counts, name, noun, height, marker in (
        (alarms, "Stop or warning", "alarm", 1.06, {"symbol": "triangle-down", "color": AMBER, "size": 9}),
        (learned, "Learned a version", "new version", 0.02, {"symbol": "triangle-up", "color": GREY}),
    ):
        figure.add_scatter(
            x=[steps[place].label for place in counts],
            y=[height] * len(counts),
            text=[counted(count, noun) for count in counts.values()],
            name=name,
            mode="markers",
            marker=marker,
            hovertemplate="%{text}<extra></extra>",
        )
    return figure.update_xaxes(type="category", nticks=6, tickangle=0)


def mistakes(steps: Sequence[AccountStep], by_day: bool, with_allowance: bool) -> Any:
    figure = _figure(_across(by_day), None).update_layout(**_LEGEND, hovermode="x unified")
    for name, counts, line in (
        ("Allowed", [step.allowed for step in steps], {"color": GREY, "dash": "dash"}),
        ("Estimated", [step.estimate for step in steps], {"color": BLUE}),
        ("Found by checks", [step.found for step in steps], {"color": AMBER}),
    )[not with_allowance :]:
        mode = "lines" if len(steps) > 2 else "lines+markers"
        figure.add_scatter(x=[step.label for step in steps], y=counts, name=name, mode=mode, line=line)
    figure.update_yaxes(tickformat=",", hoverformat=",.0f", rangemode="tozero")
    return figure.update_xaxes(type="category", nticks=6, tickangle=0)


def column_change(change: ColumnChange) -> Any:
    figure = _figure("", None).update_layout(**_LEGEND, height=240)
    places = list(range(len(change.bins)))
    for name, shares, colour in (("Examples", change.before, GREY), ("Recent cases", change.now, AMBER)):
        figure.add_bar(x=places, y=shares, name=name, marker_color=colour, hovertemplate="%{y:.1%}<extra></extra>")
    return figure.update_xaxes(tickvals=places, ticktext=[escape(name[:30]) for name in change.bins])


def _across(by_day: bool) -> str:
    return "Day" if by_day else "Decisions so far"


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
