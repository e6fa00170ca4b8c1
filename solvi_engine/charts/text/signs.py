"""Whether a figure is positive or negative, and whether it is an amount or a change."""

import re

from msgspec import Struct
from msgspec.structs import replace

from solvi_engine.charts.text.clause import NumberClause
from solvi_engine.charts.text.numbers import is_money, unit_of
from solvi_engine.charts.text.vocabulary import (
    BALANCES,
    CHANGES,
    DENIALS,
    EARNS,
    MEASURES,
    MOVES,
    PLANNED,
    PLANS,
    SIZED,
    UNDIRECTED,
    VERBS,
    listed,
)
from solvi_engine.charts.text.words import Word, Words, tags

UNSIGNED = "the words do not establish its sign"
_BOUND = re.compile(
    r"(?:\b(?:(?:more|less|fewer|greater|higher|lower) than|over|under|above|below|at least|at most|between|"
    r"beyond|past|(?<!went )(?<!moved )(?<!edged )up to|exceed\w*|surpass\w*|topp(?:ed|ing)|short of|"
    r"upwards of|excess of|within|instead of|rather than|as \w+ as)|[<>≤≥])(?: an?| the)?$"
)
_COMPARED = listed("""
    more less fewer ahead behind above below short than clear better worse cheaper off colder cooler warmer hotter
    smaller larger bigger slower faster shorter longer taller lighter heavier dearer""")
# After these verbs, "up" is a direction.
_GOES = listed("go close end finish open trade come settle pick")
_TRAILING = listed("higher lower up down firmer stronger weaker softer")
_BE = listed("is are was were be been")
_BEING = _BE | listed("has have had having")
_PHRASAL: dict[tuple[str, ...], int] = {("give", "up"): -1, ("give", "back"): -1, ("put", "on"): 1}
_SIGNED = CHANGES | BALANCES


class Sense(Struct, frozen=True):
    """What a clause says of its number. A clause without a verb takes it over from the one before."""

    verb: str = ""
    move: int = 0  # the direction of its verb
    link: str = ""
    noun: str = ""  # a noun with a sign, such as "loss"
    denied: bool = False
    planned: bool = False
    sign: int = 1
    change: bool | None = False  # None if it may stand beside amounts and changes alike
    doubt: str = ""
    receives: bool = False  # its verb is turned round, as in "was paid"


def sense_of(clause: NumberClause, model: Sense | None, last: Sense | None, setting: Words) -> Sense:
    """Read the sign of a clause.

    Args:
        clause: The clause.
        model: The sense of the clause in the same sentence that this one may be patterned on.
        last: The sense of the last figure in the same unit.
        setting: The sentence or heading without figures that came before.
    """
    sense = _stated(clause, model, last)
    unit = unit_of(clause.number.unit)
    if clause.attached and clause.link in ("to", "from") and sense.noun in CHANGES and model and unit != "%":
        sense = replace(sense, noun="", verb=sense.verb or "was")  # "a 5% fall to 300"
    if doubt := sense.doubt or "its clause denies it" * sense.denied or _inexact(clause):
        return replace(sense, doubt=doubt)
    said = _after(clause, unit)
    moves = sense.move and sense.link not in ("to", "from", "at") and not _shares(clause, sense, unit)
    noun = sense.noun if unit or clause.link != ":" else ""  # "Losses: 13" counts them
    if clause.number.sign:
        conflict = moves and sense.move < 0 < clause.number.sign
        return replace(sense, sign=clause.number.sign, change=True if moves else None, doubt=UNSIGNED * bool(conflict))
    if said in _SIGNED:
        sense, noun, moves = replace(sense, noun=said), said, False
    elif said in ("zero", "red"):
        return replace(sense, sign=-1, change=None)
    elif said:
        sense, moves = replace(sense, move=MOVES[said]), True
    elif _shares(clause, sense, unit):
        return replace(sense, noun="")
    if moves:
        guessed = (
            sense.move < 0
            and sense.link != "by"
            and not said
            and (sense.link in ("(", "with") or (clause.borrowed and "down" not in [word.low for word in clause.lead]))
        )
        either = is_money(unit) and VERBS.get(sense.verb, ("",))[0] in ("lose", "gain") and sense.link != "by"
        opposed = (
            any(MOVES.get(word.low) == -sense.move and word.tag != "N" for word in clause.lead[-3:])
            and not said
            and not clause.verbs
        )
        doubt = UNSIGNED * bool(guessed or opposed or _SIGNED.get(noun, 1) < 0)
        return replace(sense, sign=sense.move, change=None if either else True, doubt=doubt)
    if noun in CHANGES and clause.link in ("to", "from") and not sense.verb and not said:
        return replace(sense, noun="")  # "a fall to 3%"
    if noun in CHANGES and CHANGES[noun] < 0 and clause.link in ("to", "from") and not said:
        return replace(sense, doubt=UNSIGNED)
    if noun and clause.link == "by" and not said:  # "losses narrowed by $1m"
        return replace(sense, doubt=UNSIGNED)
    if noun:
        change = True if noun in CHANGES else None if unit == "%" or not is_money(unit) else False
        return replace(sense, sign=_SIGNED[noun], change=change)
    if unit == "%" and sense.verb in ("returned", "raised") and sense.link != "to":
        return replace(sense, change=True)
    return replace(sense, doubt=UNSIGNED * (not _is_plain(clause, sense, unit, last, setting)))


