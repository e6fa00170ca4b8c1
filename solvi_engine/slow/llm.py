"""The `openai` back end: any model behind an OpenAI-compatible chat endpoint."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from math import inf
from typing import Any, Self

import httpx

from solvi_engine.core.questions import Answer, Question
from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import DefinitionError
from solvi_engine.ledger.chain import Ledger
from solvi_engine.slow import prompts
from solvi_engine.slow.backend import BYTES_A_TOKEN, Ask, Backend, Call, Reading
from solvi_engine.slow.budget import Budget
from solvi_engine.slow.chat import Chat, Declined
from solvi_engine.slow.completions import CompletionChoice
from solvi_engine.slow.habits import Habits
from solvi_engine.slow.interface import Estimate
from solvi_engine.slow.waiting import side_by_side

DEFAULT_URL = "http://127.0.0.1:11434/v1"  # where a local Ollama listens, so that by default no case leaves the machine
# A small open model, under Ollama's name for it.
DEFAULT_MODEL = "qwen3.5:4b"
MODES = ("verbalized", "sampling", "logprobs")
# The requests for these dummy questions are hashed into `identity`, so that it changes whenever a prompt does.
_PROBES = (
    Ask(Question("a", "b", Answer.yes_no()), ("c", "")),
    Ask(Question("d", "e", Answer.score(["f", "g"])), ("", "")),
)


class LLM(Backend):
    """A language model behind an OpenAI-compatible chat endpoint, for use as a slow path or to propose charts.

    A budget limits both what this object spends and what a workspace that uses it spends on this model in all.
    `spent.cost` and `spent.tokens` are this object's totals so far.

    Args:
        model: The model's name. By default DECISION_MODEL, or else `DEFAULT_MODEL`.
        base_url: The endpoint, without a login or a query. By default DECISION_BASE_URL, or else a local Ollama.
        api_key: The bearer key, which is never recorded. By default DECISION_API_KEY, unless DECISION_BASE_URL names
            another address.
        mode: How probabilities are obtained. "verbalized" asks the model to state them, "sampling" counts its votes,
            and "logprobs" reads the log-probabilities of the first token.
        budget: The most to spend, in the currency of `price`, which it requires.
        token_budget: The most tokens to use.
        price: The price of a million tokens: one number, or (input, output).
        instructions: Text that is added to the question.
        descriptions: A description of each option, by option.
        samples: How many votes are drawn for a question when sampling.
        temperature: The temperature of those votes. Other calls use 0.
        max_tokens: The longest reply. By default it is what the answer needs, and more once the model is seen to think.
        concurrency: The most calls in progress at once.
        timeout: The seconds allowed for one attempt.
        retries: How many more attempts follow a time-out, a failed connection or a temporary error status.
    """

    name = "openai"
    _ledger: Ledger | None = None

    def __init__(
        self,
        model: str | None = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        mode: str = "verbalized",
        budget: float | None = None,
        token_budget: int | None = None,
        price: float | Sequence[float] | None = None,
        instructions: str = "",
        descriptions: Mapping[Any, str] | None = None,
        samples: int = 7,
        temperature: float = 0.8,
        max_tokens: int | None = None,
        concurrency: int = 8,
        timeout: float = 60,
        retries: int = 2,
    ) -> None:
        super().__init__(instructions=instructions, descriptions=descriptions)
        if mode not in MODES:
            raise DefinitionError(f"There is no mode {shown(mode)}. {suggestion(mode, MODES)}")
        if budget is not None and price is None:
            raise DefinitionError("A budget needs the price of a million tokens. Give it, or set a token budget.")
        self.model = str(model or os.environ.get("DECISION_MODEL") or DEFAULT_MODEL)
        self.base_url = _address(base_url or named_address() or DEFAULT_URL)
        self.mode, self.price = mode, _prices(price)
        self.samples = int(_number("samples", samples, 1, 100, whole=True))
        self.temperature = float(_number("temperature", temperature, 0, 2))
        self.max_tokens = None if max_tokens is None else int(_number("max_tokens", max_tokens, 1, whole=True))
        self.concurrency = int(_number("concurrency", concurrency, 1, 256, whole=True))
        self._limits: dict[str, Any] = {
            "budget": None if budget is None else _number("budget", budget, 0),
            "token_budget": None if token_budget is None else _number("token_budget", token_budget, 0, whole=True),
            "timeout": _number("timeout", timeout, 0.001, 86_400),
            "retries": _number("retries", retries, 0, 20, whole=True),
        }
        if api_key is None:  # if the environment names an address, its key is sent to no other
            api_key = os.environ.get("DECISION_API_KEY", "") if named_address() in ("", self.base_url) else ""
        if not isinstance(api_key, str) or not (api_key.isascii() and api_key.strip().isprintable()):
            raise DefinitionError("The API key holds characters that cannot be sent in a header.")
        self.spent = Budget(f"{self.model} at {self.base_url}", self.price, budget, token_budget)
        self._habits = Habits(roomy=max_tokens is None)
        self._chat = Chat(self.base_url, api_key.strip(), self.spent, self._habits, timeout, retries, self.concurrency)

    def charged_to(self, ledger: Ledger) -> Self:
        """A copy that shares this model's cache and limits, and also records its spending in a ledger.

        Args:
            ledger: The workspace's ledger.
        """
        charged = copy(self)
        charged._ledger = ledger
        return charged

    def settings(self) -> dict[str, Any]:
        """The arguments of this model as JSON values, without the API key."""
        names = ("model", "base_url", "mode", "samples", "temperature", "max_tokens", "concurrency")
        chosen = {name: getattr(self, name) for name in names}
        return super().settings() | chosen | self._limits | {"price": self.price and list(self.price)}

    def estimate_reads(self, reads: Sequence[tuple[object, Sequence[Ask]]]) -> Estimate:
        """Estimate what several calls to `read` would use, leaving out fallback calls, which depend on the replies.

        Args:
            reads: The `state` and `asks` of each call to `read`.
        """
        requests = [request for state, asks in reads for request in self._planned(state, asks)]
        sent = sum(len(message["content"].encode()) for request in requests for message in request["messages"])
        tokens = (sent // BYTES_A_TOKEN, sum(request["max_tokens"] // 2 or 1 for request in requests))
        return Estimate(len(requests), sum(tokens), self.spent.price_of(tokens) if self.price else None)

    def complete(self, request: dict[str, Any]) -> str:
        """Send one chat request within this model's budget, and return the text of the reply.

        Args:
            request: The body of a Chat Completions request, with `messages` and `max_tokens`. The model is filled in.
        """
        return self._call(self._addressed(request), []).message.content or ""

    def _call(self, request: dict[str, Any], calls: list[Call]) -> CompletionChoice:
        return self._chat.complete(request, calls, self._ledger)

    def _behaviour(self) -> dict[str, Any]:
        requests = [self._stating("x", _PROBES), self._voting("x", _PROBES[0]), self._coding("x", _PROBES[1])]
        return {"model": self.model, "address": self.base_url, "samples": self.samples, "requests": requests}

    def _planned(self, state: object, asks: Sequence[Ask]) -> list[dict[str, Any]]:
        if self.mode == "verbalized":
            return [self._stating(state, asks)]
        coded = [self._coding(state, ask) for ask in asks if self._has_codes(ask)]
        return coded + [self._voting(state, ask) for ask in asks if not self._has_codes(ask)] * self.samples

    def _read(self, state: object, asks: Sequence[Ask], calls: list[Call]) -> list[Reading]:
        if self.mode == "verbalized":
            return self._stated(state, asks, calls)
        return side_by_side(lambda ask: self._coded_or_voted(state, ask, calls), asks, self.concurrency)

    def _stated(self, state: object, asks: Sequence[Ask], calls: list[Call]) -> list[Reading]:
        """Ask for stated probabilities in one call, then ask separately for each question that the reply lacks."""
        choice = self._call(self._stating(state, asks), calls)
        readings = prompts.read_stated(choice, asks)
        self._habits.note(wasted=choice.cut_off and not any(reading.probabilities for reading in readings))
        again = [place for place, reading in enumerate(readings) if not reading.probabilities and len(asks) > 1]
        alone = side_by_side(lambda place: self._stated(state, [asks[place]], calls)[0], again, self.concurrency)
        for place, reading in zip(again, alone, strict=True):
            readings[place] = Reading(reading.probabilities, reading.doubt, {"distribution": "per_question_fallback"})
        return readings

    def _coded_or_voted(self, state: object, ask: Ask, calls: list[Call]) -> Reading:
        """Read the log-probabilities of the options' codes where possible, and otherwise sample votes."""
        if self._has_codes(ask):
            with suppress(Declined):
                if reading := prompts.read_codes(self._call(self._coding(state, ask), calls), ask):
                    return reading
        requests = [self._voting(state, ask)] * self.samples
        choices = side_by_side(lambda request: self._call(request, calls), requests, self.concurrency)
        said = [prompts.read_vote(choice, ask) for choice in choices]
        for choice, vote in zip(choices, said, strict=True):
            self._habits.note(wasted=choice.cut_off and vote is None)
        votes = [vote for vote in said if vote is not None]
        meta = {
            "distribution": "sampling" if self.mode == "sampling" else "sampling_fallback",
            "samples": {"requested": self.samples, "valid": len(votes), "invalid": self.samples - len(votes)},
        }
        if not votes:
            return Reading((), prompts.why_unusable(choices[0]), meta)
        doubt = "Most of the model's votes were not among the answers." if 2 * len(votes) < self.samples else None
        return Reading.of([votes.count(option) for option in ask.options], doubt, **meta)

    def _has_codes(self, ask: Ask) -> bool:
        return self.mode == "logprobs" and len(ask.options) <= len(prompts.CODES) and self._habits.gives_logprobs

    def _stating(self, state: object, asks: Sequence[Ask]) -> dict[str, Any]:
        return self._addressed(prompts.stating(state, asks))

    def _voting(self, state: object, ask: Ask) -> dict[str, Any]:
        return self._addressed(prompts.voting(state, ask)) | {"temperature": self.temperature}

    def _coding(self, state: object, ask: Ask) -> dict[str, Any]:
        return self._addressed(prompts.coding(state, ask))

    def _addressed(self, request: dict[str, Any]) -> dict[str, Any]:
        request |= {"model": self.model, "max_tokens": self.max_tokens or request["max_tokens"]}
        if "qwen3" in self.model.lower():  # its thinking would use up the short reply
            request["reasoning_effort"] = "none"
        return request


