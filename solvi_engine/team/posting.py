"""Posts one event to one endpoint, signed and understood as the Standard Webhooks specification says."""

import asyncio
import hmac
import time
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from http import HTTPStatus
from ssl import SSLContext
from typing import NamedTuple

import httpx

LONGEST_RETRY_AFTER = 86_400  # In seconds. A mistake in that header must not silence an endpoint for more than a day.


class Failure(NamedTuple):
    problem: str
    retry_after: float = 0  # the seconds for which the endpoint asks to be left alone
    gone: bool = False  # it wants no more events


def post(url: str, secret: str, event_id: str, payload: bytes, timeout: float) -> Failure | None:
    """Returns None if the event arrived. Call it in a thread that runs no event loop.

    `timeout` is for the whole exchange. Redirects are not followed, and the reply's body is not read.
    """
    stamp = str(int(time.time()))
    key = b64decode(secret.removeprefix("whsec_"))
    signature = hmac.digest(key, f"{event_id}.{stamp}.".encode() + payload, "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": event_id,
        "webhook-timestamp": stamp,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
    try:
        response = asyncio.run(_exchange(url, headers, payload, timeout))
    except TimeoutError:
        return Failure(f"It did not answer within {timeout:g} seconds.")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OSError) as error:
        return Failure(f"It could not be reached ({type(error).__name__}).")
    if response.is_success:
        return None
    status = response.status_code
    return Failure(f"It answered {status}.", _retry_after(response.headers), gone=status == HTTPStatus.GONE)


async def _exchange(url: str, headers: dict[str, str], payload: bytes, timeout: float) -> httpx.Response:
    """httpx's own timeouts start again with each byte that arrives, so the deadline comes from cancelling the task."""
    async with (
        httpx.AsyncClient(timeout=None, verify=_certificates()) as client,
        asyncio.timeout(timeout),
        client.stream("POST", url, content=payload, headers=headers) as response,
    ):
        return response


@cache
def _certificates() -> SSLContext:
    """Loading them takes longer than a delivery does."""
    return httpx.create_ssl_context()


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds or a date (RFC 9110, section 10.2.3). A date is read by the endpoint's own clock, if it sent that."""
    value, seconds = headers.get("retry-after", "").strip(), 0.0
    if value.isascii() and value.isdecimal():
        seconds = float(value)
    elif moment := _moment(value):
        seconds = moment - (_moment(headers.get("date", "")) or time.time())
    return min(max(seconds, 0), LONGEST_RETRY_AFTER)


def _moment(date: str) -> float | None:
    with suppress(ValueError, OverflowError):
        if parts := parsedate_tz(date):
            return float(mktime_tz(parts))
    return None
