"""Reads the words before a number: its clause's subject, verb and object."""

import re

from msgspec.structs import replace

from solvi_engine.charts.text.clause import NumberClause
from solvi_engine.charts.text.phrases import chunks, circumstances, noun_phrase, phrase, subject_phrases, text_of
from solvi_engine.charts.text.vocabulary import BACK, GIVES, KINDS, MOVES, PLANS, QUANTITIES, SAYS, SIZED, VERBS
from solvi_engine.charts.text.words import Words, settle, tags

_VERB_GROUP = re.compile(r"(?:p(?=v))?[vx](?:[an]*(?:[vx]|p(?=v)))*")
# The label of an entry in a list. Only a short one may have a verb, as "Did not answer:" has.
_ENTRY = re.compile("(?:[^:;vx]{1,16}|[^:;]{1,12}):+a*")
_COPULAS = ("is", "are", "was", "were", "came", "comes")


def read_lead(clause: NumberClause, words: Words, source: str, past: bool, before: NumberClause | None) -> None:
    first = before is None
    if first and words and words[0].opens and _ENTRY.fullmatch(tags(words)):
        clause.lead, clause.link = words, ":"
        _read_entry(clause, source, True)
        return
    *earlier, (clause.joint, lead) = _parts(words, past)
    clause.earlier, clause.lead = [part for _, part in earlier], lead
    filler = re.search("(?<=[Nwvxp])d[awmv]{1,3}$", tags(lead))
    if filler and (
        lead[filler.start()].low in ("a", "an") or lead[-1].low in ("remaining", "other", "final")
    ):  # "rose to a record 40"
        lead = lead[: filler.start()]
    clause.link = next((word.low for word in reversed(lead) if word.tag not in "ad"), "")
    marks = tags(lead).rstrip("ad")
    if marks[-1:] not in ("p", "o", ":", "("):
        clause.link = ""
    elif marks[-1] == ":" and len(marks) > 1:
        clause.link = ":"
    opening = before is None or any(each.fronted for each in before.phrases)
    for joint, part in earlier:  # "In 2019, ...", unless it may end the clause before
        opening = opening or joint not in (",", "(", ")")
        if (
            opening
            and joint != "="
            and re.fullmatch(r"a*[pt][^vx]*", tags(part))
            and part[0].low not in ("with", "to", "from", "by")
        ):
            clause.phrases += [replace(each, fronted=True) for each in circumstances(chunks(part), source)]
    if clause.link == ":" and _ENTRY.fullmatch(marks):
        _read_entry(clause, source, False)
        return
    if lead and lead[0].low in ("with", "behind", "than", "before", "after") and len(marks) > 1:
        lead = lead[1:] if lead[0].low == "with" or not first else lead
    if re.fullmatch(r"pd?[Nw]+[(p]", marks) and lead[0].low == "including":  # "including Kent (4%)"
        lead = lead[1:]
    if first and not earlier and (verb := re.fullmatch(r"d?[Nw]+?(w)(?:d?[Nw]+)?p", marks)):
        word = lead[verb.start(1)]  # "Water boils at": a sentence has a verb
        word.tag = "v" if word.low.endswith("s") and word.low not in KINDS else "w"
    if len(earlier) > 1 and re.fullmatch("[mw]p?", marks) and lead[0].low in VERBS and earlier[-1][1][0].tag in "cd":
        lead[0].tag = "v"  # "Acme, the newest, charges"
    _read_part(clause, lead, source)
    if clause.has("subject"):
        if earlier and "&" in tags(lead) and clause.joint == "," and re.fullmatch("d?[Nw]+", tags(earlier[-1][1])):
            clause.doubt = "it belongs to several names together"
        if not clause.verbs and earlier and clause.joint in (":", "=", ","):
            clause.verbs, clause.borrowed = _verbs_of(earlier[-1][1]), True
    elif not clause.points_back:
        _look_back(clause, earlier, source)


