"""Doubts about a figure that arise from its neighbours: ranges, ratios, shared clauses and shared scales."""

import re
from collections.abc import Sequence
from itertools import product

from solvi_engine.charts.text.clause import NumberClause
from solvi_engine.charts.text.figure import Figure
from solvi_engine.charts.text.numbers import INEXACT, is_money, unit_of
from solvi_engine.charts.text.signs import UNSIGNED, is_loss
from solvi_engine.charts.text.vocabulary import OPPOSITES, QUANTITIES
from solvi_engine.charts.text.words import Words, tags

_RANGE, _CROWDED = "it is one end of a range", "its clause holds another number"
_SCALE = re.compile(r"\b[Ii]n (?:[$€£] ?)?(?:thousands|millions|billions|['’]?000)")


def doubt_beside(before: Figure, earlier: NumberClause, figure: Figure, clause: NumberClause, source: str) -> None:
    """Mark the doubts that arise between two neighbouring numbers."""
    alike = (before.unit == figure.unit or not before.unit) and before.number.doubt != INEXACT
    between = source[before.number.end : figure.number.start].strip()
    adjacent = between in ("|", "") or (between == ":" and not clause.tail)
    if earlier.link == "between" or (between == "or" and alike):
        figure.doubt = _RANGE
    elif between == "to" and _is_range(before, earlier, figure, alike):
        before.doubt = figure.doubt = _RANGE
    elif between in ("in", "out of", "of") and not before.unit and not figure.unit and not earlier.has("subject"):
        before.doubt = figure.doubt = "it is part of a ratio"
    elif (
        clause.attached
        and clause.link not in ("to", "from", "by", "(")
        and clause.joint != "("
        and not figure.sense.move
    ):
        figure.doubt = figure.doubt or _CROWDED
        if before.unit == figure.unit and not clause.link and not earlier.noun.islower():
            before.doubt = before.doubt or _CROWDED
    elif alike and (
        adjacent or not (clause.lead or clause.earlier or earlier.tail or clause.phrases or clause.joint == "=")
    ):
        before.doubt = figure.doubt = _CROWDED


def doubt_scales(figures: Sequence[Figure]) -> None:
    """A sentence may give its scale only once: "Lagos has 15, Cairo 22 and Kinshasa 17 million people"."""
    scaled = {(each.unit, each.noun, each.number.power): each for each in figures if each.number.power}
    for small, large in product(figures, scaled.values()):
        bare = not (small.unit or small.noun or small.number.power) and small.number.start < large.number.start
        same = small.unit == large.unit if small.unit else bool(large.noun) and small.noun == large.noun
        if small.number.value < 1000 and (bare or (same and large.number.power - small.number.power >= 6)):
            small.doubt = small.doubt or "it may share the scale of the number beside it"


def doubt_unscaled(figures: Sequence[Figure], sentence: str) -> None:
    """Words such as "both in millions" unsettle the figures before them that have no scale of their own."""
    for figure in figures if _SCALE.search(sentence) else ():
        if not figure.number.power and figure.unit != "%":
            figure.doubt = figure.doubt or "a scale that is named elsewhere may hold for it"


def doubt_opposites(figures: Sequence[Figure]) -> None:
    """What one buys and another sells is no one measure. The side that comes first is kept."""
    first: dict[tuple[str, int], bool] = {}
    for figure in figures:
        verb, roles = figure.sense.verb, {each.role for each in figure.own}
        told_apart = figure.sense.link or figure.sense.move or roles & {"action", "predicate"}
        if verb in OPPOSITES and not (told_apart or figure.doubt):
            pair, side = OPPOSITES[verb]
            side ^= figure.sense.receives
            if first.setdefault((figure.unit, pair), side) != side:
                figure.doubt = "its verb is the opposite of an earlier figure's"


def _is_range(before: Figure, earlier: NumberClause, figure: Figure, alike: bool) -> bool:
    """Whether "3 to 5" is a range, and not a move from one amount, or by one amount, to another."""
    if earlier.link == "from":
        return not before.sense.move
    if not alike or (earlier.link == "by" and before.unit):
        return False
    return not before.sense.move or before.unit in ("", "%") or before.number.power < figure.number.power


def doubt_after(figures: Sequence[Figure], words: Words) -> None:
    """Words such as "all of them losses" unsettle the figures before them that have no sign of their own."""
    lows = {word.low for word in words}
    if lows & {"all", "both", "each", "these", "those"} and any(map(is_loss, words)):
        doubt_unsigned(figures)


def doubt_unsigned(figures: Sequence[Figure]) -> None:
    for figure in figures:
        if not (figure.number.sign or figure.sense.move or figure.sense.noun):
            figure.doubt = figure.doubt or UNSIGNED


def doubt_in(figure: Figure, clause: NumberClause, model: Figure | None) -> str:
    """Why the figure's own clause leaves it unclear, if it does. `model` is the figure that it is patterned on."""
    if clause.link == "from" and not any(each.role in ("period", "place") for each in clause.phrases):
        return "it is an earlier figure"
    if figure.unit and any(word.number and unit_of(word.number.unit) == figure.unit for word in clause.lead):
        return _CROWDED
    if clause.link == "(" and figure.unit != "%" and figure.measure == "profit":
        return "its brackets may mean that it is negative"
    if clause.verbs or clause.link not in ("", "by") or not (figure.unit == "%" or is_money(figure.unit)):
        return ""
    # The word after a name may be a verb that is not known: "Nike swoons 4%".
    subject = [word for word in clause.lead if word.tag in "Nw"]
    if tags(subject[-2:]) != "Nw" or subject[-1].low in QUANTITIES or clause.has("measure"):
        return ""
    may_be_verb = (
        model.sense.change if model else clause.link == "by" or (subject[-1].low.endswith("s") and not clause.earlier)
    )
    return UNSIGNED * bool(may_be_verb)
