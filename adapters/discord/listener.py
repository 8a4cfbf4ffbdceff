"""Hands the gateway's events to the core."""

from collections.abc import Callable, Collection, Container
from functools import partial

import discord

from adapters.discord import incoming
from adapters.discord.interactions import Interactions
from adapters.discord.lanes import Job, Lanes
from adapters.discord.places import NAME, find_place, person_of
from adapters.discord.reactions import Reactions
from adapters.discord.readback import ReadBack
from bot.delivery import markup
from bot.delivery.platform import Answer
from bot.events import Place, Posted
from bot.hub import Hub


class Listener:
    def __init__(
        self, client: discord.Client, own_id: int, hub: Hub, lanes: Lanes, emoji: Container[str]
    ) -> None:
        self._client = client
        self._own_id = own_id
        self._hub = hub
        self._lanes = lanes
        self._interactions = Interactions(hub, lanes)
        self._reactions = Reactions(client, hub, lanes, emoji)
        self._read_back = ReadBack(client, lanes, partial(self._hand_over, missed=True))
        lanes.start(self._read_back.run)

    def handlers(self) -> dict[str, Callable[..., None]]:
        """By the library's event names. None of them waits, so events are queued in the order they came."""
        return {
            "connect": self._read_back.connected,
            "guild_available": self._read_back.server_arrived,
            "message": self._on_message,
            "raw_message_edit": self._on_edit,
            "raw_message_delete": lambda event: self._on_delete(event, [event.message_id]),
            "raw_bulk_message_delete": lambda event: self._on_delete(event, event.message_ids),
            "raw_reaction_add": self._on_reaction,
            "raw_reaction_remove": self._on_reaction,
            "interaction": self._on_interaction,
        }

    async def expect_gap(self) -> None:
        """Call before each gateway session that does not resume the last one."""
        self._read_back.expect(await self._hub.channels(NAME))

    def _queue(self, channel_id: int, job: Job) -> None:
        self._read_back.hurry(channel_id)
        self._lanes.queue(channel_id, job)

    def _on_message(self, message: discord.Message) -> None:
        self._read_back.heard(message.id)
        self._queue(message.channel.id, partial(self._posted, message))

    def _on_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        # Link previews and pins come as updates too, but set no edit time.
        if event.message.edited_at and not event.message.author.bot:
            self._queue(event.channel_id, partial(self._edited, event))

    def _on_delete(
        self, event: discord.RawMessageDeleteEvent | discord.RawBulkMessageDeleteEvent, posts: Collection[int]
    ) -> None:
        async def deleted() -> None:
            place = await find_place(self._client, event.guild_id, event.channel_id)
            await self._hub.deleted(place, sorted(posts))

        self._queue(event.channel_id, deleted)

    def _on_reaction(self, event: discord.RawReactionActionEvent) -> None:
        if self._reactions.matters(event):
            self._queue(event.channel_id, partial(self._reactions.handle, event))

    def _on_interaction(self, interaction: discord.Interaction) -> None:
        if channel_id := interaction.channel_id:
            self._read_back.hurry(channel_id)
            self._lanes.start(partial(self._interactions.handle, interaction, channel_id))

    async def _posted(self, message: discord.Message) -> None:
        channel = message.channel
        # A channel that the gateway has not described has a server's id but no server.
        guild_id = channel.guild_id if isinstance(channel, discord.PartialMessageable) else None
        guild_id = message.guild.id if message.guild else guild_id
        await self._hand_over(await find_place(self._client, guild_id, channel.id), message, missed=False)

    async def _hand_over(self, place: Place, message: discord.Message, *, missed: bool) -> None:
        if message.author.id == self._own_id or not incoming.is_written(message):
            return
        reading = await incoming.read(message, self._own_id)
        posted = Posted(
            place=place,
            post=message.id,
            author=person_of(message.author),
            text=reading.text,
            addressed=reading.addressed or place.private,
            uploads=incoming.uploads(message),
            reply_to=incoming.reply_target(message),
            missed=missed,
        )
        await self._hub.receive(posted)
        if reading.remark and posted.addressed:
            await self._hub.announce(place, Answer(markup.escape(reading.remark)), message.id)

    async def _edited(self, event: discord.RawMessageUpdateEvent) -> None:
        place = await find_place(self._client, event.guild_id, event.channel_id)
        reading = await incoming.read(event.message, self._own_id)
        if not reading.lost:
            await self._hub.edited(place, event.message_id, reading.text)
