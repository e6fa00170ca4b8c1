"""The figures of an English text, each with what the words establish about it."""

import re
from collections import Counter
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from solvi_engine.charts.text.clause import NumberClause
from solvi_engine.charts.text.clauses import clauses_of
from solvi_engine.charts.text.doubts import (
    doubt_after,
    doubt_beside,
    doubt_in,
    doubt_opposites,
    doubt_scales,
    doubt_unscaled,
    doubt_unsigned,
)
from solvi_engine.charts.text.figure import Figure
from solvi_engine.charts.text.numbers import find_numbers, heading_of, is_money, unit_of
from solvi_engine.charts.text.phrases import Phrase, chunks, phrase, subject_phrases, text_of
from solvi_engine.charts.text.signs import is_loss, sense_of
from solvi_engine.charts.text.vocabulary import EARNS, EMPTY, FOREIGN, HEARSAY, MEASURES, QUANTITIES, SPENDS, VERBS
from solvi_engine.charts.text.words import Words, sentences, settle, tags

# The roles of the phrases that say whose a figure is, the surest first.
_OWNERS = ("predicate", "subject", "place", "thing")
# Units, and the words that stand for them the second time.
_SHORTENED = {("percentage points", "points"), ("percentage points", "point"), ("°c", "degrees"), ("°f", "degrees")}
_TOTALS = ("total", "totals", "overall", "altogether", "combined")


class _Context(Struct):
    """What earlier sentences leave to a later one."""

    setting: Words = ()  # the last sentence or heading without a figure
    heading: list[Phrase] = []
    unit: str = ""
    power: int = 0
    measure: str = ""
    subject: Phrase | None = None  # that a pronoun would stand for
    period: Phrase | None = None
    last: dict[str, Figure] = {}  # by unit


@lru_cache(1)  # the proposer and the check read the same text
def read_figures(source: str) -> tuple[Figure, ...]:
    """Every amount of the text, in order."""
    figures: list[Figure] = []
    found: list[Figure] = []  # in the last sentence
    context = _Context()
    signed = re.search(r"(?<![\w%])[-−+][$€£]?\d", source)  # then its numbers without a sign are positive
    for place, words in enumerate(sentences(source, find_numbers(source))):
        clauses = clauses_of(words, source)
        lead = source[words[0].start : clauses[0].number.start if clauses else words[-1].end]
        if ("(" in lead or "n " in lead) and (heading := heading_of(lead.rstrip())):
            context.unit, context.power = heading
        sentence = source[words[0].start : words[-1].end]
        if not clauses:
            doubt_after(found, words)
            doubt_unscaled(found, sentence)
            found = []
            _set_scene(context, words, source)
            context.setting = () if signed else words
            continue
        found = _figures(clauses, place, context, source)
        if source[words[-1].end : words[-1].end + 1] == "?" or any(word.low in HEARSAY for word in words):
            for figure in found:
                figure.doubt = "its sentence does not state it as a fact"
        doubt_after(found, words[tags(words).rindex("#") + 1 + len(clauses[-1].tail) :])
        doubt_unscaled(found, sentence)
        figures += found
        subjects = {each.keys[0]: each for figure in found for each in figure.own if each.role == "subject"}
        if subjects:
            context.subject = next(iter(subjects.values())) if len(subjects) == 1 else None
    doubt_opposites(figures)
    _keep_telling_phrases(figures)
    small = source.split()
    if sum(word in FOREIGN for word in small) > max(
        1, sum(word in ("the", "and", "of", "was", "were") for word in small)
    ):
        for figure in figures:
            figure.doubt = "the text is not in English"
    return tuple(figures)


