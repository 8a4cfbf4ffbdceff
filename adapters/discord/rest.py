"""REST calls for the core, with Discord's faults turned into the platform errors."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import aiohttp
import discord
from discord.http import Route

from adapters.discord.lanes import NETWORK_FAULTS
from bot import metrics
from bot.delivery.platform import FloodWaitError, PostGoneError, RejectedError, UnreachableError

UNKNOWN_CHANNEL = 10003
UNKNOWN_MESSAGE = 10008
UNKNOWN_WEBHOOK = 10015
INVALID_WEBHOOK_TOKEN = 50027
THREAD_ARCHIVED = 50083
REPLY_NEEDS_HISTORY = 160002

_TIMEOUT = aiohttp.ClientTimeout(total=20)


class RefusedError(RejectedError):
    """A rejection with Discord's error code."""

    def __init__(self, error: discord.HTTPException) -> None:
        super().__init__(f"Discord answered: {error.text or error.status}")
        self.code = error.code


@contextmanager
def platform_errors(client: discord.Client) -> Iterator[None]:
    try:
        yield
    except discord.RateLimited as error:
        raise FloodWaitError(error.retry_after) from None
    except discord.HTTPException as error:
        if error.status == 429:
            raise FloodWaitError(_retry_after(error.response)) from None
        if error.status >= 500:
            raise UnreachableError(f"Discord answered with status {error.status}") from None
        raise RefusedError(error) from None
    except NETWORK_FAULTS as error:
        raise UnreachableError(f"Discord could not be reached ({type(error).__name__})") from None
    except RuntimeError:
        if not client.is_closed():
            raise
        raise UnreachableError("The connection to Discord is closed") from None


async def call(client: discord.Client, route: Route, *, secret: bool = False, **options: Any) -> Any:
    """One attempt, within the library's rate-limit buckets. `options` go to aiohttp.

    `secret` says that the address holds a token.
    """
    check = _no_retries_or_logs if secret else _no_retries
    with platform_errors(client):
        return await client.http.request(route, timeout=_TIMEOUT, raise_for_status=check, **options)


async def change(client: discord.Client, channel_id: int, write: Callable[[], Awaitable[object]]) -> None:
    """Make an edit or a deletion."""
    try:
        try:
            await write()
        except RefusedError as error:
            if error.code != THREAD_ARCHIVED:
                raise
            # A new post wakes an archived thread, but an edit or a deletion does not.
            thread = Route("PATCH", "/channels/{channel_id}", channel_id=channel_id)
            await call(client, thread, json={"archived": False})
            await write()
    except RefusedError as error:
        if error.code in (UNKNOWN_MESSAGE, UNKNOWN_CHANNEL):
            raise PostGoneError from None
        raise


async def _no_retries(response: aiohttp.ClientResponse) -> None:
    # The library would sleep, then send the same text again. The core has newer text by then, and it
    # keeps the whole channel quiet. A global limit is left to the library, which halts every route.
    if response.status >= 500 or (response.status == 429 and "X-RateLimit-Global" not in response.headers):
        await response.read()
        raise discord.HTTPException(response, None)
    if response.status == 429:
        metrics.sink.flood_wait("discord")


async def _no_retries_or_logs(response: aiohttp.ClientResponse) -> None:
    # The library logs the address of any 429 that reaches it.
    if response.status >= 500 or response.status == 429:
        await response.read()
        raise discord.HTTPException(response, None)


def _retry_after(response: Any) -> float:
    try:
        return float(response.headers["Retry-After"])
    except (KeyError, ValueError):
        return 5
