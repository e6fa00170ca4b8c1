"""Reads what someone else's model said about a case, whatever the scale of its scores. No label is looked at."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import exp, inf, log
from typing import NamedTuple

from msgspec import structs

from solvi_engine.core.questions import Answer, Option
from solvi_engine.core.wording import listed, shown, suggestion
from solvi_engine.errors import BuildError, InputError
from solvi_engine.tables.values import category_key, is_blank, marks_missing, plain, read_category, read_number
from solvi_engine.tasks.scores import Scale, Scores

Cases = Sequence[Mapping[str, object]]

RANGES: dict[Scale | None, tuple[float, float, str]] = {
    "probability": (0, 1, "a probability from 0 to 1"),
    "percent": (0, 100, "a percentage from 0 to 100"),
    "log": (-inf, 0, "a log-probability, which is at most 0"),
    "logit": (-inf, inf, "a number"),
}
# Least sure first.
WORDS = (
    *("very low", "very unsure", "guess", "unlikely", "low", "unsure", "uncertain", "not sure", "not confident"),
    *("weak", "possible", "somewhat confident", "medium", "moderate", "fairly confident", "likely", "probable"),
    *("high", "sure", "confident", "strong", "very likely", "very high", "very sure", "very confident", "certain"),
)
STRAYS = 0.02  # of the values may lie outside a scale; their cases go to a person
ROUNDING = 1e-4  # by which a score may pass the end of its scale
TOP_RATING = 10
LOWEST = -1e6  # stands for minus infinity
SUREST = 1e-12  # the least doubt that is told from none


class ModelResult(NamedTuple):
    answer: Option
    confidence: float  # from 0 to 1, as the model has it; it need not be the chance of being right
    sureness: float  # the same as log-odds, which keeps the surest apart
    others: tuple[tuple[Option, float], ...] = ()  # its other answers with their probabilities, likeliest first


def settled(scores: Scores, cases: Cases) -> Scores:
    """With the scale and the levels that these cases show. A BuildError says what cannot be used."""
    known = dict.fromkeys(name for case in cases for name in case)
    for name in scores.columns:
        if name not in known:
            raise BuildError(f"There is no column “{name}” for your model's scores. {suggestion(name, known)}")
        if all(is_blank(case.get(name)) for case in cases):
            raise BuildError(f"The column “{name}” is empty.")
    if scores.levels:
        return structs.replace(scores, scale="levels")
    if not scores.numbers or scores.scale not in (None, "levels"):
        return scores
    cells = [cell for case in cases for name in scores.numbers if not _is_absent(cell := case.get(name))]
    numbers = sorted(number for number in map(number_in, cells) if number is not None)
    if len(numbers) <= len(cells) / 2:
        return structs.replace(scores, scale="levels", levels=_words(scores, cells))
    strays = int(STRAYS * len(numbers) / len(scores.numbers))
    low, high = numbers[strays], numbers[-1 - strays]
    is_rating = scores.confidence and low >= 0 and 1 < high <= TOP_RATING and all(n.is_integer() for n in numbers)
    if is_rating or scores.scale == "levels":
        return structs.replace(scores, scale="levels", levels=sorted(set(numbers)))
    scale: Scale = "logit"
    if low >= 0 and high <= 100 + ROUNDING:
        scale = "probability" if high <= 1 + ROUNDING else "percent" if high > 2 * TOP_RATING else "logit"
    elif high <= ROUNDING:
        scale = "log"
    return _as_probability(structs.replace(scores, scale=scale), cases)


def _words(scores: Scores, cells: Sequence[object]) -> list[str]:
    words = [_level(cell) for cell in cells]
    unknown = [word for word in words if word not in WORDS]
    if scores.probabilities:
        raise BuildError(
            f"The columns of probabilities must hold numbers, and not {shown(unknown[0] if unknown else words[0])}."
        )
    if not words or len(unknown) > STRAYS * len(words):
        raise BuildError(
            f"“{scores.confidence}” holds words whose order is not known: {listed(dict.fromkeys(unknown), 5)}. "
            "List all of its levels, least sure first."
        )
    return sorted(set(words).intersection(WORDS), key=WORDS.index)


def _as_probability(scores: Scores, cases: Cases) -> Scores:
    """A “confidence” that is low for one of two answers and high for the other is the probability of that other."""
    if not (scores.answer and scores.confidence):
        return scores
    by_answer: dict[str, list[float]] = {}
    for case in cases:
        if not is_blank(case.get(scores.answer)) and (number := number_in(case.get(scores.confidence))) is not None:
            by_answer.setdefault(category_key(read_category(case[scores.answer])), []).append(number)
    if len(by_answer) != 2:
        return scores
    (_, lower), (answer, higher) = sorted(by_answer.items(), key=lambda each: min(each[1]))
    even = {"probability": 0.5, "percent": 50, "log": log(0.5)}.get(str(scores.scale), 0)
    if min(lower) < even and max(lower) <= min(higher) and len({*lower, *higher}) > TOP_RATING:
        return structs.replace(scores, confidence=None, probabilities={answer: scores.confidence})
    return scores


class ScoreReader:
    """For `scores` that are settled, and the answers that the question allows."""

    def __init__(self, scores: Scores, answers: Answer, renames: Mapping[str, Option] | None = None) -> None:
        self.scores, self._answers = scores, answers
        self._renames = {category_key(former): label for former, label in (renames or {}).items()}
        self._levels = {_level(level): place for place, level in enumerate(scores.levels)}
        self._options = list(map(self._find, scores.probabilities))
        if len(self._options) == 1:
            self._options.append(next(option for option in answers.options if option != self._options[0]))

    def version(self, case: Mapping[str, object]) -> str | None:
        """None where no column names it."""
        return read_category(_cell(case, self.scores.version)) if self.scores.version else None

    def confidence_cell(self, case: Mapping[str, object]) -> str | float:
        """The level, or the number on its own scale."""
        name = str(self.scores.confidence)
        return _level(case[name]) if self._levels else self._number(case, name)

    def read(self, case: Mapping[str, object]) -> ModelResult:
        """An InputError says why the case cannot be read."""
        scores, answer = self.scores, None
        if scores.answer and (answer := self._find(cell := _cell(case, scores.answer))) is None:
            raise InputError(f"“{scores.answer}” is {shown(cell)}, which is not one of the answers.")
        if scores.probabilities:
            return self._from_probabilities(case, answer)
        assert answer is not None
        if not scores.confidence:
            return ModelResult(answer, 0.5, 0.0)
        if scores.scale == "logit":
            sureness = self._number(case, scores.confidence)
            return ModelResult(answer, sigmoid(sureness), sureness)
        confidence = self._level(case) if self._levels else self._probability(case, scores.confidence)
        return ModelResult(answer, confidence, log_odds(confidence))

    def or_none(self, case: Mapping[str, object]) -> ModelResult | None:
        with suppress(InputError):
            return self.read(case)
        return None

    def _from_probabilities(self, case: Mapping[str, object], answer: Option | None) -> ModelResult:
        names = self.scores.numbers
        if self.scores.scale == "logit":
            logits = [self._number(case, name) for name in names] + [0.0] * (len(names) == 1)
            top = max(logits)
            chances = [exp(logit - top) for logit in logits]
        else:
            chances = [self._probability(case, name) for name in names]
            chances += [1 - chances[0]] * (len(names) == 1)
        if not (total := sum(chances)):
            raise InputError("every probability is 0.")
        total = max(total, 1)  # less than 1 leaves room for answers that have no column
        ranked: dict[Option | None, float] = {}
        for at in sorted(range(len(chances)), key=chances.__getitem__, reverse=True):
            ranked[self._options[at]] = ranked.get(self._options[at], 0) + chances[at] / total
        if answer is None and (answer := next(iter(ranked))) is None:
            raise InputError("its likeliest answer is not one of the answers.")
        confidence = ranked.pop(answer, 0.0)
        others = tuple((other, chance) for other, chance in ranked.items() if other is not None)
        return ModelResult(answer, confidence, log_odds(confidence), others)

    def _find(self, cell: object) -> Option | None:
        return self._answers.find(self._renames.get(category_key(str(cell)), cell) if self._renames else cell)

    def _level(self, case: Mapping[str, object]) -> float:
        name = str(self.scores.confidence)
        if (place := self._levels.get(_level(cell := _cell(case, name)))) is None:
            raise InputError(f"“{name}” is {shown(cell)}, which is not one of {listed(self.scores.levels, 11)}.")
        return (place + 1) / (len(self._levels) + 1)

    def _probability(self, case: Mapping[str, object], name: str) -> float:
        number = self._number(case, name)
        return exp(number) if self.scores.scale == "log" else number / 100 if self.scores.scale == "percent" else number

    def _number(self, case: Mapping[str, object], name: str) -> float:
        (low, high, what), number = RANGES[self.scores.scale], number_in(cell := _cell(case, name))
        if number is None or not low - ROUNDING <= number <= high + ROUNDING:
            raise InputError(f"“{name}” is {shown(cell)}, which is not {what}.")
        return min(max(number, low, LOWEST), high, -LOWEST)


def read_scores(scores: Scores, cases: Cases, answers: Answer) -> list[ModelResult | None]:
    """What the model said about each case of a file; None where that cannot be read."""
    return list(map(ScoreReader(settled(scores, cases), answers).or_none, cases))


def described(scores: Scores) -> str:
    """How settled `scores` are read, for their user to check."""
    answer = f"Its answer is in “{scores.answer}”" if scores.answer else "Its answer is the likeliest one"
    if not scores.numbers:
        return f"{answer}, with no confidence."
    if scores.levels:
        return f"{answer}, and “{scores.confidence}” is a level, least sure first: {listed(scores.levels, 11)}."
    what = (
        "a logit, or any number that is higher where it is surer"
        if scores.scale == "logit"
        else RANGES[scores.scale][2]
    )
    if scores.confidence:
        return f"{answer}, and “{scores.confidence}” is {what}."
    columns = listed((f"“{name}” for {answer}" for answer, name in scores.probabilities.items()), 3)
    return f"{answer}, and each of its scores is {what}: {columns}."


def number_in(cell: object) -> float | None:
    """Minus infinity counts, since it is the logarithm of 0."""
    if isinstance(cell, float) and cell < inf:
        return float(cell)
    if isinstance(cell, str) and cell.strip().lower() in ("-inf", "-infinity"):
        return -inf
    with suppress(InputError):
        return None if isinstance(plain(cell), bool) else float(read_number(cell, "."))
    return None


def log_odds(probability: float) -> float:
    return log(max(probability, SUREST) / max(1 - probability, SUREST))


def sigmoid(logit: float) -> float:
    return 1 / (1 + exp(-max(logit, -700)))


def _cell(case: Mapping[str, object], name: str) -> object:
    if is_blank(cell := plain(case.get(name))):
        raise InputError(f"“{name}” is {'blank' if name in case else 'missing'}.")
    return cell


def _level(cell: object) -> str:
    return category_key(read_category(cell).replace("_", " "))


def _is_absent(cell: object) -> bool:
    return is_blank(cell) or marks_missing(cell)
