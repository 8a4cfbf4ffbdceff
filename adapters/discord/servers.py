"""Tells the core which servers the bot was removed from or added to. An outage is neither."""

import logging
from collections.abc import Iterable
from functools import partial

import discord

from adapters.discord.lanes import Lanes
from adapters.discord.places import mint, snowflake
from bot.events import Place
from bot.hub import Hub

log = logging.getLogger(__name__)


class Servers:
    def __init__(self, client: discord.Client, hub: Hub, lanes: Lanes) -> None:
        self._client = client
        self._hub = hub
        self._lanes = lanes
        self._stored: set[int] = set()
        self._left: set[int] = set()
        self._same_bot = False

    def expect(self, places: Iterable[Place]) -> None:
        """Note where there are stories, before a new gateway session."""
        self._stored = {snowflake(place.space) for place in places if not place.private}

    def connected(self) -> None:
        """A session begins with a list of all the bot's servers, unavailable ones too."""
        # Another bot's token on this database would look like a removal from every server.
        self._same_bot |= not self._stored or any(map(self._client.get_guild, self._stored))
        if self._same_bot:
            self._lanes.start(partial(self._check, self._stored))
        else:
            log.warning(
                "This bot is in none of the %d Discord servers that have stories here. "
                "Their data is kept, in case the token is another bot's.",
                len(self._stored),
            )

    def changed(self, guild: discord.Guild) -> None:
        self._lanes.queue(guild.id, partial(self._report, guild.id))

    def available(self, guild: discord.Guild) -> None:
        """In a session's first seconds, the library reports a join as this."""
        if guild.id in self._left:
            self.changed(guild)

    async def _check(self, guild_ids: set[int]) -> None:
        for guild_id in guild_ids:
            self._lanes.queue(guild_id, partial(self._report, guild_id))
            await self._lanes.caught_up(guild_id)

    async def _report(self, guild_id: int) -> None:
        present = self._client.get_guild(guild_id) is not None
        (self._left.discard if present else self._left.add)(guild_id)
        await (self._hub.joined_space if present else self._hub.left_space)(mint(guild_id))