def named_address() -> str:
    """The endpoint that the environment names, or an empty text."""
    return os.environ.get("DECISION_BASE_URL", "").strip().rstrip("/")


def _address(text: str) -> str:
    """Validate a base URL. The errors never quote it, since an API key may have been pasted into it."""
    try:
        url = httpx.URL(text.strip())
    except (httpx.InvalidURL, AttributeError, UnicodeError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise DefinitionError(f"The base URL must be a web address, such as {DEFAULT_URL}.")
    if url.userinfo or url.query or url.fragment:
        raise DefinitionError("The base URL is recorded, so it may hold no login and no query. Pass the key by itself.")
    return text.strip().rstrip("/")


def _prices(price: float | Sequence[float] | None) -> tuple[float, float] | None:
    if price is None:
        return None
    prices = [_number("price", each, 0) for each in (price if isinstance(price, list | tuple) else [price])]
    if len(prices) not in (1, 2):
        raise DefinitionError("price is one number, or two: for a million input tokens and a million output tokens.")
    return prices[0], prices[-1]


def _number(name: str, value: object, least: float, most: float = inf, *, whole: bool = False) -> float:
    if isinstance(value, int | float) and least <= value <= most and value < inf and (type(value) is int or not whole):
        return value
    span = f"of at least {least:g}" if most == inf else f"from {least:g} to {most:g}"
    raise DefinitionError(f"{name} is a {'whole ' * whole}number {span}; got {shown(value)}.")
