"""Finds the columns in which a file holds a model's predictions, so that the user can be asked about them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from statistics import median
from typing import Any, NamedTuple

from msgspec import structs

from solvi_engine.core.inputs import is_frame
from solvi_engine.core.wording import listed
from solvi_engine.errors import BuildError
from solvi_engine.tables.values import category_key, is_blank, read_category
from solvi_engine.tasks.examples import Examples, split_pairs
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

    @property
    def is_called_truth(self) -> bool:
        """Without such a name, the column may hold a model's answers too."""
        return bool(_TRUTH.search(_words(self.truth)))


def find_scores(given: Any, truth: str | None = None) -> FoundScores | None:
    """The likeliest reading of the file as a model's predictions beside the `truth`, if it looks like that at all.

    `given` is a loaded Table, a DataFrame, or a list of cases.
    """
    cases = _some_of(given)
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
        if not (answer or probabilities) and (truth or _TRUTH.search(_words(name))):
            probabilities = _of_two(keys[name], labels, {other: cells[other] for other in sure if other in numbers})
        if probabilities or confidence or (answer and _PREDICTION.search(_words(answer))):
            version = next((o for o in others if o != answer and _VERSION.fullmatch(_words(o))), None)
            with suppress(BuildError):
                scores = settled(Scores(answer, confidence, probabilities, version), cases)
                return FoundScores(name, structs.replace(scores, scale=None, levels=()))  # all the rows settle those
    return None


def scores_in(asked: Any, given: Any) -> Scores:
    """For a build that is told to find them. Its arguments are as those of `build`."""
    label = getattr(asked, "name", asked)
    if not hasattr(given, "columns"):
        given = [case | {label: answer} for case, answer in zip(*split_pairs(given), strict=True)]
    if not (found := find_scores(given, str(label))):
        raise BuildError(
            f"No columns look like a model's predictions of “{label}”. Name its answer and its confidence."
        )
    answers, cases = [], _some_of(given)
    other: FoundScores | None = found
    while other and other.scores.answer:
        answers.append(other.scores.answer)
        cases = [{name: cell for name, cell in case.items() if name not in other.scores.columns} for case in cases]
        other = find_scores(cases, str(label))
    if len(answers) > 1:
        raise BuildError(
            f"The examples seem to hold the answers of several models: {listed(answers, 6)}. Name the one to keep, and "
            "its confidence (--prediction and --confidence on the command line)."
        )
    return found.scores


def unnamed_confidence(scores: Scores, columns: Iterable[str]) -> str | None:
    """The column that looks like the model's confidence, where `scores` name none."""
    others = [name for name in columns if name not in scores.columns]
    return _confidence(scores.answer, others) if scores.answer and not scores.numbers else None


def _some_of(given: Any) -> Cases:
    if not hasattr(given, "columns"):
        return list(given[:: len(given) // LOOKED_AT + 1])
    from solvi_engine.tables.reading import rows_of

    frame = given if is_frame(given) else given.frame
    return rows_of(frame.iloc[:: len(frame) // LOOKED_AT + 1])


def find_scores_alone(given: Any) -> Scores | None:
    """As `find_scores`, for a file that has no right answers. Only the columns' names can tell."""
    cases = _some_of(given)
    cells = {name: [case.get(name) for case in cases] for name in (cases[0] if cases else ())}
    numbers = [name for name in cells if _share(cells[name], lambda c: number_in(c) is not None) > 0.9]
    families: dict[str, dict[str, str]] = {}
    for name in numbers:
        if (parts := re.fullmatch(r"([^\W_]+)[\W_]+(.+?)\W*", name)) and _says_score(parts[1].lower()):
            families.setdefault(parts[1], {})[parts[2]] = name
    if len(family := max(families.values(), key=len, default={})) > 1:
        return Scores(probabilities=family)
    few = [name for name in cells if len(set(map(str, cells[name]))) <= min(MOST_ANSWERS, len(cases) / 2)]
    named = (name for name in few if _PREDICTION.search(_words(name)) and not _says_score(_words(name)))
    if answer := next((name for name in named if not _VERSION.fullmatch(_words(name))), None):
        return Scores(answer, _confidence(answer, [name for name in cells if name != answer]))
    return None


def _says_score(words: str) -> bool:
    return bool(_CONFIDENCE.search(words) or _SCORE.search(words))


def hint_about_scores(label: str, examples: Examples) -> list[str]:
    """A note for a build without scores, if its examples seem to have some."""
    names = [_words(name) for name in (label, *(column.name for column in examples.columns))]
    if not any(_PREDICTION.search(name) or _says_score(name) for name in names):
        return []
    rows = examples.rows[:: len(examples.rows) // 500 + 1]
    if not (found := find_scores([examples.case(row) | {label: row.label} for row in rows])):
        return []
    return [
        f"The examples seem to hold a model's predictions ({listed(found.scores.columns, 3)}) beside the right answer "
        f"(“{found.truth}”). This build has learned a new model, which may overrule that one. To keep its answers, "
        "build with scores (--scores on the command line)."
    ]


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
        says_so = _says_score(" ".join(marks))
        if len(set(family.values())) == len(family) and (
            len(family) >= len(labels) / 2 if says_so else len(family) == len(labels) and not "".join(marks).strip()
        ):
            return family
    return {}


def _of_two(
    truth: Sequence[str | None], labels: Mapping[str, str], numbers: Mapping[str, list[object]]
) -> dict[str, str]:
    """A lone score, such as `y_score`, is for the one of two answers that it is higher for."""
    name = next((name for name in numbers if _says_score(_words(name))), None)
    if len(labels) != 2 or name is None:
        return {}
    scores = list(map(number_in, numbers[name]))

    def typical(key: str) -> float:
        return median(
            [score for own, score in zip(truth, scores, strict=True) if own == key and score is not None] or [0]
        )

    return {labels[max(labels, key=typical)]: name}


def _confidence(answer: str, columns: Sequence[str]) -> str | None:
    """Among several models' columns, the one whose name is most like that of the `answer`."""
    named = [name for name in columns if _CONFIDENCE.search(_words(name))]
    if not named and _PREDICTION.search(_words(answer)):
        named = [name for name in columns if _SCORE.search(_words(name))]
    return max(named, key=lambda name: len(set(_words(name).split()) & set(_words(answer).split())), default=None)
