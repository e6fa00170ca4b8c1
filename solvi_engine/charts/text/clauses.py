"""Gives each number of a sentence its clause, and finds the clause's subject, verb and other phrases."""

import re
from dataclasses import dataclass, field, replace

from solvi_engine.charts.text.numbers import INEXACT, Number, is_money, unit_of
from solvi_engine.charts.text.phrases import (
    Phrase,
    Role,
    chunks,
    circumstances,
    noun_phrase,
    phrase,
    predicate_phrase,
    subject_phrases,
    text_of,
)
from solvi_engine.charts.text.vocabulary import (
    BACK,
    BALANCES,
    CHANGES,
    EMPTY,
    GIVES,
    KINDS,
    MOVES,
    PLANS,
    QUANTITIES,
    SAYS,
    VERBS,
)
from solvi_engine.charts.text.words import Word, Words, settle, tags

MOST_WORDS = 60  # that are read on each side of a number
_VERB_GROUP = re.compile(r"(?:p(?=v))?[vx](?:[an]*(?:[vx]|p(?=v)))*")
_COPULAS = ("is", "are", "was", "were", "came", "comes")


@dataclass(slots=True)
class Clause:
    number: Number
    earlier: list[Words] = field(default_factory=list)  # the parts between the last number's clause and this one
    lead: Words = ()  # its own words before the number
    tail: Words = ()  # and after it
    joint: str = ""  # the word or mark that opens it
    attached: bool = False  # it adds to the last number's clause, as in "rose 3% to $4m"
    verbs: Words = ()
    borrowed: bool = False  # its verb is that of an earlier part: "Leeds fell most, at 3%"
    link: str = ""  # the preposition or mark just before the number
    noun: str = ""  # what is counted
    per: str = ""  # as in "a month"
    points_back: bool = False  # its subject is a pronoun
    phrases: list[Phrase] = field(default_factory=list)
    doubt: str = ""

    def has(self, role: str) -> bool:
        return any(each.role == role for each in self.phrases)


def clauses_of(words: Words, source: str) -> list[Clause]:
    """One clause for each number of a sentence."""
    for found in reversed(list(re.finditer(r"#\(#\)", tags(words)))):  # "Nearly half (48%) of workers"
        if (first := words[found.start()].number) and first.doubt == INEXACT:
            words = [*words[: found.start()], words[found.start() + 2], *words[found.end() :]]
    marks = tags(words)
    places = [at for at, mark in enumerate(marks) if mark == "#"]
    clauses: list[Clause] = []
    start, attached, past = 0, False, False
    for at, following in zip(places, [*places[1:], len(words)], strict=False):
        number = words[at].number
        assert number
        clause = Clause(number, attached=attached)
        end, attached = _cut(words, marks, at, following)
        clause.tail = words[at + 1 : min(end, at + MOST_WORDS)]
        aside = re.match(r"\(p?d?(t|[Nw]+)\)", marks[end:following])  # "$5m (2021)"
        if aside:
            role: Role = "period" if aside[1] == "t" else "place"
            inside = noun_phrase(role, words[end + aside.start(1) : end + aside.end(1)], source, "(")
            clause.phrases += [inside] if inside else []
            end += aside.end()
        lead = words[max(start, at - MOST_WORDS) : at]
        if clause.tail and re.fullmatch("[,&;]+[ad]*", marks[end:following]) and (opener := re.search("[:;]a*$", tags(lead))):
            # "Sales fell: 3% in Leeds, 2% in York". What stands before the colon introduces them all.
            lead = [*lead[: opener.start()], replace(lead[opener.start()], tag=","), *lead[opener.start() + 1 :]]
        _read_lead(clause, lead, source, past, clauses[-1] if clauses else None)
        _read_tail(clause, source)
        if not clauses and tags(lead).rstrip("a") == "p" and lead[0].low in ("at", "with") and not clause.has("place"):
            if main := re.match(",([^,vx#]+)[vx]", settle(words[end : min(following, end + MOST_WORDS)])):
                clause.phrases += subject_phrases(words[end + 1 : end + main.end(1)], source)  # "At 828 m, the Burj is"
        if clause.verbs:
            past = any(VERBS.get(verb.low, ("", verb.low in ("was", "were", "had")))[1] for verb in clause.verbs)
        clauses.append(clause)
        if attached and not clause.verbs and re.search("[vx]", marks[at:following]) and not clause.has("predicate"):
            attached = False  # the number is part of the next one's subject: "its 12 stores sold $3m"
        else:
            start = end
    if any(word.low == "respectively" for word in words):
        _pair(clauses, words, source)
    return clauses


