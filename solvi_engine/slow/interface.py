"""The interface that every slow path implements. It is apart from `path.py`, which loads the back ends that use it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from solvi_engine.core.questions import Option, Question

# Replies are recorded in the ledger, so only this many characters of each are kept.
MAX_REPLY = 2_000
Cases = Sequence[Mapping[str, object]]


@dataclass(frozen=True)
class SlowAnswer:
    """A slow path's answer to one case, or the reason why it has none.

    Args:
        answer: One of the question's options, or None if there is an `error`.
        confidence: The probability of `answer`.
        candidates: Pairs of an option and its probability, likeliest first, without those at zero.
        model: The model's name as its server reported it. It is empty if the server never replied.
        reply: The text of the reply, for the record.
        tokens: The input and output tokens that were used.
        cost: What those tokens cost.
        error: Why `answer` is None.
        estimated: Whether `tokens` and `cost` are only an upper bound, because the server gave no count.
    """

    answer: Option | None = None
    confidence: float = 0.0
    candidates: tuple[tuple[Option, float], ...] = ()
    model: str = ""
    reply: str = ""
    tokens: int = 0
    cost: float = 0.0
    error: str | None = None
    estimated: bool = False


class Estimate(NamedTuple):
    """What answering some cases is expected to use.

    Args:
        calls: The number of calls.
        tokens: The input and output tokens of all calls.
        cost: What those tokens cost, or None if the price is not known.
    """

    calls: int
    tokens: int
    cost: float | None


@runtime_checkable
class SlowPath(Protocol):
    """System 2: a slower or dearer model that is asked about the cases that System 1 hands over.

    Implement this protocol to answer in batches or to report costs; otherwise a function of one case is enough.
    `solvi_engine.testing.check_slow_path` tests an implementation.
    """

    @property
    def identity(self) -> str:
        """A text that changes with anything that may change the answers. It is recorded, so it holds no secret."""

    def answer_many(self, question: Question, cases: Cases) -> list[SlowAnswer]:
        """Give one answer for each case, in order. A failure is returned as that answer's `error`, not raised.

        Args:
            question: The question, with its options.
            cases: The cases, each a mapping from input names to values.
        """

    def estimate(self, question: Question, cases: Cases) -> Estimate:
        """Estimate what `answer_many` would use, without calling the model.

        Args:
            question: The question, with its options.
            cases: The cases, each a mapping from input names to values.
        """

    def settings(self) -> dict[str, Any] | None:
        """JSON values without secrets from which `slow_path_from` recreates the path, or None if it is code."""


def ranked(chances: Mapping[Option, float]) -> tuple[tuple[Option, float], ...]:
    """The options that have any probability, each with it, likeliest first."""
    return tuple(sorted(((option, p) for option, p in chances.items() if p > 0), key=lambda pair: -pair[1]))