def _keep_telling_phrases(figures: list[Figure]) -> None:
    """A phrase labels a figure only if it stands where the figures in that unit differ, or is all that names it.

    In "Germany had €21bn in March and France €5bn", "March" is no label.
    """
    roles = Counter((figure.unit, role) for figure in figures for role in {each.role for each in figure.own})
    spread = {id(each) for figure in figures for each in figure.shared}
    units = Counter(figure.unit for figure in figures)
    for figure in (figure for figure in figures if units[figure.unit] > 1):
        telling = [
            each
            for each in figure.own
            if roles[figure.unit, each.role] > 1 or (each.named and each.link in ("in", "at"))
        ]
        if not any(each.role in _OWNERS and not each.weak and id(each) not in spread for each in telling):
            owners = [
                each for each in figure.own if each.role in _OWNERS and each not in telling and id(each) not in spread
            ]
            telling += sorted(owners, key=lambda each: (each.weak, each.fronted, _OWNERS.index(each.role)))[:1]
        if all(each.weak for each in telling):
            continue
        figure.shared += [each for each in figure.own if each not in telling]
        figure.own = [each for each in figure.own if each in telling]


def _set_scene(context: _Context, words: Words, source: str) -> None:
    marks = settle(words[:60])
    verb = re.search("[vx]", marks)
    found = subject_phrases(words[: verb.start() if verb else 60], source)
    subject = next((each for each in found if each.role == "subject"), None)
    others = (
        [body for link, body in chunks(words[verb.end() : 60]) if link != "in" and "N" in tags(body)] if verb else []
    )
    context.subject = None if others else subject
    context.heading = [] if verb else [*found, phrase("subject", [text_of(words, source).rstrip(":")])]
    periods = [word for word in words if word.tag == "t"]
    if periods:
        context.period = phrase("period", [text_of(periods, source)]) if len(periods) == 1 else None
    context.measure = _measure_in(words) or context.measure


def _measure_in(words: Words) -> str:
    return next(
        (MEASURES[word.low] for word in reversed(words) if word.low in MEASURES and (word.tag in "wm" or word.opens)),
        "",
    )


def _figures(clauses: list[NumberClause], place: int, context: _Context, source: str) -> list[Figure]:
    """The figures of one sentence. A clause takes what it leaves unsaid from the one that it is patterned on."""
    figures: list[Figure] = []
    head: Figure | None = None
    nouns: dict[str, None] = {}
    losers = len(clauses)  # where a list begins that "Three stocks fell:" introduces
    for at, clause in enumerate(clauses):
        number = clause.number
        if not number.power and unit_of(number.unit) in ("", unit_of(context.unit)) and not clause.noun:
            clause.number = number = replace(number, unit=context.unit, power=context.power)
        if head and (head.unit, clause.noun or number.unit) in _SHORTENED:
            clause.number = number = replace(number, unit=head.number.unit)
        last = context.last.get(unit_of(number.unit))
        bare = not (number.unit or clause.noun or (last and last.sentence == place))
        if bare and head and head.unit not in ("", "%") and not is_money(head.unit):  # "40 km in May and 30 in June"
            last = head
            clause.number = number = replace(number, unit=head.number.unit)
        twin = last if last and last.sentence == place else None
        model = figures[-1] if clause.attached else twin or head
        sense = sense_of(clause, model.sense if model else None, last.sense if last else None, context.setting)
        size = number.value.scaleb(number.power).copy_sign(sense.sign) if number.value else number.value
        figure = Figure(number, sense, place, size, unit_of(number.unit), clause.noun, clause.per, clause.phrases)
        figure.doubt = number.doubt or sense.doubt or clause.doubt
        if last and (twin or (place - last.sentence < 3 and not last.doubt)):
            figure.noun, figure.per = figure.noun or last.noun, figure.per or (last.per if twin else "")
            if not clause.noun and not figure.unit and len(nouns) > 1 and not clause.has("predicate"):
                figure.doubt = figure.doubt or "it is not clear what it counts"
        if clause.noun and not clause.attached and (clause.has("subject") or nouns or clause.verbs):
            nouns[clause.noun] = None
        _take_over(figure, clause, figures[-1] if clause.attached else head, context)
        _measure(figure, clause, model, context)
        if (
            head
            and clause.verbs
            and not clause.phrases
            and "N" not in tags(clause.lead)
            and not figure.sense.change
            and figure.sense.verb != head.sense.verb
        ):
            for each in (head, figure):  # "won 20, drew 5": only the verbs tell them apart
                each.own = [*each.own, phrase("action", [each.sense.verb])] if each.sense.verb in VERBS else each.own
        if at:
            doubt_beside(figures[-1], clauses[at - 1], figure, clause, source)
        if not figure.doubt:
            figure.doubt = doubt_in(figure, clause, model)
        figures.append(figure)
        if not figure.unit and any(map(is_loss, clause.tail)):
            context.setting = clause.tail
        elif figure.itemised and at and context.setting is clauses[at - 1].tail:
            losers = min(losers, at)
        if not clause.attached:
            head = figure
        if not clause.attached or clause.link in ("to", "from", "by", "(", ""):
            context.last[figure.unit] = figure
    doubt_unsigned(figures[losers:])
    doubt_scales(figures)
    return figures