def _cut(words: Words, marks: str, at: int, following: int) -> tuple[int, bool]:
    """Where a number's clause ends, and whether the next number only adds to it."""
    between = marks[at + 1 : following]
    last = following == len(words)
    hard = re.search(r"[,;:()=c]" if last else r"[,;:()=c]|h$", between)
    stop = hard.start() if hard else len(between)
    ands = [place for place in range(stop) if between[place] == "&"]
    for place in ands:
        rest = between[place + 1 : stop]
        if (place == 0 and not between.startswith("&w,")) or re.match(r"[vxpr]|[dNwmt]+[vx]", rest) or between[place - 1] == "t":
            return at + 1 + place, False
    if ands and not last and (not hard or hard[0] in "(:"):
        return at + 1 + ands[-1], False
    if hard or last:
        return at + 1 + stop, not last and between[stop] == "(" and bool(re.fullmatch("[apd]*", between[stop + 1 :]))
    for place, word in enumerate(words[at + 1 : following]):
        turns = word.low in ("with", "before", "after", "behind", "than") and place < len(between) - 1
        if turns or (word.low in SAYS and word.tag in "vm"):
            return at + 1 + place, False
    joined = re.search("a*p?[ad]*$", between)
    assert joined
    return at + 1 + joined.start(), True


