"""Asks PluralKit whose post a copy was."""

import asyncio
import logging
import time
from typing import NamedTuple

import aiohttp

from adapters.discord.lanes import NETWORK_FAULTS
from bot.events import PostId

log = logging.getLogger(__name__)

LIMIT_SECONDS = 3.0
_PAUSES = (0, 0.3, 0.9)  # PluralKit saves its record after it has posted, so an early 404 means little.
_SECONDS_A_CALL = 0.125  # It allows ten a second.
_REST_SECONDS = 30
_HEADERS = {"User-Agent": "Forktale (a Discord story bot)"}


class Origin(NamedTuple):
    sender: int
    post: PostId | None


class PluralKit:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._next_call = self._down_until = 0.0

    async def origin(self, copy: PostId, *, fresh: bool) -> Origin | None:
        if time.monotonic() < self._down_until:
            return None
        try:
            async with asyncio.timeout(LIMIT_SECONDS):
                return await self._ask(copy, _PAUSES if fresh else _PAUSES[:1])
        except (*NETWORK_FAULTS, ValueError, KeyError, TypeError) as error:
            # Or else each copy of a backlog would wait out the limit in turn.
            self._down_until = time.monotonic() + _REST_SECONDS
            log.warning("PluralKit did not say who made a post (%s).", type(error).__name__)
            return None

    async def _ask(self, copy: PostId, pauses: tuple[float, ...]) -> Origin | None:
        for pause in pauses:
            now = time.monotonic()
            turn = max(now, self._next_call)
            self._next_call = turn + _SECONDS_A_CALL
            await asyncio.sleep(turn - now + pause)
            async with aiohttp.request("GET", f"{self._url}/messages/{copy}", headers=_HEADERS) as reply:
                if reply.status not in (404, 429):
                    reply.raise_for_status()
                    record = await reply.json()
                    return Origin(int(record["sender"]), int(record.get("original") or 0) or None)
        return None
