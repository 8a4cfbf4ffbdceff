"""Runs the work that events cause, in order within each channel."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeAlias

import aiohttp
import discord

from bot import metrics

log = logging.getLogger(__name__)

Job: TypeAlias = Callable[[], Awaitable[object]]

NETWORK_FAULTS = (aiohttp.ClientError, OSError)

CROWDED_CHANNEL, _CROWDED, _MOST_JOBS = 100, 10_000, 50_000


class Lanes:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._newest: dict[int, asyncio.Task[None]] = {}
        self._waiting: dict[int, int] = {}
        self._dropping = False
        metrics.sink.watch_queue("discord_events", partial(len, self._tasks))
        self._closed = False

    def start(self, job: Job) -> None:
        """Run `job` outside any channel's order."""
        if self._has_room():
            self._spawn(job, None)

    def queue(self, channel_id: int, job: Job) -> None:
        """Run `job` after the channel's earlier jobs, any of which may be waiting for a download."""
        if not self._has_room():
            return
        self._waiting[channel_id] = self._waiting.get(channel_id, 0) + 1
        task = self._newest[channel_id] = self._spawn(job, self._newest.get(channel_id))
        task.add_done_callback(partial(self._forget, channel_id))

    def is_crowded(self, channel_id: int) -> bool:
        """Whether what can be fetched later had better be. Past `_MOST_JOBS`, no job is taken at all."""
        crowded = len(self._tasks) >= _CROWDED or self._waiting.get(channel_id, 0) >= CROWDED_CHANNEL
        return crowded and len(self._tasks) < _MOST_JOBS

    def _has_room(self) -> bool:
        full = len(self._tasks) >= _MOST_JOBS
        if full:
            metrics.sink.overloaded("discord_events")
            if not self._dropping:
                log.warning("%d Discord events are waiting, so new ones are dropped.", _MOST_JOBS)
        self._dropping = full or (self._dropping and len(self._tasks) >= _CROWDED)
        return not full

    async def caught_up(self, channel_id: int) -> None:
        """Wait for the jobs that the channel has now."""
        if (task := self._newest.get(channel_id)) and not task.done():
            await asyncio.wait([task])

    async def close(self) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, job: Job, after: asyncio.Task[None] | None) -> asyncio.Task[None]:
        task = asyncio.create_task(_run(job, after))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if self._closed:
            task.cancel()
        return task

    def _forget(self, channel_id: int, task: asyncio.Task[None]) -> None:
        if waiting := self._waiting.pop(channel_id) - 1:
            self._waiting[channel_id] = waiting
        if self._newest.get(channel_id) is task:
            del self._newest[channel_id]


async def _run(job: Job, after: asyncio.Task[None] | None) -> None:
    if after and not after.done():
        await asyncio.wait([after])
    try:
        await job()
    except (discord.HTTPException, discord.RateLimited) as error:
        log.warning("Discord refused a call: %s", error)
    except NETWORK_FAULTS as error:
        # The error's own text can hold the address, and an interaction's address holds its token.
        log.warning("A call to Discord failed (%s).", type(error).__name__)
    except Exception:
        log.exception("A Discord event could not be handled.")