def _parts(words: Words, past: bool) -> list[tuple[str, Words]]:
    """Cut at commas and conjunctions. "And" cuts only after a verb, so that "Marks and Spencer" stays whole."""
    parts: list[tuple[str, Words]] = []
    joint, start, marks = "", 0, tags(words)
    ending = len(marks.rstrip(":(;a"))
    for at, word in enumerate(words[:ending]):
        joins = word.tag == "&" and (
            at == start
            or marks[at + 1 : at + 2] in ("", "a", "p", "v", "x")
            or (re.search("[vx]", marks[start:at]) and not re.fullmatch("[Nwm]+[(:]", marks[at + 1 :]))
        )
        reports = word.tag == "h" and any(each.low in SAYS for each in words[start:at])
        if word.tag in ",;:()=" or joins or reports:
            if at > start:
                parts.append((joint, words[start:at]))
            joint, start = word.low if word.tag != "=" else "=", at + 1
    if not ending and marks[:1] in (",", ";", "("):
        joint, start = words[0].low, 1
    elif marks[ending:].startswith(";") and words[ending].low.isalpha():  # "Leeds was quiet while 40 came to York"
        parts.append((joint, words[start:ending]))
        joint, start = words[ending].low, ending + 1
    parts.append((joint, words[start:]))
    for _, part in parts:
        settle(part, past and not (part and part[-1].tag == ":"))
    return parts


def _read_entry(clause: NumberClause, source: str, whole_line: bool) -> None:
    """An entry of a list: all that stands before its colon is its label."""
    words = clause.lead[: len(tags(clause.lead).rstrip("ad").rstrip(":"))]
    start = words[0].start
    while whole_line and start and source[start - 1] in "<\"“'[":
        start -= 1
    text = " ".join(source[start : clause.lead[len(words)].start].split())
    if tags(words) == "t":
        clause.phrases.append(phrase("period", [text]))
    else:
        inner = subject_phrases(words, source)
        forms = [
            form
            for each in inner
            if each.role == "subject" and not re.search("[(anvx]", tags(words))
            for form in each.forms
        ]
        clause.phrases += [phrase("subject", [text, *forms]), *(each for each in inner if each.role == "period")]


def _verbs_of(words: Words) -> Words:
    groups = list(_VERB_GROUP.finditer(tags(words)))
    return words[groups[-1].start() : groups[-1].end()] if groups else ()


def _read_part(clause: NumberClause, words: Words, source: str) -> None:
    """Read "[In 2019] subject [verb] [object] [a profit of]"."""
    marks = tags(words)
    measure = re.search(r"d?a*([wm]+|^N[wm]*)oa*d?a*$", marks)
    if measure and (measure.start(1) or words[measure.end(1) - 1].low in SIZED):  # and not "English of 28"
        nouns = words[measure.start(1) : measure.end(1)]
        if nouns[0].tag == "N" and len(nouns) > 1 and (not nouns[0].opens or nouns[0].low.endswith("'s")):
            words, nouns = words[:1], nouns[1:]
        else:
            words = words[: measure.start()]
        marks = tags(words)
        clause.phrases.append(phrase("measure", [text_of(nouns, source), nouns[-1].low], weak=True))
    groups = list(_VERB_GROUP.finditer(marks))
    subject, rest = words, words[:0]
    if groups:
        last = groups[-1]
        clause.verbs, rest = words[last.start() : last.end()], words[last.end() :]
        subject = words[groups[-2].end() if len(groups) > 1 else 0 : last.start()]
        if len(groups) > 1:
            outer = words[groups[-2].end() - 1].low
            if "c" in marks[1 : last.start()] or marks[groups[-2].start() - 1 : groups[-2].start()] == "h":
                start = len(marks) - len(marks.lstrip("dp"))
                clause.phrases.append(phrase("subject", [text_of(words[start : last.start()], source)]))
                subject = ()
            elif not (outer in SAYS or outer in PLANS or outer in ("saw", "see") or tags(subject)[:1] in ("p", "h")):
                subject = words[: groups[0].start()]
    clause.points_back = bool(subject) and _points_back(subject)
    found = subject_phrases(subject, source)
    if clause.points_back:
        found = [
            replace(each, role="measure") if each.role == "subject" else each
            for each in found
            if each.weak or each.role != "subject"
        ]
    clause.phrases += found
    if parts := chunks(rest):
        _read_object(clause, parts, source)