def _stated(clause: NumberClause, model: Sense | None, last: Sense | None) -> Sense:
    """The words that bear on the sign: the clause's own, and those that it leaves to an earlier clause."""
    lead = clause.lead
    if clause.earlier and (clause.borrowed or not clause.has("subject") or (clause.joint == ":" and not clause.verbs)):
        lead = [*clause.earlier[-1], *lead]
    lows = [word.low for word in lead]
    verb = clause.verbs[-1].low if clause.verbs else ""
    directed = [word for word in lead if word.low in MOVES and (word.tag == "a" or word in clause.verbs)]
    if verb in VERBS and verb not in MOVES and VERBS[verb][0] not in _GOES:  # "make up 47%", "racked up 30 points"
        directed = [word for word in directed if word.low != "up" or word.start < clause.verbs[-1].start]
    move = MOVES[directed[-1].low] if directed else 0
    particle = lows[lows.index(verb) + 1 :][:1] if verb in lows else []
    move = _PHRASAL.get((VERBS.get(verb, ("",))[0], *particle), move)
    if "off" in lows[-2:] and (not verb or verb in _BEING or verb in ("closed", "ended", "finished")):
        move = -1
    elif verb == "lost" and model and model.verb in ("won", "drew", "drawn") and not clause.has("subject"):
        move *= bool(clause.number.unit)  # "won 20 games and lost 13"
    elif verb == "added" and model and not model.change and unit_of(clause.number.unit) != "%" and "by" not in lows:
        move = 0 if model.verb in ("scored", "led", "had", "made", "hit", "finished") and not clause.noun else move
    nouns = [word.low for word in lead if word.low in _SIGNED and _is_noun(word)]
    denied = any(
        low in DENIALS or low.endswith("n't")
        for low in (lows if clause.verbs else lows[len(lows) - len(clause.lead) :])
    )
    denied = denied and clause.link not in (":", "(")
    planned = (
        any(
            (word.low in PLANS and word.tag == "v")
            or (word.low in PLANNED and _is_noun(word) and not word.opens)
            or word.low in ("will", "would", "could", "should", "might", "expected", "projected")
            for word in lead
        )
        and clause.link != ":"
    )
    planned = planned or bool(model and model.planned and tags(clause.verbs[:1]) == "p")  # "and Germany to shrink"
    if "negative" in lows[-5:] and clause.link == "of":  # "negative growth of 2%"
        nouns.append("fall" if nouns and nouns[-1] in CHANGES else "loss")
    link = clause.link
    if link == "of":  # "fell to a low of 3%"
        link = next(
            (word.low for word in reversed(clause.lead[-7:]) if word.low in ("to", "from", "by") or word.tag in "vx"),
            "",
        )
        link = link if link in ("to", "from", "by") else ""
    elif not link and directed and "to" in lows[lead.index(directed[-1]) + 1 :]:
        link = "to"
    own = Sense(verb, move, link, nouns[-1] if nouns else "", denied, planned)
    if verb in ("paid", "owed", "lent") and any(word.low in _BE for word in clause.verbs):
        own = replace(own, receives=True)
    measured = clause.has("measure") or any(low in MEASURES for low in lows)
    if model and (not verb or clause.borrowed) and not move and not clause.has("predicate"):
        if clause.link == "of" or (own.noun and own.noun != model.noun):
            return replace(
                own, verb=model.verb * (not model.move), planned=planned or model.planned, denied=denied or model.denied
            )
        kept = link if link in ("to", "from", "by", "at") else model.link
        noun = own.noun or ("" if measured else model.noun)
        return Sense(
            model.verb,
            model.move,
            kept,
            noun,
            denied or model.denied,
            planned or model.planned,
            doubt=model.doubt * (model.doubt == UNSIGNED),
            receives=model.receives,
        )
    # "It reached $5m" and "Bolt's was $2m" are of the loss that was last spoken of.
    before = model or last
    unnamed = not clause.has("subject") or bool(re.search(r"'s (?:is|was|were|stood|reached|hit)\b", " ".join(lows)))
    silent = not (own.noun or measured or verb in EARNS or clause.has("predicate"))
    if before and unnamed and silent and (not move or link in ("to", "from")):
        return replace(own, noun=before.noun)
    return own


def _is_noun(word: Word) -> bool:
    return word.tag in "wm" or word.opens


def _inexact(clause: NumberClause) -> str:
    if _BOUND.search(" ".join([word.low for word in clause.lead[-4:]])):
        return "it is a bound, not an amount"
    lows = [word.low for word in clause.tail[:5]]
    near = lows[: 1 + len(clause.noun.split())]
    if "than" in lows:
        if "t" not in tags(clause.tail) or not {"higher", "lower"} & set(near):
            return "it is a difference from something else"
    elif (
        (_COMPARED.intersection(near) and not {"zero", "freezing"} & set(lows))
        or ("times" in near and {"as", "more", "higher", "that", "the", "larger", "greater"} & set(lows))
        or (near[-1:] in (["under"], ["over"]) and {"budget", "target", "par", "plan"} & set(lows))
    ):
        return "it is a difference from something else"
    return ""


