"""Hands posts to the core, so that one which a proxy bot reposts counts once."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import discord

from adapters.discord import incoming
from adapters.discord.lanes import Lanes
from adapters.discord.pairing import PLURALKIT, Note, Pairing, is_copy, shown_reply
from adapters.discord.places import Own, mint, person_of
from adapters.discord.pluralkit import Origin, PluralKit
from adapters.discord.settings import DiscordSettings
from bot.delivery import markup
from bot.delivery.platform import Answer
from bot.events import Person, Place, Posted
from bot.hub import Hub

_PROXY_COMMAND = re.compile(r"(?i)\s*(pk[;!]|tul!)")


class Inbox:
    def __init__(
        self, own: Own, hub: Hub, lanes: Lanes, settings: DiscordSettings, proxied: set[str]
    ) -> None:
        """`proxied` holds the spaces in which a proxy bot has been seen."""
        self.pairing = Pairing()
        self._own = own
        self._hub = hub
        self._lanes = lanes
        self._patience = settings.proxy_seconds
        self._pluralkit = PluralKit(settings.pluralkit_url)
        self._proxied = proxied

    def notice(self, message: discord.Message) -> Note | None:
        """Call as a post arrives, since one ahead may be waiting for it. Queue `take` for the result."""
        if not incoming.is_written(message) or (message.author.bot and not is_copy(message)):
            return None
        note = self.pairing.posted(message)
        return None if _PROXY_COMMAND.match(message.content) else note

    async def take(self, place: Place, note: Note) -> None:
        if not is_copy(note.message):
            await self._take_own(place, note, missed=False)
            return
        await self._note_proxy(place)
        if note.original:
            await self._take_copy(place, note, None, missed=False)
        else:
            self._lanes.start(partial(self._trace, place, note))

    async def take_missed(self, place: Place, message: discord.Message) -> None:
        """Their originals are long gone, and only order makes a story of them, so copies wait in line."""
        if (note := self.notice(message)) is None:
            return
        if is_copy(message):
            await self._note_proxy(place)
            await self._take_copy(place, note, await self._look_up(place, note, missed=True), missed=True)
        else:
            await self._take_own(place, note, missed=True)

    async def edited(self, place: Place, message: discord.Message) -> None:
        if incoming.paste(message) and not await self._hub.has_post(place, message.id, ours=False):
            return
        reading = await incoming.read(message, self._own)
        if not reading.lost:
            await self._hub.edited(place, message.id, reading.text)

    async def _take_own(self, place: Place, note: Note, *, missed: bool) -> None:
        posted = self._outline(place, note.message, missed=missed)
        if place.space in self._proxied and not missed:
            if not await self._hub.would_keep(posted):
                return
            await self._wait_for_pair(note)
            if note.deleted:
                return
        if not note.settled.is_set():
            note.taken = True
            await self._hand_over(posted, note.message)

    async def _trace(self, place: Place, copy: Note) -> None:
        """Outside the channel's order, so that nobody else's post waits for it."""
        await self._wait_for_pair(copy)
        origin = await self._look_up(place, copy, missed=False)
        self._lanes.queue(
            copy.message.channel.id, partial(self._take_copy, place, copy, origin, missed=False)
        )

    async def _look_up(self, place: Place, copy: Note, *, missed: bool) -> Origin | None:
        if copy.original or copy.deleted or copy.message.application_id != PLURALKIT:
            return None
        posted = await self._outline_copy(place, copy, None, missed=missed)
        maybe = any(
            incoming.glance(each.message, self._own).addressed for each in self.pairing.candidates(copy)
        )
        if not await self._hub.would_keep(replace(posted, addressed=posted.addressed or maybe)):
            return None
        origin = await self._pluralkit.origin(copy.message.id, fresh=not missed)
        if origin and origin.post and not copy.original:
            self.pairing.name_original(copy, origin.post)
        return origin

    async def _take_copy(self, place: Place, copy: Note, origin: Origin | None, *, missed: bool) -> None:
        posted = await self._outline_copy(place, copy, origin, missed=missed)
        if not copy.deleted:
            await self._hand_over(posted, copy.message)
        elif posted.replaces:
            await self._hub.deleted(place, [posted.replaces])

    async def _outline_copy(self, place: Place, copy: Note, origin: Origin | None, *, missed: bool) -> Posted:
        message, original = copy.message, copy.original
        posted = self._outline(place, message, missed=missed)
        addressed, reply_to, replaces = posted.addressed, None, origin.post if origin else None
        name = message.author.display_name
        author = (
            Person(mint(origin.sender), name) if origin else Person(f"{place.space}:proxy", name, shared=True)
        )
        if original:
            addressed |= incoming.glance(original.message, self._own).addressed
            reply_to = incoming.reply_target(original.message)
            author = replace(person_of(original.message.author), name=name)
            replaces = original.stands_for or (original.message.id if original.taken else None)
        if reply_to is None and (reply_to := shown_reply(message)):
            addressed = addressed or await self._hub.has_post(place, reply_to, ours=True)
        return replace(
            posted,
            author=author,
            addressed=addressed,
            reply_to=reply_to,
            proxied=True,
            replaces=replaces,
            # Its other lines may be on their way as further copies.
            unfinished=original is not None and "\n" in original.rest.strip(),
        )

    def _outline(self, place: Place, message: discord.Message, *, missed: bool) -> Posted:
        """The post without its paste."""
        reading = incoming.glance(message, self._own)
        return Posted(
            place=place,
            post=message.id,
            author=person_of(message.author),
            text=reading.text,
            addressed=reading.addressed or place.private,
            uploads=incoming.uploads(message),
            reply_to=incoming.reply_target(message),
            missed=missed,
        )

    async def _hand_over(self, posted: Posted, message: discord.Message) -> None:
        remark = ""
        if incoming.paste(message):
            if not await self._hub.would_keep(posted):
                return
            reading = await incoming.read(message, self._own)
            posted, remark = replace(posted, text=reading.text), reading.remark
        await self._hub.receive(posted)
        if remark:
            await self._hub.announce(posted.place, Answer(markup.escape(remark)), message.id)

    async def _wait_for_pair(self, note: Note) -> None:
        # From its arrival, so that the waits of a burst of posts do not add up.
        with suppress(TimeoutError):
            async with asyncio.timeout(note.arrived + self._patience - time.monotonic()):
                await note.settled.wait()

    async def _note_proxy(self, place: Place) -> None:
        if place.space not in self._proxied:
            self._proxied.add(place.space)
            await self._hub.note_proxy(place.space)