def _take_over(figure: Figure, clause: NumberClause, before: Figure | None, context: _Context) -> None:
    """Give a figure the phrases that it leaves unsaid."""
    roles = {each.role for each in figure.own}
    owners = [each for each in figure.own if each.role in ("place", "thing", "predicate")]
    if clause.points_back and not before and context.subject:
        figure.own = [*figure.own, context.subject]
    elif before:
        had = [*before.own, *before.shared]
        same = {(each.role, each.link) for each in before.own}
        parallel = not owners or any((each.role, each.link) in same for each in owners)
        parallel = parallel or (
            clause.joint != "="
            and any(each.role == own.role for each in before.own for own in owners)
            and bool(clause.verbs)
        )
        parallel = parallel or (clause.joint != "=" and not clause.verbs and "predicate" not in roles)
        links = {each.link for each in figure.own if each.role in ("place", "subject")}
        for each in (
            each for each in had if each.role != "action" and (each.role != "thing" or before.unit == figure.unit)
        ):
            if each.fronted and each.role == "place" and each.link not in links:
                figure.shared.append(each)
            if each.role in ("thing", "place") and "predicate" in roles and each.link != "of":
                continue
            if each.role == "predicate" and ("subject" in roles or any(not own.fronted for own in owners)):
                continue
            if (
                each.role in roles
                or (each.fronted and each.role == "place")
                or (each.role == "subject" and each.link and each.link in links)
            ):
                continue
            if each.role == "subject" and (clause.attached or (not owners and before.unit != figure.unit)):
                figure.own = [*figure.own, each]  # "Asia grew 9% to $4m"
            elif each.role == "period" or (
                parallel and (each.role != "place" or "subject" not in roles or each in before.shared)
            ):
                figure.shared.append(each)
    own = next((each for each in figure.own if each.role == "period"), None)
    if not own and context.period and not any(each.role == "period" for each in figure.shared):
        figure.shared.append(context.period)
    context.period = own or context.period
    figure.shared += context.heading


def _measure(figure: Figure, clause: NumberClause, model: Figure | None, context: _Context) -> None:
    words = [*clause.lead, *clause.tail[:3]]
    named = [each.keys[-1] for each in clause.phrases if each.role == "measure" and each.weak and clause.link == "of"]
    unknown = [noun for noun in named if noun not in QUANTITIES and noun not in EMPTY]
    verb = figure.sense.verb
    said = _measure_in(words) or _measure_in([word for part in clause.earlier for word in part])
    context.measure = said or context.measure
    if said or unknown:
        figure.measure = unknown[-1] if unknown else said
    elif is_money(figure.unit) and clause.verbs and verb in SPENDS:
        figure.measure = "cost"
    elif is_money(figure.unit) and verb in EARNS and context.measure not in ("revenue", "profit", "salary"):
        figure.measure = "earnings"
    elif is_money(figure.unit) and verb in ("lost", "lose", "loses") and not model:
        figure.measure = ""
    else:
        figure.measure = model.measure if model else context.measure
    lows = [word.low for word in (*clause.lead, *clause.tail[:2])]
    opens = (
        bool(clause.lead)
        and lows[0] in ("of", "out", "among")
        and clause.link != ""
        and not clause.verbs
        and "which" not in lows
        and "these" not in lows
    )
    figure.itemised = clause.joint in (":", "—", "–") or (
        bool(clause.lead) and clause.lead[0].low in ("with", "including", "of")
    )
    figure.total = opens or any(low in _TOTALS for low in lows) or lows[-2:] == ["in", "all"]
