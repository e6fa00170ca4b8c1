"""Proposes a chart without a model. It is not trusted either: the check decides what is drawn."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from solvi_engine.charts.checking import adds_up, value_in
from solvi_engine.charts.matching import counted, measures, measures_in, misfits, title_holds
from solvi_engine.charts.spec import CURRENCIES, MOST_POINTS, MOST_SERIES, ChartSpec, Point, Series
from solvi_engine.charts.text.figure import Figure
from solvi_engine.charts.text.phrases import Phrase
from solvi_engine.charts.text.reading import read_figures
from solvi_engine.charts.text.vocabulary import MEASURES

# Of two roles whose phrases tell as many figures apart, the earlier gives the labels.
_ROLES = ("predicate", "subject", "thing", "place", "period", "measure", "action")
# Words by which a question asks for a chart over time.
_TIME = re.compile(r"\b(?:year|month|quarter|time|trend|annual)", re.I)
_LONGEST = 120  # characters of a title or label


class Pick(NamedTuple):
    figure: Figure
    phrase: Phrase
    label: str
    series: str = ""


class RuleProposer:
    """Proposes a chart without a model.

    It groups the figures of the text by unit and kind, and labels each by the phrase that tells it from the others. It
    takes the largest group, preferring one that the question is about.
    """

    id = "rules"

    def __call__(self, source: str, question: str | None = None) -> ChartSpec:
        """Propose a chart. It has no series if the text has no usable number.

        Args:
            source: The text to chart.
            question: What the chart should show, such as "revenue by region".
        """
        question = question or ""
        groups = _groups([figure for figure in read_figures(source) if not figure.doubt and figure.own])
        charts = [chart for group in groups if (chart := _chart_of(group[: MOST_POINTS * MOST_SERIES]))]
        if len(read_figures(source)) > 1:  # one bar among several figures needs a name
            charts = [
                chart
                for chart in charts
                if len(chart) > 1 or chart[0].phrase.role == "subject" or chart[0].phrase.named
            ]
        if not charts:
            return ChartSpec(series=[])
        return _spec(max(charts, key=lambda chart: _fit(chart, question)), source, question)


def _split(figures: Sequence[Figure], key: Callable[[Figure], Hashable]) -> list[list[Figure]]:
    groups: dict[Hashable, list[Figure]] = {}
    for figure in figures:
        groups.setdefault(key(figure), []).append(figure)
    return list(groups.values())


def _groups(figures: list[Figure]) -> Iterator[list[Figure]]:
    """The sets of figures that might make a chart."""
    for group in _split(figures, lambda figure: (figure.unit, figure.sense.planned)):
        kinds = {figure.sense.change for figure in group} - {None} or {False}
        for change in sorted(kinds, key=bool):
            alike = [figure for figure in group if figure.sense.change in (change, None)]
            found = {tuple(alike): None}
            for key in (counted, lambda figure: figure.measure, lambda figure: figure.sentence):
                found |= dict.fromkeys(tuple(part) for part in _split(alike, key) if len(part) > 1)
            yield from map(list, found)


def _chart_of(group: list[Figure]) -> list[Pick]:
    parts = [figure for figure in group if not _is_whole(figure, group)] or group
    chart = _labelled(parts)
    if len(chart) < len(parts) and len(parts) > 3:
        chart = max([chart, *(_in_series(parts, role) for role in ("period", "subject"))], key=len)
    odd = misfits([(each.figure, each.phrase) for each in chart], [each.label for each in chart])
    return [each for each in chart if each.figure not in odd]


def _is_whole(figure: Figure, group: list[Figure]) -> bool:
    """Whether the other figures are parts of this one."""
    if figure.total and sum(each.total for each in group) == 1 and all(figure.size >= each.size > 0 for each in group):
        others = [each for each in group if each is not figure]
        owned = figure.sense.verb and any(
            each.role == "period" or each.named or each.forms[0].istitle() for each in figure.own
        )
        return not owned or adds_up(others, figure.size) or all(each.sentence != figure.sentence for each in others)
    if figure is not group[0] or len(group) < 3 or figure.unit == "%":
        return False
    alone = figure.sentence != group[1].sentence and group[1].sentence == group[2].sentence
    return (alone or group[1].itemised) and adds_up(group[1:], figure.size)


def _labelled(figures: list[Figure]) -> list[Pick]:
    """Label each figure by a phrase that no other has, in the same role as far as can be."""
    owners = Counter(key for figure in figures for key in {key for each in figure.own for key in each.keys})
    shared = set()
    for figure in figures:
        own = {key for each in figure.own for key in each.keys}
        shared |= {(figure.sentence, key) for each in figure.shared for key in each.keys if key not in own}
    options: list[dict[str, Pick]] = []
    for figure in figures:
        found: dict[str, Pick] = {}
        for each in figure.own:
            for form, key in zip(each.forms, each.keys, strict=True):
                if owners[key] == 1 and (figure.sentence, key) not in shared and 0 < len(form) <= _LONGEST:
                    found.setdefault(each.role, Pick(figure, each, form))
        options.append(found)

    def reach(role: str) -> float:
        return sum(0.6 if found[role].phrase.weak else 1 for found in options if role in found)

    role = max(_ROLES, key=reach)
    others = [each for each in _ROLES if each not in ("period", "measure", "action") and role != "period"]
    chart = []
    for found in options:
        usable = [found[each] for each in (role, *others) if each in found]
        if role == "measure" or sum(role in each and each[role].phrase.weak for each in options) * 2 > len(options):
            chart += usable[:1]
        else:
            chart += sorted(usable, key=lambda each: each.phrase.weak)[:1]
    return [_reworded(each, chart) for each in _without_strays(chart)]


def _reworded(one: Pick, chart: list[Pick]) -> Pick:
    """Beside other names, "Acme revenue" is "Acme". "Investment was $3m in Chile" needs its place."""
    others = [each for each in chart[:4] if each is not one]
    if one.phrase.role != "subject" or one.phrase.named or not others or not all(each.phrase.named for each in others):
        return one
    places = [each for each in one.figure.own if each.role == "place" and each.named and each.link == "in"]
    if places and not any(
        phrase.role == "place" for each in others for phrase in (*each.figure.own, *each.figure.shared)
    ):
        return one._replace(label=f"{one.label} in {places[0].forms[0]}"[:_LONGEST])
    short = min(one.phrase.forms, key=len)
    return one._replace(label=short) if one.label.startswith(short) and measures_in(one.label) else one


def _without_strays(chart: list[Pick]) -> list[Pick]:
    """Among names, "revenue" is no label. And a figure from another sentence must be labelled like the rest."""
    named = sum(each.phrase.named for each in chart)
    if named > 1 or named == len(chart) - 1 > 0:
        chart = [each for each in chart if not (each.phrase.weak and each.figure.sense.verb)]
    if len(chart) < 3:
        return chart
    (sentence, count), *_ = Counter(each.figure.sentence for each in chart).most_common(1)
    main = [each for each in chart if each.figure.sentence == sentence]

    def belongs(one: Pick) -> bool:
        if all(each.phrase.named for each in main[1:]) and main[-1].phrase.role != "period":
            return one.phrase.named or (one.phrase.role == "subject" and one.label[0].isupper() and not one.phrase.weak)
        return any((each.phrase.role, each.phrase.weak) == (one.phrase.role, one.phrase.weak) for each in main)

    return [each for each in chart if count < 2 or each in main or belongs(each)]


def _in_series(figures: list[Figure], role: str) -> list[Pick]:
    """A chart with a series for each period or subject, if they have labels in common."""

    def name_of(figure: Figure) -> str:
        return next((each.forms[0] for each in (*figure.own, *figure.shared) if each.role == role), "")[:_LONGEST]

    rows = [row for row in _split(figures, name_of) if name_of(row[0])]
    chart = [
        each._replace(series=name_of(row[0])) for row in rows for each in _labelled(row) if each.phrase.role != role
    ]
    labels = Counter(each.label.casefold() for each in chart)
    chart = [each for each in chart if labels[each.label.casefold()] > 1]
    return chart if len(rows) <= MOST_SERIES else []


def _fit(chart: list[Pick], question: str) -> tuple[int, ...]:
    figure, periods = chart[0].figure, chart[0].phrase.role == "period"
    asked = question.casefold()
    shares = figure.unit == "%" and bool(re.search("share|percent|%|pie", asked))
    change = any(each.figure.sense.change for each in chart)
    changes = change and bool(re.search("change|growth|rise|fall", asked))
    about = bool(asked) and (
        all(measures(each.figure, measures_in(asked)) for each in chart)
        or (bool(figure.noun) and counted(figure) in asked)
    )
    sentences = len({each.figure.sentence for each in chart})
    mixed = (
        not figure.unit
        and sentences > 1
        and len({counted(each.figure) for each in chart} - {""}) > 1
        and sentences < len(chart)
    )
    timely = periods and bool(_TIME.search(asked))
    return len(chart) > 1, shares, changes, about, timely, not mixed, len(chart), not figure.sense.planned, not change


def _spec(chart: list[Pick], source: str, question: str) -> ChartSpec:
    figures = [each.figure for each in chart]
    if all(each.label.isdecimal() for each in chart):
        chart = sorted(chart, key=lambda each: int(each.label))
    scale = Counter(figure.number.scale for figure in figures).most_common(1)[0][0]
    series: dict[str, list[Point]] = {}
    for figure, _, label, name in chart:
        series.setdefault(name, []).append(Point(label=label, value=value_in(figure, scale)))
    unit = figures[0].unit if figures[0].unit in (*CURRENCIES, "%") else figures[0].number.unit
    if not unit and len({counted(figure) for figure in figures}) == 1 and chart[0].phrase.role != "thing":
        unit = figures[0].noun.rpartition(" ")[2][:_LONGEST]
    named = re.search(r"\b(bar|line|pie)\b", question.lower())
    line = (
        len(series) == 1 and len(chart) > 2 and all(each.phrase.role == "period" for each in chart) and _in_order(chart)
    )
    parts = all(figure.size > 0 and not figure.sense.change for figure in figures) and chart[0].phrase.role != "period"
    pie = unit == "%" and len(series) == 1 and 1 < len(chart) <= 8 and parts and adds_up(figures, Decimal(100))
    kind: Any = named[1] if named else "line" if line else "pie" if pie else "bar"
    rows = [Series(name=name, points=points[:MOST_POINTS]) for name, points in series.items()]
    return ChartSpec(kind=kind, title=_title(chart, source, question), unit=unit, scale=scale, series=rows)


def _in_order(chart: list[Pick]) -> bool:
    """Whether periods run forwards. Those with years in them show it; "last year, the year before" may not."""
    years = [year for each in chart for year in re.findall(r"\d{4}", each.label)]
    return years == sorted(years) and not any(
        re.search("(?i)last|this|ago|before|earlier|previous", each.label) for each in chart
    )


def _title(chart: list[Pick], source: str, question: str) -> str:
    """The question if the source has it; or else the quantity that all the figures are of."""
    figures, asked = [each.figure for each in chart], measures_in(question)
    title = ""
    if question and len(question) <= _LONGEST and title_holds(question, source) and not re.search(r"\d", question):
        title = question if all(not asked or measures(figure, asked) for figure in figures) else ""
    keys = {key for each in chart for key in each.phrase.keys}
    for phrase in (*figures[0].shared, *figures[0].own) if not title else ():
        form = max(phrase.forms, key=len)
        common = all(phrase in figure.own or phrase in figure.shared for figure in figures)
        apt = (
            phrase.role in ("subject", "measure")
            and phrase.keys[0] not in keys
            and not re.search(r"(?i)[\d|]|loss|deficit|survey|poll|^average$|'s$", form)
        )
        if (
            common
            and (phrase.weak or phrase.named or " " in form)
            and apt
            and len(form) <= 80
            and title_holds(form, source)
            and all(measures(each, measures_in(form)) for each in figures if measures_in(form))
        ):
            title = form
            break
    if not title and len({figure.measure for figure in figures}) == 1 and not measures_in(" ".join(keys)):
        words = (word for word in re.findall("[a-z]+", source.lower()) if MEASURES.get(word) == figures[0].measure)
        title = next(words, "") if figures[0].measure != "profit" or all(each.size > 0 for each in figures) else ""
    return title[:1].upper() + title[1:]
