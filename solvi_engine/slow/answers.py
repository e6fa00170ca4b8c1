"""Turns a back end's probabilities into JSON answers, in the decision layer's format or the Jev protocol's."""

from collections.abc import Mapping, Sequence
from math import fsum
from typing import Any

from solvi_engine.errors import BackendError
from solvi_engine.slow.backend import DIGITS, Ask, Reading
from solvi_engine.slow.contract import RequestQuestion

Answers = dict[str, dict[str, Any]]


def asks_of(questions: Mapping[str, RequestQuestion]) -> list[Ask]:
    return [ask for posed in questions.values() for ask in posed.asks]


def answers_from(questions: Mapping[str, RequestQuestion], readings: Sequence[Reading]) -> Answers:
    """The answer to each question, from the `readings` for `asks_of(questions)`.

    Confidence is the top probability minus the second.
    """
    rest, answers = iter(readings), {}
    for name, posed in questions.items():
        own = [next(rest) for _ in posed.asks]
        reading = posed.policy.compose(own) if posed.policy else own[0]
        if not reading.probabilities:
            raise BackendError(f"The question “{name}” got no answer. {reading.doubt}")
        answers[name] = _answer(posed, reading)
    return answers


def _answer(posed: RequestQuestion, reading: Reading) -> dict[str, Any]:
    kind, chances = posed.ask.question.answer.kind, posed.ask.keyed(reading.probabilities)
    answer: dict[str, Any]
    if kind == "yes_no":
        answer = {"type": "noul", "noul": chances["true"]}
    elif kind == "choice":
        answer = {"type": "choice", "choice": max(chances, key=chances.__getitem__)}
    else:
        expected = fsum(level * chance for level, chance in enumerate(reading.probabilities))
        legend = dict(zip(chances, posed.legend, strict=True))
        answer = {"type": "score", "score": round(expected, DIGITS), "legend": legend}
    first, second, *_ = sorted([*chances.values(), 0.0], reverse=True)
    doubted = {"confidence_unreliable": True, "why": reading.doubt} if reading.doubt else {}
    confidence = 0.0 if doubted else round(first - second, DIGITS)
    return answer | {"confidence": confidence, "probabilities": chances, "meta": reading.meta | doubted}


def as_jev(answer: Mapping[str, Any]) -> dict[str, Any]:
    """An answer in the Jev protocol's format, with TypeSafe's formulas for confidence.

    `meta` is kept, since Jev clients ignore fields that they do not know.
    """
    if answer["type"] == "noul":
        return {name: answer[name] for name in ("type", "noul", "meta")}
    chances = list(answer["probabilities"].values())
    count, top = len(chances), max(chances)
    if answer["meta"].get("confidence_unreliable"):
        confidence = 0.0
    elif count == 1:
        confidence = 1.0
    elif answer["type"] == "choice":
        confidence = (top - 1 / count) / (1 - 1 / count)
    else:
        likeliest = chances.index(top)
        spread = fsum(chance * abs(level - likeliest) for level, chance in enumerate(chances))
        confidence = 1 - spread * count / fsum(abs(level - (count - 1) / 2) for level in range(count))
    return {**answer, "confidence": round(max(0.0, confidence), DIGITS - 1)}
