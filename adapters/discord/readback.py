"""Reads the posts that were made while the bot was not connected. Discord does not replay them."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

import discord

from adapters.discord.lanes import Lanes
from adapters.discord.places import own_permissions, snowflake
from bot.events import Place, PostId

log = logging.getLogger(__name__)

MOST_POSTS = 500
"""In each channel."""
_PAGE = 100
_REORDERING = 10_000 << 22  # Ten seconds, in ids: events from different servers may overtake each other.
_SECONDS_A_CALL = 0.25  # The core's budget leaves 5 of Discord's 50 calls a second.


class ReadBack:
    def __init__(
        self,
        client: discord.Client,
        lanes: Lanes,
        hand_over: Callable[[Place, discord.Message], Awaitable[None]],
        turn: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._turn = turn or self._take_turn
        self._client = client
        self._lanes = lanes
        self._hand_over = hand_over
        self._unread: dict[int, tuple[Place, PostId]] = {}
        self._due: deque[int] = deque()
        self._more_due = asyncio.Event()
        self._heard: PostId = 0
        self._next_call = 0.0

    def expect(self, stored: list[tuple[Place, PostId]]) -> None:
        """Note how far each channel was read, before a new gateway session brings any event."""
        self._due.clear()
        for place, newest in stored:
            after = max(newest, self._heard - _REORDERING)
            self._unread.setdefault(snowflake(place.channel), (place, after))

    def heard(self, post: PostId) -> None:
        """Ids grow with time in every channel, so what is older than a live post has come live too."""
        self._heard = max(self._heard, post)

    def connected(self) -> None:
        """Nothing tells which private chats have news, so each costs a call. They go last."""
        self._due.extend(channel_id for channel_id, (place, _) in self._unread.items() if place.private)
        self._more_due.set()

    def server_arrived(self, guild: discord.Guild) -> None:
        space = f":{guild.id}"
        known = [(key, after) for key, (place, after) in self._unread.items() if place.space.endswith(space)]
        for channel_id, after in reversed(known):
            # A thread that is not listed is archived, and a post would have woken it.
            channel = guild.get_channel_or_thread(channel_id)
            may = own_permissions(channel)
            news = (getattr(channel, "last_message_id", None) or 0) > after
            if news and may.view_channel and may.read_message_history:
                self._due.appendleft(channel_id)
            else:
                del self._unread[channel_id]
        self._more_due.set()

    def hurry(self, channel_id: int) -> None:
        """Put the channel's missed posts in its lane now, ahead of whatever is queued next."""
        if unread := self._unread.pop(channel_id, None):
            self._lanes.queue(channel_id, partial(self.read, *unread))

    async def run(self) -> None:
        while True:
            await self._more_due.wait()
            self._more_due.clear()
            while self._due:
                channel_id = self._due.popleft()
                self.hurry(channel_id)
                await self._lanes.caught_up(channel_id)

    async def read(self, place: Place, after: PostId) -> None:
        guild_id = None if place.private else snowflake(place.space)
        channel = self._client.get_partial_messageable(snowflake(place.channel), guild_id=guild_id)
        for _ in range(MOST_POSTS // _PAGE):
            await self._turn()
            page = [message async for message in channel.history(limit=_PAGE, after=discord.Object(after))]
            for message in page:
                await self._hand_over(place, message)
            if len(page) < _PAGE:
                return
            after = page[-1].id
        log.warning("Only the first %d posts missed in %s were read.", MOST_POSTS, place.channel)

    async def _take_turn(self) -> None:
        now = asyncio.get_running_loop().time()
        turn = max(now, self._next_call)
        self._next_call = turn + _SECONDS_A_CALL
        await asyncio.sleep(turn - now)
