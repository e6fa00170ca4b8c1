"""A promise and its limits in plain words."""

from collections.abc import Sequence

from solvi_engine.core.scopes import Scopes
from solvi_engine.core.wording import listed, shown
from solvi_engine.promise.limits import Limit
from solvi_engine.promise.threshold import Promise
from solvi_engine.training.scoping import DEFAULT_MISSED, LEAST_TO_COUNT, Supply, has_default

_LIMITED = {
    "max_error": "answers given alone are wrong",
    "max_risk": "cases are answered alone and wrong",
    "max_missed": "cases of {} get another answer alone",
    "max_wrong": "{} answers given alone are wrong",
}


def in_words(level: float) -> str:
    """0.05 as "5 in 100"."""
    base = next((base for base in (100, 1_000, 10_000) if abs(level * base - round(level * base)) < 1e-9), 100)
    return f"{level * base:.6g} in {base:,}"


def limit_sentence(limit: Limit) -> str:
    start = f"Where {_segment(limit)}, at" if limit.column else "At"
    return f"{start} most {in_words(limit.level)} {_LIMITED[limit.kind].format(_quoted(limit.answer))}."


def scope_name(limit: Limit) -> str:
    """The cases that a limit beside the overall one is about."""
    name = "cases" if limit.answer is None else _quoted(limit.answer)
    return f"{name} where {_segment(limit)}" if limit.column else name


def promise_sentence(promise: Promise) -> str:
    """What was asked for."""
    lines = list(map(limit_sentence, promise.limits))
    if promise.segments:
        lines.append(f"That holds for each value of {listed(map(_quoted, promise.segments), 20)}.")
    if promise.never_alone:
        lines.append(f"Only a person answers {listed(map(_quoted, promise.never_alone), 20)}.")
    return " ".join(lines)


def default_sentence(scopes: Scopes) -> str:
    """Empty where the default does not apply."""
    is_held = any(limit.by_default for limit in scopes.limits)
    each = ", in any segment" * bool(scopes.segmentings)
    return f"No answer is missed in more than {in_words(DEFAULT_MISSED)} of its cases{each}." * is_held


def outside_the_limits(promise: Promise, scopes: Scopes, supply: Sequence[Supply]) -> list[str]:
    """Lines of "Not covered"."""
    lines = []
    if uncovered := [_quoted(answer) for answer in scopes.never if answer not in promise.never_alone]:
        lines.append(f"No limit covers the answer {listed(uncovered, 20)}, so it always goes to a person.")
    if scopes.only_limits:
        lines.append(
            "A set of tags that no limit covers always goes to a person. In the others, only the named tags count."
        )
    few = [each for each in supply if each.examples < LEAST_TO_COUNT and each.examples + each.forced]
    if few and has_default(promise, len(supply)):
        left = " that no check answers" * any(each.forced for each in few)
        names = listed(_quoted(each.answer) for each in few)
        lines.append(f"With under {LEAST_TO_COUNT} examples{left}, nothing limits how often {names} is missed.")
    for each in scopes.segmentings:
        values = listed((value or "blank" for value in each.values), 12)
        lines.append(f"A case whose “{each.column.name}” is not one of these goes to a person: {values}.")
    if promise.segments:
        return [*lines, "The promise is not about other groups of people on their own, or about mixes of its segments."]
    if scopes.limits:
        return [*lines, "The promise is about all cases together, not each group of people on its own."]
    return [*lines, "The promise is about all answers together, not each answer or each group of people on its own."]


def _segment(limit: Limit) -> str:
    return f"“{limit.column}” is {shown(limit.value) if limit.value else 'blank'}"


def _quoted(name: object) -> str:
    return f"“{name}”"
