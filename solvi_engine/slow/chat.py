"""One chat completion from an OpenAI-compatible server: time-outs, retries, the concurrency limit and the budget."""

import random
from contextlib import suppress

import httpx
import msgspec

from solvi_engine.core.wording import shown
from solvi_engine.errors import BackendError
from solvi_engine.ledger.chain import Ledger
from solvi_engine.slow import truncation
from solvi_engine.slow.backend import Call, Outage, Throttled
from solvi_engine.slow.budget import Budget
from solvi_engine.slow.completions import Completion, CompletionChoice, message_of, retry_after
from solvi_engine.slow.habits import Habits, Request, output_limit
from solvi_engine.slow.interface import MAX_REPLY
from solvi_engine.slow.lines import Line, Lines
from solvi_engine.slow.waiting import check_wanted, pause

# In seconds. A server that asks for a longer wait is treated as down, so that callers are not held up.
LONGEST_WAIT = 60
# Seconds before the first retry. It is short because it doubles with each further one.
FIRST_WAIT = 0.25
# The budget reserves this many tokens for the chat template that the server puts around the messages.
TEMPLATE_TOKENS = 128


class Declined(BackendError):
    """The server will not take this request as it is."""


class Chat:
    """The HTTP client for one endpoint."""

    def __init__(
        self, base_url: str, key: str, budget: Budget, habits: Habits, timeout: float, retries: int, concurrency: int
    ) -> None:
        self._url = httpx.URL(f"{base_url}/chat/completions")
        self._key, self._budget, self._habits, self._timeout, self._retries = key, budget, habits, timeout, retries
        self._lines = Lines(self._url, key, timeout, concurrency)

    def complete(self, request: Request, calls: list[Call], ledger: Ledger | None) -> CompletionChoice:
        """Send a request, with retries. Every attempt that may have been billed is appended to `calls`."""
        with self._lines.one() as line:
            completion = self._persist(line, request, calls, ledger)
            if truncation.may_be_cut(request, completion):
                with suppress(Declined):  # A server that refuses the longer prompt does not cut prompts.
                    longer = self._persist(line, truncation.lengthened(request), calls, ledger, whole=False)
                    if (read := completion.counted()[0]) == longer.counted()[0]:
                        raise BackendError(
                            f"The model's server read only {read:,} tokens of the prompt, and dropped the rest. "
                            "Give the model a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH), or shorten the case."
                        )
        return completion.choices[0]

    def _persist(
        self, line: Line, request: Request, calls: list[Call], ledger: Ledger | None, *, whole: bool = True
    ) -> Completion:
        """Try until there is a completion. Unless the `whole` reply is wanted, the model gets no room to think."""
        failures = 0
        while True:
            self._habits.check_rested()
            body, wait = self._habits.adapted(request, thinking=whole), None
            try:
                response = self._attempt(line, body, calls, ledger)
            except httpx.TimeoutException:
                fault: BackendError = Outage(f"The model's server did not reply within {self._timeout:g} s.")
            except httpx.RequestError as error:
                check_wanted()
                fault = Outage(f"The model's server at {self._url.host} failed ({type(error).__name__}).")
            else:
                if isinstance(response, Completion):
                    if whole and self._habits.learns_from_reply(request, body, response):
                        continue
                    return response
                status, message = response.status_code, message_of(response)
                if whole and self._habits.learns_from_refusal(request, body, status, message):
                    continue
                fault, wait = self._fault(status, message, body), retry_after(response.headers)
                if not _is_temporary(status):
                    raise fault
            if failures == self._retries or (wait or 0) > LONGEST_WAIT:
                raise fault
            pause(min(FIRST_WAIT * 2**failures, 8) * random.uniform(1, 1.5) if wait is None else wait)
            failures += 1

    def _attempt(
        self, line: Line, body: Request, calls: list[Call], ledger: Ledger | None
    ) -> Completion | httpx.Response:
        """The reply, or the response that refused the request."""
        content = msgspec.json.encode(body)
        most = self._budget.hold((len(content) + TEMPLATE_TOKENS, output_limit(body)), ledger)  # a token has a byte
        if most is None:
            raise Throttled("The budget is spent: what is left would not cover another call. Raise it to go on.")
        used, counted, model, reply = most, False, "", ""  # unless the server says otherwise, it may bill all of it
        try:
            response = line.post(content)
            if not response.is_success:
                used = (0, 0)
                return response
            try:
                completion = msgspec.json.decode(response.content, type=Completion)
                message = completion.choices[0].message
            except (ValueError, IndexError, RecursionError):
                reply = response.content.decode(errors="replace")
                raise BackendError("The model's server sent something other than a chat completion.") from None
            used, counted = completion.billed(most), None not in completion.counted()
            model, reply = completion.model or body["model"], message.content or message.refusal or ""
            return completion
        except (httpx.ConnectError, httpx.ConnectTimeout):
            used = (0, 0)
            raise
        finally:
            self._budget.settle(most, used, ledger)
            if model or any(used):
                said = self._redacted(model)[:200], self._redacted(reply)[:MAX_REPLY]
                calls.append(Call(*said, *used, self._budget.price_of(used), estimated=not counted))

    def _fault(self, status: int, message: str, body: Request) -> BackendError:
        if status == 401 or (status == 403 and "logprobs" not in body):  # these messages tend to quote part of the key
            remedy = "Check the key." if self._key else "Set DECISION_API_KEY, and DECISION_BASE_URL to its address."
            return Outage(f"The model's server refused access ({status}). {remedy}")
        kind = Throttled if status == 429 else Outage if _is_temporary(status) or status == 404 else Declined
        return kind(f"The model's server answered {status}: {shown(self._redacted(message), 300)}")

    def _redacted(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) > 3 else text


def _is_temporary(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500
