"""Finds the columns in which a file holds a model's predictions, so that the user can be asked about them."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from solvi_engine.errors import BuildError
from solvi_engine.tables.values import category_key, is_blank, read_category
from solvi_engine.tasks.score_reader import WORDS, Cases, number_in, settled
from solvi_engine.tasks.scores import Scores

LOOKED_AT = 2_000  # rows
MOST_ANSWERS = 1_000
# These match a name in lower case with its words apart.
_TRUTH = re.compile(r"\b(truth|true|actual|gold|human|expected|correct|target|reference)\b")
_LABEL = re.compile(r"\b(label|decision|outcome|class|category|y)\b")
_PREDICTION = re.compile(r"\b(pred|preds|predicted|prediction|yhat|hat|model|llm|ai|judge|guess|machine|suggested)\b")
_CONFIDENCE = re.compile(r"\b(conf|confidence|certainty|prob|proba|probability|logprob|logit|likelihood)\b")
_SCORE = re.compile(r"\b(score|p|logp|lp|probs|logits|logprobs)\b")
_VERSION = re.compile(r"((model|prompt|llm|judge) )?(version|revision)|model( name| id)?")


class FoundScores(NamedTuple):
    truth: str
    scores: Scores


def find_scores(cases: Cases, truth: str | None = None) -> FoundScores | None:
    """The likeliest reading of the file as a model's predictions beside the `truth`, if it looks like that at all."""
    cases = cases[:: len(cases) // LOOKED_AT + 1]
    cells = {name: [case.get(name) for case in cases] for name in (cases[0] if cases else ())}
    keys = {name: [None if is_blank(c) else category_key(read_category(c)) for c in cells[name]] for name in cells}
    answers = [name for name in cells if 2 <= len(set(keys[name]) - {None}) <= min(MOST_ANSWERS, len(cases) / 2)]
    numbers = [name for name in cells if _share(cells[name], lambda c: number_in(c) is not None) > 0.9]
    truths = [truth] if truth else sorted(answers, key=_unlike_truth)
    for name in (name for name in truths if name in cells):
        others = [other for other in cells if other != name]
        alike = [other for other in answers if other != name and _are_alike(keys[name], keys[other])]
        answer = min(alike, key=lambda other: not _PREDICTION.search(_words(other)), default=None)
        labels = {key: read_category(cell) for key, cell in zip(keys[name], cells[name], strict=True) if key}
        probabilities = _by_answer(labels, [other for other in numbers if other in others and other != answer])
        sure = [o for o in others if o != answer and (o in numbers or _share(keys[o], WORDS.__contains__) > 0.9)]
        confidence = None if probabilities or not answer else _confidence(answer, sure)
        if probabilities or confidence or (answer and _PREDICTION.search(_words(answer))):
            version = next((o for o in others if o != answer and _VERSION.fullmatch(_words(o))), None)
            with suppress(BuildError):
                return FoundScores(name, settled(Scores(answer, confidence, probabilities, version), cases))
    return None


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _share(cells: Sequence[Any], fits: Callable[[Any], bool]) -> float:
    present = [cell for cell in cells if not is_blank(cell)]
    return sum(map(fits, present)) / max(len(present), 1)


def _unlike_truth(name: str) -> tuple[bool, ...]:
    words = _words(name)
    return not _TRUTH.search(words), bool(_PREDICTION.search(words)), not _LABEL.search(words)


def _are_alike(truth: Sequence[str | None], other: Sequence[str | None]) -> bool:
    """Whether the `other` column holds the same answers, and agrees clearly more often than chance."""
    both = [(one, two) for one, two in zip(truth, other, strict=True) if one and two]
    ones, twos = Counter(one for one, _ in both), Counter(two for _, two in both)
    chance = sum(count * twos[key] for key, count in ones.items()) / max(len(both), 1)
    return sum(one == two for one, two in both) > chance + 0.15 * (len(both) - chance)


def _by_answer(labels: Mapping[str, str], numbers: Sequence[str]) -> dict[str, str]:
    """Columns that are named alike but for the answer, as `p_spam` and `p_ham` are."""
    families: dict[tuple[str, str], dict[str, str]] = {}
    for name in numbers:
        words = f" {_words(name)} "
        for label in labels.values():
            before, found, after = words.partition(f" {_words(label)} ")
            if found:
                families.setdefault((before, after), {})[label] = name
    for marks, family in sorted(families.items(), key=lambda each: -len(each[1])):
        says_so = any(pattern.search(" ".join(marks)) for pattern in (_CONFIDENCE, _SCORE))
        if len(set(family.values())) == len(family) and (
            len(family) >= len(labels) / 2 if says_so else len(family) == len(labels) and not "".join(marks).strip()
        ):
            return family
    return {}


def _confidence(answer: str, columns: Sequence[str]) -> str | None:
    """Among several models' columns, the one whose name is most like that of the `answer`."""
    named = [name for name in columns if _CONFIDENCE.search(_words(name))]
    if not named and _PREDICTION.search(_words(answer)):
        named = [name for name in columns if _SCORE.search(_words(name))]
    return max(named, key=lambda name: len(set(_words(name).split()) & set(_words(answer).split())), default=None)