def _after(clause: NumberClause, unit: str) -> str:
    """The word just after a number that gives its sign, as in "a 3% fall", "2% lower" and "$1m in the red"."""
    lows = [word.low for word in clause.tail[:4]]
    if lows[:2] in (["below", "zero"], ["below", "freezing"]):
        return "zero"
    if lows[:3] == ["in", "the", "red"]:
        return "red"
    if _TRAILING.intersection(lows[:1]) and lows[1:2] != ["from"]:
        return lows[0]
    nouns = re.match("p?[wmta]+" if is_money(unit) and lows[:1] == ["in"] else "[wmta]*", tags(clause.tail[:4]))
    found = [low for low in lows[: nouns.end() if nouns else 0] if low in _SIGNED]
    single = unit or (clause.lead and clause.lead[-1].low in ("a", "an"))  # "13 losses" counts them
    return found[-1] if found and single else ""


def _shares(clause: NumberClause, sense: Sense, unit: str) -> bool:
    """Whether the number counts people or things, so that no word around it can make it negative."""
    if clause.has("predicate"):
        return unit == "%" or (
            not unit and not any(word.low in ("lost", "cut", "shed", "axed") for word in clause.tail)
        )
    of = unit == "%" and tags(clause.tail[:1]) == "o"
    return (
        of and not sense.move and not any(word.low in ("gdp", "output", "revenue", "sales") for word in clause.tail[:4])
    )


def _is_plain(clause: NumberClause, sense: Sense, unit: str, last: Sense | None, setting: Words) -> bool:
    """Whether a number with no word for its sign is an amount as it stands."""
    if (sense.link in ("to", "from") and sense.verb) or not clause.number.value:
        return True
    sensitive = unit in ("%", "percentage points") or is_money(unit)
    known = sense.verb in VERBS or not sense.verb or sense.verb in _BEING
    if (sense.verb in UNDIRECTED and (sense.link != "at" or unit == "%")) or (
        not known and (sensitive or sense.link == "by" or (last and last.change))
    ):
        return False
    if sensitive and _has_unknown_kind(clause):
        return False
    if sense.link == "by" and sense.verb and (sense.verb in ("led", "beat", "trailed", "won") or unit != "%"):
        return False
    if clause.link == "(" and is_money(unit) and not clause.has("subject"):
        return False
    fell = (
        last and last.sign < 0 and not last.doubt and (last.noun or (last.move < 0 and last.link not in ("to", "from")))
    )
    lows = {word.low for word in clause.lead}
    if fell and not (sense.verb in EARNS or (clause.has("measure") and "figure" not in lows) or lows & MEASURES.keys()):
        return False  # "Intel fell 6%. Nike was next at 3%."
    if clause.borrowed and any(word.low == "negative" for word in clause.earlier[-1]):
        return False  # "It was negative in Riga, at 4,000"
    if sense.verb in EARNS and unit != "%":
        setting = ()
    near = [*(word for part in clause.earlier for word in part), *setting]
    own = [*clause.lead, *clause.tail] if sensitive or clause.has("predicate") else []
    if any(is_loss(word) for word in own if not (word in clause.verbs and unit != "%")):
        return False
    if unit == "%":
        return not any(map(is_loss, near))
    return not any(BALANCES.get(word.low) == -1 or word.low in ("lost", "red") for word in near if sensitive)


def _has_unknown_kind(clause: NumberClause) -> bool:
    """Whether a word beside a sum or a percentage may make it a loss: "a 6% hit", "a hole of $3m", "3% poorer"."""
    lead, tail = [word.low for word in clause.lead], [word.low for word in clause.tail]
    after = tail[: len(tags(clause.tail)) - len(tags(clause.tail).lstrip("wmN"))]
    if lead[-1:] in (["a"], ["an"]) and after and clause.tail[len(after) - 1].tag != "N":
        return not SIZED.intersection(after)
    if clause.link == "of" and clause.verbs and clause.has("measure"):
        return not SIZED.intersection(lead[-4:])
    if clause.verbs and clause.verbs[-1].low in _BEING and len(after) == 1 and re.search("^under|...er$", after[0]):
        return after[0] not in ("water", "copper", "silver", "other", "fiber", "rubber", "paper", "butter", "polyester")
    return bool(clause.verbs) and lead[-1:] in (["back"], ["away"]) and clause.verbs[-1].low not in EARNS


def is_loss(word: Word) -> bool:
    down = MOVES.get(word.low) == -1 or _SIGNED.get(word.low) == -1 or word.low in ("negative", "red", "off")
    return (
        down
        and (word.tag != "N" or word.opens)
        and not (word.low in ("red", "lower", "contract", "tank") and word.tag != "a")
    )