def _parts(words: Words, past: bool) -> list[tuple[str, Words]]:
    """Cut at commas and conjunctions. "And" cuts only after a verb, so that "Marks and Spencer" stays whole."""
    parts: list[tuple[str, Words]] = []
    joint, start, marks = "", 0, tags(words)
    ending = len(marks.rstrip(":(;a"))
    for at, word in enumerate(words[:ending]):
        joins = word.tag == "&" and (
            at == start or marks[at + 1 : at + 2] in ("", "a", "p", "v", "x") or (re.search("[vx]", marks[start:at]) and not re.fullmatch("[Nwm]+[(:]", marks[at + 1 :]))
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


def _read_lead(clause: Clause, words: Words, source: str, past: bool, before: Clause | None) -> None:
    first = before is None
    if first and re.fullmatch(r"[^:;vx]{0,15}[^:;vxa]:+a*", tags(words)) and words[0].opens:
        clause.lead, clause.link = words, ":"
        _read_entry(clause, source, True)
        return
    *earlier, (clause.joint, lead) = _parts(words, past)
    clause.earlier, clause.lead = [part for _, part in earlier], lead
    filler = re.search("(?<=[Nwvxp])d[awmv]{1,3}$", tags(lead))
    if filler and lead[filler.start()].low in ("a", "an"):  # "rose to a record 40"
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
        if opening and joint != "=" and re.fullmatch(r"a*[pt][^vx]*", tags(part)) and part[0].low not in ("with", "to", "from", "by"):
            clause.phrases += [replace(each, fronted=True) for each in circumstances(chunks(part), source)]
    if clause.link == ":" and re.fullmatch("[^vx:;]{0,11}[^vx:;a]:+", marks):
        _read_entry(clause, source, False)
        return
    if lead and lead[0].low in ("with", "behind", "than", "before", "after") and len(marks) > 1:
        lead = lead[1:] if lead[0].low == "with" or not first else lead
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


def _read_entry(clause: Clause, source: str, whole_line: bool) -> None:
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
        forms = [form for each in inner if each.role == "subject" and "(" not in text for form in each.forms]
        clause.phrases += [phrase("subject", [text, *forms]), *(each for each in inner if each.role == "period")]


def _verbs_of(words: Words) -> Words:
    groups = list(_VERB_GROUP.finditer(tags(words)))
    return words[groups[-1].start() : groups[-1].end()] if groups else ()


def _read_part(clause: Clause, words: Words, source: str) -> None:
    """Read "[In 2019] subject [verb] [object] [a profit of]"."""
    marks = tags(words)
    if measure := re.search(r"d?a*([wm]+|^N[wm]*)oa*d?a*$", marks):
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
        found = [each for each in found if each.role != "subject"]
    clause.phrases += found
    if parts := chunks(rest):
        _read_object(clause, parts, source)


def _points_back(subject: Words) -> bool:
    last = [word for word in subject if word.tag not in "at"][-2:]
    if len(last) == 2 and last[0].low in ("its", "their", "his", "her") and last[1].low in QUANTITIES:
        return True
    return bool(last) and last[-1].low in BACK and (last[-1].tag == "r" or last[0].low in ("the", "that"))


def _read_object(clause: Clause, parts: list[tuple[str, Words]], source: str) -> None:
    """What stands between the verb and the number may be the number's owner: "the favourite was tea (40%)"."""
    link, body = parts[-1]
    verb = clause.verbs[-1].low
    named = noun_phrase("subject", body, source) if body[0].tag != "t" else None
    bracketed = clause.link == "(" and not named is None and not named.weak
    given = not link and (verb in GIVES or (verb in _COPULAS and clause.link in ("at", "with", "on")))
    if body[-1].low == "flat" and verb in _COPULAS:
        named = None
    if verb in _COPULAS and not bracketed and named and not named.named:  # "Leeds was wettest at"
        subjects = [each for each in clause.phrases if each.role == "subject"]
        ranked = any(re.search(r"est\b|\b(?:most|top|leading|next|second|favourite|favorite)\b", each.keys[0]) for each in subjects)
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


def _look_back(clause: Clause, earlier: list[tuple[str, Words]], source: str) -> None:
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
    if not clause.lead and not re.fullmatch("d?[Nw]+", tags(part)):  # "Asked how they travel, 44% drive"
        return
    if len(parts) > 1 and not _verbs_of(part) and joint in (",", "(") and not _verbs_of(parts[-2][1]):
        if part[0].tag != "d" and joint != "(" and not (part[0].tag == "N" and parts[-2][1][0].tag == "d"):
            return  # a list of names, or a name and its country
        part = part if part[0].tag == "N" and joint == "," else parts[-2][1]
    elif len(parts) > 1 and part[0].tag == "v":
        part = parts[-2][1]
    main = Clause(clause.number, link="with" if clause.verbs else clause.link)
    _read_part(main, part, source)
    clause.phrases += main.phrases
    clause.points_back, clause.doubt = main.points_back, clause.doubt or main.doubt
    if not clause.verbs:
        clause.verbs, clause.borrowed = main.verbs, True


def _read_tail(clause: Clause, source: str) -> None:
    words = list(clause.tail)
    if [word.low for word in words[:2]] in (["below", "zero"], ["below", "freezing"]):
        del words[:2]
    elif [word.low for word in words[:3]] in (["in", "the", "red"], ["in", "the", "black"]):
        del words[:3]
    for at, word in enumerate(words[:-1]):
        unit = words[at + 1]
        if word.low == "per" or (word.low in ("a", "an", "each") and unit.low in ("hour", "day", "night", "week", "month", "year", "share")):
            clause.per = unit.low
            del words[at : at + 2]
            break
    unit = unit_of(clause.number.unit)
    opens = not clause.has("subject") and (not clause.verbs or clause.borrowed or clause.verbs[-1].low in SAYS)
    opens = opens and not clause.attached and clause.link in ("", "with")
    if clause.verbs and clause.verbs[-1].low in SAYS and not clause.link and re.match("(?:od?[Nw]+)?a*[vx]", tags(words)):
        opens, clause.phrases = True, [each for each in clause.phrases if each.role != "subject"]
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
        clause.phrases += [each for each in circumstances(chunks(words[verb:]), source) if each.role == "period" or (each.named and plain)]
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
        if word.tag in "xrnh" or (word.tag == "v" and before not in ("d", "p", "o") and (opens or at or after != "w")):
            return at
        if not opens or before in ("d", "p", "o", "&") or word.low in CHANGES or word.low in BALANCES:
            continue
        plural = at > 0 and (words[at - 1].low.endswith("s") or words[at - 1].low in ("people", "staff", "men", "women"))
        plural = plural and not words[at - 1].low.endswith("'s")
        if word.tag == "m" and (plural or (not at and not (counts and word.low.endswith("s")))):
            return at
        if word.tag == "w" and not counts and (plural or (not at and after == "d")) and word.low not in EMPTY:
            return at
    return len(words)


def _pair(clauses: list[Clause], words: Words, source: str) -> None:
    """Match a list of numbers with the one list of as many names: "A and B won 3 and 4 respectively"."""
    runs = [[clauses[0]]] if clauses else []
    for before, clause in zip(clauses, clauses[1:], strict=False):
        if clause.lead or clause.earlier or clause.attached or not re.fullmatch("w*", tags(before.tail)):
            runs.append([])
        runs[-1].append(clause)
    marks = tags(words).replace("m", "w")
    item = "d?(?:[Nw]+|t)"
    paired = [run for run in runs if len(run) > 1]
    for run in paired:
        lists = [
            [words[found.start() + each.start(1) : found.start() + each.end(1)] for each in re.finditer("d?([Nw]+|t)", found[0])]
            for found in re.finditer(rf"(?<![Nw]){item}(?:,p?{item})*,?&p?{item}", marks[: 4 * MOST_WORDS])
        ]
        for names in lists:  # "In 2023, A and B"
            if len(names) == len(run) + 1 and (names[0][0].tag == "t") != (names[1][0].tag == "t"):
                del names[0]
        lists = [names for names in lists if len(names) == len(run)]
        scaled = any(clause.number.power for clause in run[:-1])
        for place, clause in enumerate(run):
            clause.noun = clause.noun or run[-1].noun
            if not clause.number.unit and not clause.number.power:
                clause.number = replace(clause.number, unit=run[-1].number.unit, power=run[-1].number.power)
            elif not clause.number.power and clause.number.value < 1000 and not scaled:
                clause.number = replace(clause.number, power=run[-1].number.power)
            name = lists[0][place] if len(lists) == 1 else ()
            label = noun_phrase("period" if name[0].tag == "t" else "subject", name, source) if name else None
            clause.phrases, clause.doubt = ([label], "") if label else ([], "its list of names is not clear")
    for run in runs if not paired else ():
        run[0].doubt = "its list of names is not clear"
