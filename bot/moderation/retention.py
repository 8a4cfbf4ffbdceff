"""How long data is kept: stories that nobody touches, and spaces that the bot was removed from."""

import asyncio
import time
from collections import Counter
from itertools import groupby
from math import inf

from bot.delivery.board import place_of
from bot.moderation.erasure import scrub
from bot.moderation.erasure_story import unindex
from bot.session.core import Core
from bot.session.policy import Space
from storage import copying, spaces
from storage import erasure_whole as whole
from storage.records import Channel

_DAY = 86_400
_ERASED = "Stopped, because the story was erased."


async def note_departure(core: Core, space: str) -> None:
    async with core.database.transaction() as db:
        await whole.note_departure(db, space, time.time())
    if not core.config.privacy.erase_after_leaving_days:
        await _erase_space(core, space)
        await scrub(core)


async def note_return(core: Core, space: str) -> None:
    async with core.database.transaction() as db:
        whole.cancel_departure(db, space)


async def enforce(core: Core) -> None:
    """Run once a day. It also finishes the deletions that a crash cut off."""
    now = time.time()
    async with core.database.transaction() as db:
        departed = await whole.departed(db, now - core.config.privacy.erase_after_leaving_days * _DAY)
    for space, is_back in departed:
        if core.share.owns(space):
            await (note_return if is_back else _erase_space)(core, space)
    async with core.database.transaction() as db:
        for key, channels in groupby(
            filter(core.owns, await whole.all_channels(db)), lambda channel: channel.space_id
        ):
            rules = Space(*await spaces.load(db, key), core.config.defaults)
            for channel in channels:
                if days := rules.policy(place_of(channel)).retention_days:
                    if await whole.untouched(db, channel.id, now - days * _DAY):
                        await _abandon(core, channel, now - days * _DAY)
                    await whole.drop_audit(db, channel, now - days * _DAY)
    await _drop_abandoned(core)
    if core.share.sweeps:
        await scrub(core, insist=True)


async def erase_private_chat(core: Core, space: str) -> None:
    """All that is there is one person's. The chat stays allowed, and its posts on record."""
    await _erase_stories(core, space)
    async with core.database.transaction() as db:
        await whole.drop_belongings(db, space)
    _read_afresh(core, space)


async def _erase_space(core: Core, space: str) -> None:
    await _erase_stories(core, space)
    async with core.database.transaction() as db:
        await whole.drop_space(db, space)
    _read_afresh(core, space)


async def _erase_stories(core: Core, space: str) -> None:
    async with core.database.transaction() as db:
        channels = await whole.all_channels(db, space)
    for channel in channels:
        await _abandon(core, channel, inf)
    await _drop_abandoned(core)


async def _abandon(core: Core, channel: Channel, untouched_since: float) -> None:
    """Let go of a channel's stories, once nothing is running there that could write to one."""
    room = core.room(place_of(channel))
    while True:
        async with room.writer, core.database.transaction() as db:
            await copying.finish(core.database, channel.id)
            if not (room.tasks and (room.generations or room.summarising)):
                stale = await whole.untouched(db, channel.id, untouched_since)
                for session_id in stale:
                    whole.abandon(db, session_id)
                if room.session and room.session.id in stale:
                    room.interrupt(_ERASED)
                await db.commit()
                core.forget(channel.id)
                return
            if untouched_since < inf:
                return  # It can wait for tomorrow.
            room.interrupt(_ERASED)
        if room.tasks:
            await asyncio.wait(room.tasks, timeout=0.1)


async def _drop_abandoned(core: Core) -> None:
    async with core.database.transaction() as db:
        for session_id in await whole.abandoned(db):
            async for page in whole.message_pages(db, session_id):
                await unindex(db, page, Counter())  # Its counts go whole.
                await db.commit()
                await whole.drop_messages(db, page)
            await whole.drop_session(db, session_id)


def _read_afresh(core: Core, space: str) -> None:
    core.spaces.pop(space, None)
    for room in list(core.rooms.values()):
        if room.place.space == space:
            core.forget(room.place.channel)