def _points_back(subject: Words) -> bool:
    last = [word for word in subject if word.tag not in "atp"][-2:]
    if len(last) == 2 and last[0].low in ("its", "their", "his", "her") and last[1].low in QUANTITIES:
        return True
    return bool(last) and last[-1].low in BACK and (last[-1].tag == "r" or last[0].low in ("the", "that"))


def _read_object(clause: NumberClause, parts: list[tuple[str, Words]], source: str) -> None:
    """What stands between the verb and the number may be the number's owner: "the favourite was tea (40%)"."""
    link, body = parts[-1]
    verb = clause.verbs[-1].low
    named = noun_phrase("subject", body, source, link) if body[0].tag != "t" else None
    bracketed = clause.link == "(" and named is not None and not named.weak
    given = not link and (verb in GIVES or (verb in _COPULAS and clause.link in ("at", "with", "on")))
    if body[-1].low == "flat" and verb in _COPULAS:
        named = None
    if verb in _COPULAS and not bracketed and named and not named.named:  # "Leeds was wettest at"
        subjects = [each for each in clause.phrases if each.role == "subject"]
        ranked = any(
            re.search(r"est\b|\b(?:most|top|leading|next|second|favourite|favorite)\b", each.keys[0])
            for each in subjects
        )
        given = given and (ranked or not subjects)
        named = replace(named, weak=named.weak and not ranked)
    if named and (bracketed or (given and not named.weak) or (link == "by" and verb in ("led", "followed", "topped"))):
        clause.phrases = [each for each in clause.phrases if each.role != "subject"] + [named]
        clause.phrases += [each for each in circumstances(parts, source) if each.role == "period"]
        clause.points_back = False
        return
    if not parts[0][0] and parts[0][1][0].tag != "t":
        if parts[0][1][-1].tag == "N" and clause.link not in ("with", "by", "in"):
            clause.doubt = "its clause names two owners"
        elif verb in MOVES and (thing := noun_phrase("thing", parts[0][1], source)):
            clause.phrases.append(thing)
    clause.phrases += circumstances(parts, source)


def _look_back(clause: NumberClause, earlier: list[tuple[str, Words]], source: str) -> None:
    """Find the subject of a clause that has none, in the parts before it: "Toyota, the largest maker, sold"."""
    parts = [(joint, part) for joint, part in earlier if not re.fullmatch(r"a*(?:[pt][^vx]*|c.*)?", tags(part))]
    if not parts or (clause.joint in (":", ";") and not clause.lead):
        if parts and not clause.verbs:
            clause.verbs, clause.borrowed = _verbs_of(parts[-1][1]), True
        return
    joint, part = parts[-1]
    if clause.lead and clause.lead[0].tag == "c":  # "behind York, which had"
        if (last := chunks(part)) and (named := noun_phrase("subject", last[-1][1], source)):
            clause.phrases.append(named)
        return
    if not clause.lead and (
        not re.fullmatch("d?[Nw]+", tags(part)) or re.search("^o|[vxm]", tags(clause.tail))
    ):  # "Asked how they travel, 44% drive"
        return
    if len(parts) > 1 and not _verbs_of(part) and joint in (",", "(") and not _verbs_of(parts[-2][1]):
        if part[0].tag != "d" and joint != "(" and not (part[0].tag == "N" and parts[-2][1][0].tag == "d"):
            return  # a list of names, or a name and its country
        part = part if part[0].tag == "N" and joint == "," else parts[-2][1]
    elif len(parts) > 1 and part[0].tag == "v":
        part = parts[-2][1]
    if "a" in tags(part)[1:-1] and not _verbs_of(part):
        return
    main = NumberClause(clause.number, link="with" if clause.verbs else clause.link)
    _read_part(main, part, source)
    apart = clause.verbs or clause.joint in ("and", "but", "while", "whereas", ";")  # then it shares only the subject
    clause.phrases += [each for each in main.phrases if not apart or each.role == "subject" or each.fronted]
    clause.points_back, clause.doubt = main.points_back, clause.doubt or main.doubt
    if not clause.verbs:
        clause.verbs, clause.borrowed = main.verbs, True
