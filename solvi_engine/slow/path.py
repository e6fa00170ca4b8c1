"""A slow path: whatever answers the cases that System 1 hands over."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import fsum
from numbers import Real
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

from solvi_engine.core.fingerprint import code_fingerprint
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import encodable, shown
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.ledger.chain import Ledger

T = TypeVar("T")
MAX_REPLY = 2_000  # characters of a reply that are kept
Cases = Sequence[Mapping[str, object]]


@dataclass(frozen=True)
class SlowAnswer:
    answer: Option | None = None
    confidence: float = 0.0  # the probability of `answer`
    candidates: tuple[tuple[Option, float], ...] = ()  # likeliest first, without those at zero
    model: str = ""  # as the server reported it; empty if it never replied
    reply: str = ""
    tokens: int = 0
    cost: float = 0.0
    error: str | None = None  # why `answer` is None


class Estimate(NamedTuple):
    calls: int
    tokens: int
    cost: float | None  # None: the price is not known


@runtime_checkable
class SlowPath(Protocol):
    @property
    def identity(self) -> str:
        """Changes with anything that may change the answers, and never holds a key."""

    def answer_many(self, question: Question, cases: Cases) -> list[SlowAnswer]:
        """One answer a case, in order. A fault of the back end becomes that answer's `error`."""

    def estimate(self, question: Question, cases: Cases) -> Estimate:
        """What `answer_many` would take, without calling."""

    def settings(self) -> dict[str, Any] | None:
        """JSON without secrets for `slow_path_from`, or None where the path is code."""


def as_slow_path(thing: object) -> SlowPath:
    """Takes a SlowPath, the name of a back end, or a function of one case."""
    if isinstance(thing, str):
        from solvi_engine.slow.configured import backend_named

        return backend_named(thing)
    if not isinstance(thing, type):
        if isinstance(thing, SlowPath):
            return thing
        if callable(thing):
            return FunctionPath(thing)
    raise DefinitionError(f"A slow path is an LLM(...), a back end's name or a function of a case; got {shown(thing)}.")


def slow_path_from(settings: Mapping[str, Any]) -> SlowPath:
    """The path that gave these settings. It gets the environment's key only if the environment names its address."""
    from solvi_engine.slow.configured import backend_from

    return backend_from(settings)


class HasLedger(Protocol):
    ledger: Ledger


def charged(model: T, storage: HasLedger | None) -> T:
    """The model as a workspace calls it: if it has a budget, what it spends is kept in that ledger."""
    return model.charged_to(storage.ledger) if storage and hasattr(model, "charged_to") else model


def ranked(chances: Mapping[Option, float]) -> tuple[tuple[Option, float], ...]:
    return tuple(sorted(((option, p) for option, p in chances.items() if p > 0), key=lambda pair: -pair[1]))


class FunctionPath:
    """`function(case)` returns an answer, `(answer, confidence)` or `{answer: probability}`. Calls run in turn."""

    def __init__(self, function: Callable[[dict[str, object]], object]) -> None:
        self._function = function
        self.identity = f"function {code_fingerprint(function)}"

    def answer_many(self, question: Question, cases: Cases) -> list[SlowAnswer]:
        return [self._answer(question, case) for case in cases]

    def estimate(self, question: Question, cases: Cases) -> Estimate:
        return Estimate(len(cases), 0, None)

    def settings(self) -> None:
        return None

    def _answer(self, question: Question, case: Mapping[str, object]) -> SlowAnswer:
        try:
            returned = self._function(dict(case))
        except Exception as error:  # the user's own code; its message may hold a key, so only the type is kept
            return SlowAnswer(error=f"The function raised {type(error).__name__}.")
        reply = encodable(shown(returned, MAX_REPLY))
        try:
            candidates = _candidates(question, returned)
        except InputError as error:
            reason = encodable(f"The function's reply cannot be used: {error}")
            return SlowAnswer(model=self.identity, reply=reply, error=reason)
        return SlowAnswer(*candidates[0], candidates, self.identity, reply)


def _candidates(question: Question, returned: object) -> tuple[tuple[Option, float], ...]:
    if isinstance(returned, Mapping):
        pairs = list(returned.items())
    elif isinstance(returned, tuple) and len(returned) == 2:
        pairs = [returned]
    else:
        pairs = [(returned, 1.0)]
    chances: dict[Option, float] = {}
    for answer, chance in pairs:
        if not isinstance(chance, Real) or not 0 <= float(chance) <= 1:
            raise InputError(f"a probability lies between 0 and 1; got {shown(chance)}.")
        option = question.answer.require(answer)
        chances[option] = chances.get(option, 0.0) + float(chance)
    total = max(fsum(chances.values()), 1.0)
    if candidates := ranked({option: chance / total for option, chance in chances.items()}):
        return candidates
    raise InputError("it gives no answer any probability.")
