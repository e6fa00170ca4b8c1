"""What an OpenAI-compatible server sends back: a completion with its usage, or a refusal."""

import json
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from msgspec import Struct

from solvi_engine.core.wording import encodable
from solvi_engine.slow.budget import Tokens


class TokenLogprob(Struct):
    token: str
    logprob: float | None = None


class TokenPosition(Struct):
    top_logprobs: list[TokenLogprob] | None = None


class Logprobs(Struct):
    content: list[TokenPosition] | None = None


class CompletionMessage(Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning: Any = None  # the thoughts, as Ollama and OpenRouter give them
    reasoning_content: Any = None  # and as DeepSeek and llama.cpp do


class CompletionChoice(Struct):
    message: CompletionMessage
    logprobs: Logprobs | None = None
    finish_reason: str | None = None

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length"


class OutputDetails(Struct):
    reasoning_tokens: int | None = None


class TokenUsage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: OutputDetails | None = None


class Completion(Struct):
    choices: list[CompletionChoice]
    model: str | None = None
    usage: TokenUsage | None = None
    system_fingerprint: Any = None

    def counted(self) -> tuple[int | None, int | None]:
        """The input and output tokens, or None for a count that is missing or absurd.

        Gemini bills its thinking as output, and shows it only in the total.
        """
        usage = self.usage or TokenUsage()
        counts = (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens)
        read, written, total = (n if n is not None and 0 <= n < 2**31 else None for n in counts)
        if total and total >= (read or 0) + (written or 0):
            return (read, total - read) if read is not None else (total - (written or 0), written or 0)
        return read, written

    def billed(self, most: Tokens) -> Tokens:
        """The counts, with the reserved maximum in place of a missing one."""
        read, written = (bound if n is None else n for n, bound in zip(self.counted(), most, strict=True))
        return read, written

    def shows_thinking(self) -> bool:
        message, usage = self.choices[0].message, self.usage or TokenUsage()
        said, details = (message.content or "").strip(), usage.completion_tokens_details or OutputDetails()
        unseen = details.reasoning_tokens or (self.counted()[1] or 0) > (usage.completion_tokens or 0)
        return bool(unseen or message.reasoning or message.reasoning_content or not said or "<think>" in said)


def message_of(refusal: httpx.Response) -> str:
    text = refusal.content.decode(errors="replace")
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        found = json.loads(text)
        error = (found[0] if isinstance(found, list) else found)["error"]  # Gemini sends a list.
        if isinstance(error, str):
            text = error
        else:
            text, field = str(error["message"]), error.get("param")
            text += f" ({field})" if isinstance(field, str) and field not in text else ""
    return " ".join(encodable(text).split())


def retry_after(headers: httpx.Headers) -> float | None:
    """How many seconds the server asks us to wait, if it says."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
