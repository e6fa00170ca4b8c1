"""What an endpoint has shown of itself, and how requests are changed to suit it.

None of it is part of a model's identity: the same server leads to the same changes every time.
"""

import re
import time
from typing import Any

import msgspec

from solvi_engine.slow.backend import Outage
from solvi_engine.slow.completions import Completion

Request = dict[str, Any]
# The further output tokens for a model that thinks first. It gets the next amount when a reply is cut off.
THINKING_ROOM = (0, 4_096, 16_384)
CUT_OFF_IN_A_ROW = 10  # After so many replies that were billed and of no use, the model is left alone for a while.
REST_SECONDS = 300
_MOST_SCHEMAS = 1_000  # refused ones that are remembered
# The fields that a request can do without, each with the words by which servers refuse it.
_OPTIONAL = {
    "max_tokens": "max_completion_tokens",  # Without that word, it objects to the limit's value and not to the field.
    "response_format": "response.?format|schema",
    "temperature": "temperature",
    "logprobs": "log.?probs",
    "reasoning_effort": "reasoning.?effort|reasoning value|think value|support thinking",
}
_OUT_OF_ROOM = "could not finish the message"  # OpenAI's 400 where thinking used up the limit


class Habits:
    """Threads share it without a lock: a race costs one more refusal at worst. `roomy` allows room for thinking."""

    def __init__(self, *, roomy: bool) -> None:
        self._roomy, self._room = roomy, 0
        self._refused: set[str] = set()
        self._refused_schemas: set[int] = set()
        self._cut_off, self._resting_until = 0, 0.0

    @property
    def gives_logprobs(self) -> bool:
        """A model that thinks first does not begin with its answer."""
        return "logprobs" not in self._refused and not self._room

    def adapted(self, request: Request, *, thinking: bool) -> Request:
        refused = self._refused | ({"response_format"} if _schema(request) in self._refused_schemas else set())
        body = {name: value for name, value in request.items() if name not in refused - {"logprobs"}}
        limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        return body | {limit: request["max_tokens"] + self._room * thinking}

    def learns_from_refusal(self, request: Request, body: Request, status: int, message: str) -> bool:
        """Whether `request`, which was refused as `body`, is worth sending again."""
        if status not in (400, 403, 422):
            return False
        if _OUT_OF_ROOM in message.lower():
            return self._makes_room(request, body)
        named = {name for name, words in _OPTIONAL.items() if name in body and re.search(words, message, re.I)}
        if status == 403:
            named &= {"logprobs"}
        if "response_format" in named:  # The next question has another schema, which the server may take.
            if len(self._refused_schemas) >= _MOST_SCHEMAS:
                self._refused_schemas.clear()
            self._refused_schemas.add(_schema(request))
        self._refused |= named - {"response_format"}
        return bool(named) and "logprobs" not in named

    def learns_from_reply(self, request: Request, body: Request, completion: Completion) -> bool:
        """Whether the model ran out of room while it thought, and is given more."""
        return completion.choices[0].cut_off and completion.shows_thinking() and self._makes_room(request, body)

    def note(self, *, wasted: bool) -> None:
        """Say whether a reply was cut off before it held an answer."""
        self._cut_off = self._cut_off + 1 if wasted else 0
        if self._cut_off >= CUT_OFF_IN_A_ROW:
            self._resting_until = time.monotonic() + REST_SECONDS

    def check_rested(self) -> None:
        if self._cut_off and time.monotonic() < self._resting_until:
            raise Outage(
                f"The model's last {CUT_OFF_IN_A_ROW} replies were cut off, so it is not asked for "
                f"{REST_SECONDS // 60} minutes. Give it a larger max_tokens (DECISION_MAX_TOKENS)."
            )

    def _makes_room(self, request: Request, body: Request) -> bool:
        had = output_limit(body) - request["max_tokens"]
        more = [room for room in THINKING_ROOM if room > had]
        if not (self._roomy and more) or "logprobs" in body:  # That asks for one token, and so is always cut off.
            return False
        self._room = max(self._room, more[0])
        return True


def output_limit(body: Request) -> int:
    return int(body.get("max_tokens") or body["max_completion_tokens"])


def _schema(request: Request) -> int:
    return hash(msgspec.json.encode(request.get("response_format")))
