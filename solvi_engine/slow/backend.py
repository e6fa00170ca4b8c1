"""The base class of the model back ends, with its cache, and the types of their questions and results."""

import json
import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from math import fsum, inf
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import encodable, shown
from solvi_engine.errors import BackendError, DefinitionError
from solvi_engine.slow.interface import MAX_REPLY, Cases, Estimate, SlowAnswer, ranked
from solvi_engine.slow.waiting import side_by_side
from solvi_engine.tables.values import plain, read_text

# A rough average for English, so that tokens can be estimated without the model's tokenizer.
BYTES_A_TOKEN = 4
# A back end keeps this many results in memory; the limit bounds a long-running server's size.
CACHED = 10_000
# After this many outages in a row the rest of a batch is not sent, so that it does not wait for every time-out.
OUTAGES_IN_A_ROW = 10
# Probabilities are rounded to this many decimals, which removes only floating-point noise.
DIGITS = 10


class Ask(NamedTuple):
    """A question as a back end receives it, with one description for each option. A missing one is empty."""

    question: Question
    descriptions: tuple[str, ...]

    @property
    def options(self) -> tuple[Option, ...]:
        return self.question.answer.options

    @property
    def keys(self) -> tuple[str, ...]:
        """The options as the keys of a JSON reply: "true" and "false" for a yes-or-no question."""
        return ("true", "false") if self.question.answer.kind == "yes_no" else tuple(map(str, self.options))

    def keyed(self, probabilities: Sequence[float]) -> dict[str, float]:
        return {key: round(chance, DIGITS) for key, chance in zip(self.keys, probabilities, strict=True)}


class Reading(Struct, frozen=True, omit_defaults=True):
    """A back end's probability for each answer to one question, or the reason why there are none."""

    probabilities: tuple[float, ...] = ()
    doubt: str | None = None  # why they are missing, or not to be relied on
    meta: dict[str, Any] = {}

    @classmethod
    def of(cls, weights: Sequence[float], doubt: str | None = None, **meta: Any) -> "Reading":
        """Normalise `weights` to probabilities. If they are all zero, or one is invalid, the reading has none."""
        if not any(weights) or not all(0 <= weight < inf for weight in weights):
            return cls((), "The reply gives no usable probabilities.", meta)
        scaled = [weight / max(weights) for weight in weights] if max(weights) > 1 else weights
        total = fsum(scaled)
        return cls(tuple(weight / total for weight in scaled), doubt, meta)


class Call(NamedTuple):
    """One call to a model: its reply and what it used."""

    model: str  # as the server reported it
    reply: str
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    estimated: bool = False  # The server gave no count, so these are the most that it can have used.


@dataclass
class BackendResult:
    """One reading for each question, or the `fault` that prevented them. `calls` lists what was spent either way."""

    readings: list[Reading] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    fault: BackendError | None = None
    cached: bool = False

    @property
    def model(self) -> str:
        return ", ".join(sorted({call.model for call in self.calls if call.model}))

    @property
    def reply(self) -> str:
        return "\n".join(call.reply for call in self.calls if call.reply)[:MAX_REPLY]

    @property
    def input_tokens(self) -> int:
        return sum(call.input_tokens for call in self.calls)

    @property
    def output_tokens(self) -> int:
        return sum(call.output_tokens for call in self.calls)

    @property
    def estimated_tokens(self) -> int:
        """How many of the tokens are an upper bound, and no count."""
        return sum(call.input_tokens + call.output_tokens for call in self.calls if call.estimated)

    @property
    def cost(self) -> float:
        return fsum(call.cost for call in self.calls)


class Outage(BackendError):
    """The back end cannot be reached or loaded, so other cases would fail too."""


class Throttled(Outage):
    """The server asks for fewer requests, or the budget is spent."""


