"""Reads a promise from the arguments of `build`, and spells its answers as a question does."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, TypedDict

from solvi_engine.core.questions import Option
from solvi_engine.core.wording import shown
from solvi_engine.errors import BuildError
from solvi_engine.promise.threshold import Levels, Promise

DELTA = 0.1  # 90% confidence; a smaller chance of failing costs many answers on a small file


class PromiseTerms(TypedDict, total=False):
    max_error: float | None
    max_risk: float | None
    max_missed: Mapping[Any, float] | Literal["default"] | None
    max_wrong: Mapping[Any, float] | None
    never_alone: Iterable[Option] | None
    segments: Iterable[str] | None


PROMISE_TERMS = tuple(PromiseTerms.__annotations__)


def promise_of(
    max_error: float | None = None,
    max_risk: float | None = None,
    delta: float | None = None,
    old: Promise | None = None,
    *,
    max_missed: object = None,
    max_wrong: object = None,
    never_alone: object = None,
    segments: object = None,
) -> Promise:
    """The `old` promise, if there is one, with the parts that are given. False removes the overall limit."""
    parts: dict[str, Any] = {"kind": "max_error", "level": 1.0, "delta": DELTA, "missed": None, "wrong": ()}
    parts |= {name: getattr(old, name) for name in Promise.__dataclass_fields__} if old else {}
    overall = {kind: level for kind, level in (("max_error", max_error), ("max_risk", max_risk)) if level is not None}
    if len(overall) > 1:
        raise BuildError("Give one promise about all answers: max_error or max_risk, not both.")
    for kind, level in overall.items():
        parts |= {"kind": "max_error", "level": 1.0} if level is False else {"kind": kind, "level": _share(kind, level)}
    if delta is not None:
        parts["delta"] = _share("delta", delta)
    if max_missed is not None:
        is_default = isinstance(max_missed, str) and max_missed == "default"
        parts["missed"] = None if is_default else _levels("max_missed", max_missed)
    if max_wrong is not None:
        parts["wrong"] = _levels("max_wrong", max_wrong)
    for name, names in (("never_alone", never_alone), ("segments", segments)):
        if names is not None:
            parts[name] = _names(name, names)
    if parts["level"] == 1 and not (parts["missed"] or parts["wrong"]):
        raise BuildError(
            "Give one promise at least: max_error (the wrong share of the answers given alone) or max_risk (the share "
            "of all inputs that is answered alone and wrong), such as 0.05; or max_missed or max_wrong, by answer."
        )
    return Promise(**parts)


def terms_of(promise: Promise) -> PromiseTerms:
    """The arguments of `build` that give all of this promise but its `delta`."""
    terms: PromiseTerms = {
        "max_missed": "default" if promise.missed is None else dict(promise.missed),
        "max_wrong": dict(promise.wrong),
        "never_alone": list(promise.never_alone),
        "segments": list(promise.segments),
    }
    terms[promise.kind] = promise.has_overall and promise.level
    return terms


def read_levels(pairs: Sequence[str]) -> object:
    """`max_missed` or `max_wrong` from texts such as "fraud=0.02", as a command or an address has them."""
    if list(pairs) == ["default"]:
        return "default"
    for pair in pairs:
        if pair and "=" not in pair:
            raise BuildError(f"Give an answer with its share, such as fraud=0.02; got {shown(pair)}.")
    return dict(pair.rsplit("=", 1) for pair in pairs if pair)


def respelled(promise: Promise, spell: Callable[[Option], Option]) -> Promise:
    """Where two answers become one, the stricter level stays."""

    def levels(given: Levels) -> Levels:
        found: dict[Option, float] = {}
        for answer, level in given:
            found[spell(answer)] = min(level, found.get(spell(answer), 1))
        return tuple(found.items())

    never = tuple(dict.fromkeys(map(spell, promise.never_alone)))
    missed = promise.missed and levels(promise.missed)
    return replace(promise, missed=missed, wrong=levels(promise.wrong), never_alone=never)


def _share(name: str, value: Any) -> float:
    try:
        if 0 < (share := float(value)) < 1:
            return share
    except (TypeError, ValueError):
        pass
    raise BuildError(f"The promise cannot be used: {name} must lie between 0 and 1, such as 0.05, not {value}.")


def _levels(name: str, given: object) -> Levels:
    if not isinstance(given, Mapping):
        raise BuildError(f'{name} gives a share for each answer, such as {{"fraud": 0.02}}; got {shown(given)}.')
    return tuple((answer, _share(f"{name} of {shown(answer)}", level)) for answer, level in given.items())


def _names(name: str, given: object) -> tuple[Any, ...]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(each, str) or (name == "never_alone" and isinstance(each, Real)) for each in names):
        raise BuildError(f"{name} is a list of {'columns' if name == 'segments' else 'answers'}; got {shown(given)}.")
    return tuple(dict.fromkeys(names))
