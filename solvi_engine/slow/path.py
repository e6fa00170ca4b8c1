"""Makes a slow path (System 2), which answers the cases that System 1 hands over.

The back ends are imported on first use, so that a system without one does not wait for them.
"""

from collections.abc import Callable, Mapping
from math import fsum
from numbers import Real
from typing import Any, Protocol, TypeVar

from solvi_engine.core.fingerprint import code_fingerprint
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import encodable, shown
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.ledger.chain import Ledger
from solvi_engine.slow.interface import MAX_REPLY, Cases, Estimate, SlowAnswer, SlowPath, ranked

__all__ = ["Cases", "Estimate", "FunctionPath", "SlowAnswer", "SlowPath", "as_slow_path", "charged", "slow_path_from"]

T = TypeVar("T")


def as_slow_path(thing: object) -> SlowPath:
    """Make a slow path from the value that a user passed as `slow=`.

    Args:
        thing: A `SlowPath`, the name of a back end, or a function of one case.
    """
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
    """Recreate a stored slow path. It gets the environment's API key only if the environment names the same address.

    Args:
        settings: What the path's `settings()` returned.
    """
    from solvi_engine.slow.configured import backend_from

    return backend_from(settings)


class HasLedger(Protocol):
    ledger: Ledger


def charged(model: T, storage: HasLedger | None) -> T:
    """The model with its spending counted in a workspace. A model that has no budget support is returned as it is.

    Args:
        model: A slow path or a proposer.
        storage: The workspace whose ledger records the spending, or None.
    """
    return model.charged_to(storage.ledger) if storage and hasattr(model, "charged_to") else model


class FunctionPath:
    """A slow path that calls a function for one case at a time. Its identity is a fingerprint of the code.

    Args:
        function: Takes a case, and returns an answer, `(answer, confidence)` or `{answer: probability}`.
    """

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
        except Exception as error:  # the message may hold an API key, so only the error's type is kept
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
    elif isinstance(returned, tuple) and len(returned) == 2 and not _are_tags(question, returned):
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


def _are_tags(question: Question, pair: tuple[object, ...]) -> bool:
    return question.answer.kind == "labels" and isinstance(pair[1], str)
