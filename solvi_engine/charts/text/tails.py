"""Reads the words after a number: what it counts, where and when, or what those counted do."""

import re

from solvi_engine.charts.text.clause import NumberClause
from solvi_engine.charts.text.numbers import is_money, unit_of
from solvi_engine.charts.text.phrases import chunks, circumstances, noun_phrase, phrase, predicate_phrase, text_of
from solvi_engine.charts.text.vocabulary import BALANCES, CHANGES, EMPTY, MOVES, QUANTITIES, SAYS
from solvi_engine.charts.text.words import Word, tags


def read_tail(clause: NumberClause, source: str) -> None:
    words = list(clause.tail)
    if [word.low for word in words[:2]] in (["below", "zero"], ["below", "freezing"]):
        del words[:2]
    elif [word.low for word in words[:3]] in (["in", "the", "red"], ["in", "the", "black"]):
        del words[:3]
    for at, word in enumerate(words[:-1]):
        span = words[at + 1]
        if word.low == "per" or (
            word.low in ("a", "an", "each") and span.low in ("hour", "day", "night", "week", "month", "year", "share")
        ):
            end = at + 2 + (span.low in ("cubic", "square"))
            clause.per = " ".join(each.low for each in words[at + 1 : end])
            del words[at:end]
            break
    unit = unit_of(clause.number.unit)
    opens = not clause.has("subject") and (not clause.verbs or clause.borrowed or clause.verbs[-1].low in SAYS)
    opens = opens and not clause.attached and clause.link in ("", "with")
    if (
        clause.verbs
        and clause.verbs[-1].low in SAYS
        and not clause.link
        and re.match("(?:od?[Nw]+)?a*[vx]", tags(words))
    ):
        opens, clause.phrases = True, [each for each in clause.phrases if each.role != "subject"]
    if relative := re.match("[Nw]*([po])(d?[Nw]*)c.+", tags(words)):  # "for those who studied": all of it is the label
        link = words[relative.start(1)].low
        whole = words[relative.start(2) :]
        if words[relative.end(2)].low == "who" and len(whole) < 12:
            forms = [text_of(whole, source), text_of(words[relative.end(2) + 1 :], source)]
            clause.phrases.append(phrase("thing" if link == "of" else "place", forms, link))
            del words[relative.start(1) :]
    del words[(tags(words) + "c").index("c") :]
    verb = _verb_in(words, opens, counts=not unit)
    if unit == "%" and opens and verb < len(words) and re.fullmatch("[wa]+v", tags(words[: verb + 1])):
        verb = 0  # "37% somewhat satisfied"
    for word in words[:verb]:
        word.tag = "w" if word.tag in "mv" else word.tag
    if opens and verb < len(words):
        clause.verbs, clause.borrowed = (), False
        plain = not any(word.tag == "n" or word.low in MOVES or word.low.endswith("n't") for word in words[verb:])
        if said := predicate_phrase(words[verb:], source):
            clause.phrases.append(said)
        clause.phrases += [
            each for each in circumstances(chunks(words[verb:]), source) if each.role == "period" or plain
        ]
    parts = chunks(words[:verb])
    if parts and parts[0][0] in ("", "of") and parts[0][1][0].tag != "t" and words[0].tag != "d":
        link, body = parts.pop(0)
        signed = unit and (body[-1].low in CHANGES or body[-1].low in BALANCES)
        if not link and not unit:
            head = body[: (tags(body) + "o").index("o")]
            clause.noun = text_of(head, source)
            if len(head) < len(body):  # "40 boxes of apples"
                body = body[len(head) + 1 :]
        if not signed and (thing := noun_phrase("thing", body, source, link)):
            clause.phrases.append(thing)
        elif clause.noun == "people":
            clause.phrases.append(phrase("thing", [clause.noun], weak=True))
        if not link and is_money(unit) and body[-1].low in QUANTITIES:
            clause.phrases.append(phrase("measure", [text_of(body, source)], weak=True))
    clause.phrases += circumstances(parts, source)


def _verb_in(words: list[Word], opens: bool, counts: bool) -> int:
    """Where the verb of the words after a number is, or their length if they have none."""
    marks = tags(words)
    for at, word in enumerate(words):
        before, after = marks[:at].rstrip("a")[-1:], marks[at + 1 : at + 2]
        if opens and word.tag == "p" and word.low == "against":
            return at
        if word.tag in "xrnh" or (word.tag == "v" and before not in ("d", "p", "o") and (opens or at or after != "w")):
            return at
        if not opens or before in ("d", "p", "o", "&") or word.low in CHANGES or word.low in BALANCES:
            continue
        plural = at > 0 and (
            words[at - 1].low.endswith("s") or words[at - 1].low in ("people", "staff", "men", "women")
        )
        plural = plural and not words[at - 1].low.endswith("'s")
        if word.tag == "m" and (plural or (not at and not (counts and word.low.endswith("s")))):
            return at
        if word.tag == "w" and not counts and (plural or (not at and after == "d")) and word.low not in EMPTY:
            return at
    return len(words)
