"""Gives each number of a sentence its clause."""

import re
from itertools import pairwise

from msgspec.structs import replace

from solvi_engine.charts.text.clause import NumberClause
from solvi_engine.charts.text.leads import read_lead
from solvi_engine.charts.text.numbers import INEXACT
from solvi_engine.charts.text.phrases import Phrase, Role, noun_phrase, subject_phrases
from solvi_engine.charts.text.tails import read_tail
from solvi_engine.charts.text.vocabulary import SAYS, VERBS
from solvi_engine.charts.text.words import Words, settle, tags

MOST_WORDS = 60  # that are read on each side of a number


def clauses_of(words: Words, source: str) -> list[NumberClause]:
    """One clause for each number of a sentence."""
    for found in reversed(list(re.finditer(r"#\(#\)", tags(words)))):  # "Nearly half (48%) of workers"
        if (first := words[found.start()].number) and first.doubt == INEXACT:
            words = [*words[: found.start()], words[found.start() + 2], *words[found.end() :]]
    marks = tags(words)
    places = [at for at, mark in enumerate(marks) if mark == "#"]
    clauses: list[NumberClause] = []
    start, attached, past = 0, False, False
    for at, following in zip(places, [*places[1:], len(words)], strict=False):
        number = words[at].number
        assert number
        clause = NumberClause(number, attached=attached)
        end, attached = _cut(words, marks, at, following)
        clause.tail = words[at + 1 : min(end, at + MOST_WORDS)]
        aside = re.match(r"\(p?d?(t|[Nw]+)\)", marks[end:following])  # "$5m (2021)"
        if aside:
            role: Role = "period" if aside[1] == "t" else "place"
            inside = noun_phrase(role, words[end + aside.start(1) : end + aside.end(1)], source, "(")
            clause.phrases += [inside] if inside else []
            end += aside.end()
        lead = words[max(start, at - MOST_WORDS) : at]
        if (
            clause.tail
            and re.fullmatch("[,&;]+[ad]*", marks[end:following])
            and (opener := re.search("[:;]a*$", tags(lead)))
        ):
            # "Sales fell: 3% in Leeds, 2% in York". What stands before the colon introduces them all.
            lead = [*lead[: opener.start()], replace(lead[opener.start()], tag=","), *lead[opener.start() + 1 :]]
        read_lead(clause, lead, source, past, clauses[-1] if clauses else None)
        read_tail(clause, source)
        if not clauses and tags(lead).rstrip("a") == "p" and lead[0].low in ("at", "with") and not clause.has("place"):
            clause.phrases += _subject_after(words[end : min(following, end + MOST_WORDS)], source)
        if at - start > MOST_WORDS:
            clause.doubt = "its clause is too long to read"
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


def _subject_after(words: Words, source: str) -> list[Phrase]:
    """The subject that follows its number: "At 828 m, the Burj Khalifa is"."""
    main = re.match(",([^,vx#]+)[vx]", settle(words))
    return subject_phrases(words[1 : main.end(1)], source) if main else []


def _cut(words: Words, marks: str, at: int, following: int) -> tuple[int, bool]:
    """Where a number's clause ends, and whether the next number only adds to it."""
    between = marks[at + 1 : following]
    last = following == len(words)
    hard = re.search(r"[,;:()=]" if last else r"[,;:()=]|[ch]a*$|c[vx]+[ap]*$", between)
    stop = hard.start() if hard else len(between)
    ands = [place for place in range(stop) if between[place] == "&"]
    for place in ands:
        rest = between[place + 1 : stop]
        if (
            (place == 0 and not between.startswith("&w,"))
            or re.match(r"[vxpr]|[dNwmt]+[vx]", rest)
            or between[place - 1] == "t"
        ):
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


def _pair(clauses: list[NumberClause], words: Words, source: str) -> None:
    """Match a list of numbers with the one list of as many names: "A and B won 3 and 4 respectively"."""
    runs = [[clauses[0]]] if clauses else []
    for before, clause in pairwise(clauses):
        if clause.lead or clause.earlier or clause.attached or not re.fullmatch("w*", tags(before.tail)):
            runs.append([])
        runs[-1].append(clause)
    marks = tags(words).replace("m", "w")
    item = "d?(?:[Nw]+|t)"
    paired = [run for run in runs if len(run) > 1]
    for run in paired:
        lists = [
            [
                words[found.start() + each.start(1) : found.start() + each.end(1)]
                for each in re.finditer("d?([Nw]+|t)", found[0])
            ]
            for found in re.finditer(rf"(?<![Nw]){item}(?:,p?{item})*,?&p?{item}", marks[: 4 * MOST_WORDS])
        ]
        for names in lists:  # "In 2023, A and B", "the two firms, A and B"
            if len(names) == len(run) + 1 and names[0][-1].tag != names[1][-1].tag == names[2][-1].tag != "w":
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
