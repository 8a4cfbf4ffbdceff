"""Reactions as button presses."""

from collections.abc import Container
from dataclasses import replace
from functools import partial

import discord

from adapters.discord.lanes import Lanes
from adapters.discord.places import cached_channel, find_member, find_place, mint, own_permissions, person_of
from adapters.recent import Recent
from bot.delivery.platform import bare_emoji
from bot.events import Person, Request
from bot.hub import Hub

_MOST_STANDING = 1000


class Reactions:
    """A reaction that was a command is taken off, ready for the next click.

    Where the bot may not do that, the next click takes it off instead, so that counts as a press.
    """

    def __init__(self, client: discord.Client, hub: Hub, lanes: Lanes, meaningful: Container[str]) -> None:
        self._client = client
        self._hub = hub
        self._lanes = lanes
        self._meaningful = meaningful
        # A removal names neither its roles nor who made it, so only those listed here count.
        self._standing: Recent[tuple[int, int, str], Request] = Recent(_MOST_STANDING)

    def matters(self, event: discord.RawReactionActionEvent) -> bool:
        return bare_emoji(str(event.emoji)) in self._meaningful

    async def handle(self, event: discord.RawReactionActionEvent) -> None:
        emoji = bare_emoji(str(event.emoji))
        key = event.message_id, event.user_id, emoji
        if event.event_type == "REACTION_REMOVE":
            if standing := self._standing.pop(key, None):
                person = standing.person
                if person.admin or person.roles:  # They may have lost those since.
                    person = await find_member(self._client.get_guild(event.guild_id or 0), person)
                await self._hub.react(replace(standing, person=person), emoji)
            return
        person = await self._person(event)
        place = await find_place(self._client, event.guild_id, event.channel_id)
        request = Request(place=place, person=person, target=event.message_id)
        if person.bot or not await self._hub.react(request, emoji):
            return
        if own_permissions(cached_channel(self._client, event.guild_id, event.channel_id)).manage_messages:
            # Reactions have a slow rate limit, which must not hold up the channel's posts.
            remove = self._client.http.remove_reaction
            self._lanes.start(
                partial(remove, event.channel_id, event.message_id, str(event.emoji), event.user_id)
            )
        else:
            self._standing[key] = request

    async def _person(self, event: discord.RawReactionActionEvent) -> Person:
        if event.member:
            return person_of(event.member)
        # In a private chat the event has only the id.
        channel = await self._client.fetch_channel(event.channel_id)
        if isinstance(channel, discord.DMChannel) and channel.recipient:
            return person_of(channel.recipient)
        return Person(mint(event.user_id), "Someone")