class Backend(ABC):
    """A model that gives probabilities for the options of typed questions. Threads may share one.

    Every back end is also a `SlowPath`. The two arguments apply only when it is used as one.

    Args:
        instructions: Text that is added to the question.
        descriptions: A description of each option, by option.
    """

    name: ClassVar[str]
    mode: str
    concurrency = 1

    def __init__(self, *, instructions: str = "", descriptions: Mapping[Any, str] | None = None) -> None:
        if not isinstance(instructions, str):
            raise DefinitionError(f"instructions takes a text; got {shown(instructions)}.")
        if not isinstance(descriptions, Mapping | None):
            raise DefinitionError(f"descriptions maps each answer to a text; got {shown(descriptions)}.")
        self._instructions = instructions
        self._descriptions = {str(option): read_text(text) for option, text in (descriptions or {}).items()}
        self._cache: OrderedDict[bytes, BackendResult] = OrderedDict()
        self._under_way: dict[bytes, threading.Event] = {}
        self._caching = threading.Lock()

    @abstractmethod
    def _read(self, state: object, asks: Sequence[Ask], calls: list[Call]) -> list[Reading]:
        """Ask the model, and append each call to `calls`. Raises BackendError when the back end itself fails."""

    @abstractmethod
    def _behaviour(self) -> dict[str, Any]:
        """Everything that affects the answers, apart from the instructions and descriptions. `identity` hashes it."""

    def load(self) -> None:  # noqa: B027
        """Load the model now, so that the first question does not wait for it. Raises BackendError on failure."""

    def settings(self) -> dict[str, Any]:
        """JSON values without secrets from which `slow_path_from` recreates this back end."""
        return {"backend": self.name, "instructions": self._instructions, "descriptions": dict(self._descriptions)}

    @cached_property
    def identity(self) -> str:
        """The back end's name and model, with a hash of everything that affects its answers."""
        decisive = json.dumps([self._behaviour(), self._instructions, self._descriptions], sort_keys=True)
        return f"{self.name} {self.title} {sha256(decisive.encode()).hexdigest()[:16]}"

    @property
    def title(self) -> str:
        """The model and its mode, for display."""
        return f"{self._behaviour()['model']} ({self.mode})"

    def read(self, state: object, asks: Sequence[Ask], *, cache: bool = True) -> BackendResult:
        """Answer several questions about one case. A failure is returned as the result's `fault`, not raised.

        Args:
            state: The case: a text, a mapping or a list.
            asks: The questions.
            cache: Whether to reuse the result of the same request, also of one that is under way, and to keep this one.
        """
        if not cache:
            return self._result(state, asks)
        key, own = sha256(repr((state, asks)).encode(errors="backslashreplace")).digest(), threading.Event()
        with self._caching:
            first = self._under_way.setdefault(key, own)
        try:
            if first is not own:
                first.wait()
            return self._cached(key) or self._kept(key, self._result(state, asks))
        finally:
            if first is own:
                del self._under_way[key]
                own.set()

    def _result(self, state: object, asks: Sequence[Ask]) -> BackendResult:
        result = BackendResult()
        try:
            result.readings = self._read(state, asks, result.calls)
        except BackendError as fault:
            result.fault = fault
        return result

    def _cached(self, key: bytes) -> BackendResult | None:
        with self._caching:
            if key in self._cache:
                self._cache.move_to_end(key)
            return self._cache.get(key)

    def _kept(self, key: bytes, result: BackendResult) -> BackendResult:
        if not result.fault and all(reading.probabilities for reading in result.readings):
            with self._caching:
                self._cache[key] = replace(result, calls=[Call(result.model, result.reply)], cached=True)
                if len(self._cache) > CACHED:
                    self._cache.popitem(last=False)
        return result

    def reader(self, *, cache: bool = True) -> Callable[[object, Sequence[Ask]], BackendResult]:
        """A `read` function for one batch. After repeated outages it fails at once instead of calling again.

        Args:
            cache: As for `read`.
        """
        outages: list[Outage] = []

        def read(state: object, asks: Sequence[Ask]) -> BackendResult:
            if late := outages[OUTAGES_IN_A_ROW - 1 :]:
                return BackendResult(fault=late[-1])
            result = self.read(state, asks, cache=cache)
            if isinstance(result.fault, Outage):
                outages.append(result.fault)
            else:
                outages.clear()
            return result

        return read

    def answer_many(self, question: Question, cases: Cases) -> list[SlowAnswer]:
        """Give one answer for each case, in order. A failure is returned as that answer's `error`, not raised.

        Args:
            question: The question, with its options.
            cases: The cases, each a mapping from input names to values.
        """
        asks, read = [self._ask(question)], self.reader()
        return side_by_side(lambda case: _slow_answer(question, read(_state(case), asks)), cases, self.concurrency)

    def estimate(self, question: Question, cases: Cases) -> Estimate:
        """Estimate the calls, tokens and cost of `answer_many`, without calling the model.

        Args:
            question: The question, with its options.
            cases: The cases, each a mapping from input names to values.
        """
        ask = self._ask(question)
        return self.estimate_reads([(_state(case), [ask]) for case in cases])

    def estimate_reads(self, reads: Sequence[tuple[object, Sequence[Ask]]]) -> Estimate:
        """Estimate what several calls to `read` would use. A local model uses no tokens and costs nothing.

        Args:
            reads: The `state` and `asks` of each call to `read`.
        """
        return Estimate(len(reads), 0, 0.0)

    def _ask(self, question: Question) -> Ask:
        described = {question.answer.find(option): text for option, text in self._descriptions.items()}
        text = f"{question.text}\n{self._instructions}".strip()
        return Ask(replace(question, text=text), tuple(described.get(option, "") for option in question.answer.options))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.identity}>"


def whole_text(value: object) -> str:
    """Any value as text that can be sent and recorded."""
    return encodable(read_text(value))


def prose(state: object) -> str:
    """A case as plain text, for a model that reads sentences rather than JSON."""
    if not isinstance(state, Mapping):
        return whole_text(state)
    given = {name: text for name, value in state.items() if (text := whole_text(value))}
    return "\n".join(given.values() if len(state) == 1 else (f"{name}: {text}" for name, text in given.items()))


def _state(case: Mapping[str, object]) -> dict[str, object]:
    return {name: plain(case[name]) for name in sorted(case)}  # the order of the columns must not change the prompt


def _slow_answer(question: Question, result: BackendResult) -> SlowAnswer:
    spent = (result.model, result.reply, result.input_tokens + result.output_tokens, result.cost)
    estimated = bool(result.estimated_tokens)
    if error := str(result.fault) if result.fault else result.readings[0].doubt:
        return SlowAnswer(None, 0.0, (), *spent, error, estimated)
    candidates = ranked(dict(zip(question.answer.options, result.readings[0].probabilities, strict=True)))
    answer, confidence = candidates[0]
    return SlowAnswer(answer, confidence, candidates, *spent, None, estimated)
