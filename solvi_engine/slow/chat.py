"""One chat completion from an OpenAI-compatible server: time-outs, retries, the concurrency limit and the budget."""

import json
import random
import threading
import time
import weakref
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import msgspec
from msgspec import Struct

from solvi_engine.core.wording import encodable, shown
from solvi_engine.errors import BackendError
from solvi_engine.ledger.chain import Ledger
from solvi_engine.slow.backend import Call, Outage, Throttled
from solvi_engine.slow.budget import Budget, Tokens
from solvi_engine.slow.interface import MAX_REPLY

# Far more than any answer needs; the limit keeps a faulty server from filling the memory.
MAX_RESPONSE_BYTES = 4 * 2**20
# In seconds. A server that asks for a longer wait is treated as down, so that callers are not held up.
LONGEST_WAIT = 60
# Seconds before the first retry. It is short because it doubles with each further one.
FIRST_WAIT = 0.25
# The budget reserves this many tokens for the chat template that the server puts around the messages.
TEMPLATE_TOKENS = 128
_ADAPTABLE = ("max_tokens", "response_format", "temperature")  # some servers and reasoning models refuse these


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


class CompletionChoice(Struct):
    message: CompletionMessage
    logprobs: Logprobs | None = None
    finish_reason: str | None = None


class TokenUsage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(Struct):
    choices: list[CompletionChoice]
    model: str | None = None
    usage: TokenUsage | None = None


class Chat:
    """The HTTP client for one endpoint. It remembers which optional fields the server has refused."""

    def __init__(self, base_url: str, key: str, budget: Budget, timeout: float, retries: int, concurrency: int) -> None:
        self._url = httpx.URL(f"{base_url}/chat/completions")
        self._key, self._budget, self._timeout, self._retries = key, budget, timeout, retries
        self._slots = threading.Semaphore(concurrency)
        self._refused: set[str] = set()
        self._client = httpx.Client(
            headers={"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {}),
            timeout=timeout,
            limits=httpx.Limits(max_connections=concurrency, max_keepalive_connections=concurrency),
            trust_env=self._url.host not in ("localhost", "127.0.0.1", "::1"),  # no proxy for this machine
        )
        weakref.finalize(self, self._client.close)

    def complete(self, request: dict[str, Any], calls: list[Call], ledger: Ledger | None) -> CompletionChoice:
        """Send a request, with retries. Every attempt that may have been billed is appended to `calls`."""
        with self._slots:
            failures = 0
            while True:
                body, wait = self._adapted(request), None
                try:
                    response = self._attempt(body, request["max_tokens"], calls, ledger)
                except httpx.TimeoutException:
                    fault: BackendError = Outage(f"The model's server did not reply within {self._timeout:g} s.")
                except httpx.RequestError as error:
                    fault = Outage(f"The model's server at {self._url.host} failed ({type(error).__name__}).")
                else:
                    if isinstance(response, CompletionChoice):
                        return response
                    if self._adapts_to(response, body):
                        continue
                    fault, wait = self._fault(response), _retry_after(response.headers)
                    if not _is_temporary(response.status_code):
                        raise fault
                if failures == self._retries or (wait or 0) > LONGEST_WAIT:
                    raise fault
                time.sleep(min(FIRST_WAIT * 2**failures, 8) * random.uniform(1, 1.5) if wait is None else wait)
                failures += 1

    def _attempt(
        self, body: dict[str, Any], most_output: int, calls: list[Call], ledger: Ledger | None
    ) -> CompletionChoice | httpx.Response:
        """The reply, or the response that refused the request."""
        content = msgspec.json.encode(body)
        most = (len(content) + TEMPLATE_TOKENS, most_output)  # no token is shorter than a byte
        if not self._budget.hold(most, ledger):
            raise Throttled("The budget is spent: what is left would not cover another call. Raise it to go on.")
        used, model, reply = most, "", ""  # unless the server says otherwise, it may have billed all of it
        try:
            response = self._post(content)
            if not response.is_success:
                used = (0, 0)
                return response
            try:
                completion = msgspec.json.decode(response.content, type=Completion)
                choice = completion.choices[0]
            except (ValueError, IndexError, RecursionError):
                reply = response.content.decode(errors="replace")
                raise BackendError("The model's server sent something other than a chat completion.") from None
            used = _billed_tokens(completion.usage, most)
            model, reply = completion.model or body["model"], choice.message.content or choice.message.refusal or ""
            return choice
        except (httpx.ConnectError, httpx.ConnectTimeout):
            used = (0, 0)
            raise
        finally:
            self._budget.settle(most, used, ledger)
            if model or any(used):
                cost = self._budget.price_of(used)
                calls.append(Call(self._redacted(model)[:200], self._redacted(reply)[:MAX_REPLY], *used, cost))

    def _post(self, content: bytes) -> httpx.Response:
        deadline, received = time.monotonic() + self._timeout, bytearray()
        with self._client.stream("POST", self._url, content=content) as response:
            for chunk in response.iter_bytes():
                received += chunk
                if time.monotonic() > deadline:  # httpx's own time-out starts again with each chunk
                    raise httpx.ReadTimeout("too slow")
                if len(received) > MAX_RESPONSE_BYTES:
                    raise BackendError(f"The model's server sent more than {MAX_RESPONSE_BYTES >> 20} MB.")
        waits = [(name, value) for name, value in response.headers.raw if name.lower().startswith(b"retry-after")]
        return httpx.Response(response.status_code, headers=waits, content=bytes(received))

    def _adapted(self, request: dict[str, Any]) -> dict[str, Any]:
        body = {name: value for name, value in request.items() if name not in self._refused}
        return body if "max_tokens" in body else body | {"max_completion_tokens": request["max_tokens"]}

    def _adapts_to(self, response: httpx.Response, body: dict[str, Any]) -> bool:
        """Whether the refusal names a field that the request can do without."""
        if response.status_code not in (400, 422):
            return False
        message = _message(response).replace("json_schema", "response_format")
        named = {name for name in _ADAPTABLE if name in body and name in message}
        if "max_completion_tokens" not in message:  # the server objects to the limit's value, not the field
            named.discard("max_tokens")
        self._refused |= named
        return bool(named)

    def _fault(self, response: httpx.Response) -> BackendError:
        status = response.status_code
        if status in (401, 403):  # these messages tend to quote part of the key
            remedy = "Check the key." if self._key else "Set DECISION_API_KEY, and DECISION_BASE_URL to its address."
            return Outage(f"The model's server refused access ({status}). {remedy}")
        kind = Throttled if status == 429 else Outage if _is_temporary(status) or status == 404 else BackendError
        return kind(f"The model's server answered {status}: {shown(self._redacted(_message(response)), 300)}")

    def _redacted(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) > 3 else text


def _is_temporary(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def _billed_tokens(usage: TokenUsage | None, most: Tokens) -> Tokens:
    """The server's token counts, with the reserved maximum in place of one that is missing or absurd."""
    counts = (usage.prompt_tokens, usage.completion_tokens) if usage else (None, None)
    read, written = (n if n is not None and 0 <= n < 2**31 else bound for n, bound in zip(counts, most, strict=True))
    return read, written


def _message(response: httpx.Response) -> str:
    text = response.content.decode(errors="replace")
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        text = str(json.loads(text)["error"]["message"])
    return " ".join(encodable(text).split())


def _retry_after(headers: httpx.Headers) -> float | None:
    """How many seconds the server asks us to wait, if it says."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
