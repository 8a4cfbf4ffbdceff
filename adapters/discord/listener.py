"""Hands the gateway's events to the core."""

from collections.abc import Callable, Collection, Container
from functools import partial

import discord

from adapters.discord.inbox import Inbox
from adapters.discord.interactions import Interactions
from adapters.discord.lanes import Job, Lanes
from adapters.discord.pairing import Note, is_copy
from adapters.discord.places import NAME, find_place
from adapters.discord.reactions import Reactions
from adapters.discord.readback import ReadBack
from adapters.discord.servers import Servers
from bot import metrics
from bot.events import Place
from bot.hub import Hub


class Listener:
    def __init__(
        self, client: discord.Client, hub: Hub, lanes: Lanes, emoji: Container[str], inbox: Inbox
    ) -> None:
        self._client = client
        self._inbox = inbox
        self._hub = hub
        self._lanes = lanes
        self._interactions = Interactions(hub, lanes)
        self._reactions = Reactions(client, hub, lanes, emoji)
        # Many shards may be reading back at once, so they draw on their worker's part of the rate.
        turn = partial(hub.platform_turn, NAME) if hub.share.total > 1 else None
        self._read_back = ReadBack(client, lanes, inbox.take_missed, turn)
        self._servers = Servers(client, hub, lanes)
        self._put_off: set[int] = set()
        """Channels whose new posts are left with Discord, to be read back once the queue has moved."""
        lanes.start(self._read_back.run)

    def handlers(self) -> dict[str, Callable[..., None]]:
        """By the library's event names. None of them waits, so events are queued in the order they came."""
        return {
            "connect": self._on_connect,
            "guild_join": self._servers.changed,
            "guild_remove": self._servers.changed,
            "guild_available": self._on_server,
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
        stored = await self._hub.channels(NAME)
        self._read_back.expect(stored)
        self._servers.expect(place for place, _ in stored)

    def _on_connect(self) -> None:
        self._read_back.connected()
        self._servers.connected()

    def _on_server(self, guild: discord.Guild) -> None:
        self._read_back.server_arrived(guild)
        self._servers.available(guild)

    def _queue(self, channel_id: int, job: Job) -> None:
        self._read_back.hurry(channel_id)
        self._lanes.queue(channel_id, job)

    def _on_message(self, message: discord.Message) -> None:
        self._read_back.heard(message.id)
        if message.channel.id in self._put_off:
            return
        if self._lanes.is_crowded(message.channel.id):
            metrics.sink.overloaded("discord_events")
            self._put_off.add(message.channel.id)
            self._queue(message.channel.id, partial(self._read_on_from, message))
        elif note := self._inbox.notice(message):
            self._queue(message.channel.id, partial(self._posted, note))

    def _on_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        # Link previews and pins come as updates too, but set no edit time.
        if event.message.edited_at and (is_copy(event.message) or not event.message.author.bot):
            self._inbox.pairing.edited(event.message)
            self._queue(event.channel_id, partial(self._edited, event))

    def _on_delete(
        self, event: discord.RawMessageDeleteEvent | discord.RawBulkMessageDeleteEvent, posts: Collection[int]
    ) -> None:
        self._inbox.pairing.deleted(event.channel_id, posts)

        async def deleted() -> None:
            if retracted := self._inbox.pairing.retracted(event.channel_id, posts):
                place = await find_place(self._client, event.guild_id, event.channel_id)
                await self._hub.deleted(place, retracted)

        self._queue(event.channel_id, deleted)

    def _on_reaction(self, event: discord.RawReactionActionEvent) -> None:
        if self._reactions.matters(event):
            self._queue(event.channel_id, partial(self._reactions.handle, event))

    def _on_interaction(self, interaction: discord.Interaction) -> None:
        if channel_id := interaction.channel_id:
            self._read_back.hurry(channel_id)
            self._lanes.start(partial(self._interactions.handle, interaction, channel_id))

    async def _posted(self, note: Note) -> None:
        await self._inbox.take(await self._place_of(note.message), note)

    async def _read_on_from(self, message: discord.Message) -> None:
        self._put_off.discard(message.channel.id)
        await self._read_back.read(await self._place_of(message), message.id - 1)

    async def _place_of(self, message: discord.Message) -> Place:
        channel = message.channel
        # A channel that the gateway has not described has a server's id but no server.
        guild_id = channel.guild_id if isinstance(channel, discord.PartialMessageable) else None
        guild_id = message.guild.id if message.guild else guild_id
        return await find_place(self._client, guild_id, channel.id)

    async def _edited(self, event: discord.RawMessageUpdateEvent) -> None:
        await self._inbox.edited(
            await find_place(self._client, event.guild_id, event.channel_id), event.message
        )
