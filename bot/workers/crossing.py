"""A group's change of id, which may take it from one worker's partition to another's."""

import asyncio
import contextlib

from bot.session.core import Core
from bot.session.room import Room
from bot.workers.share import errand
from storage import spaces


@errand
async def move_space(core: Core, old: str, new: str) -> None:
    """Run it where `new` is owned."""
    await core.share.at(core, old, vacate, old)
    rooms = _rooms(core, old, new)
    async with contextlib.AsyncExitStack() as stack:
        for room in sorted(rooms, key=lambda room: room.place.channel):
            await stack.enter_async_context(room.writer)
        async with core.database.transaction() as db:
            await spaces.move(db, old, new)
        _forget(core, rooms)
    if not core.share.owns(old):
        await core.share.at(core, old, vacate, old)
    await core.boards[old.partition(":")[0]].resume()


@errand
async def vacate(core: Core, space: str) -> None:
    rooms = _rooms(core, space)
    for room in rooms:
        room.interrupt("Interrupted by a change to this chat.")
        await asyncio.gather(*room.tasks, return_exceptions=True)
    _forget(core, rooms)


def _rooms(core: Core, *keys: str) -> list[Room]:
    return [room for room in list(core.rooms.values()) if room.place.space in keys]


def _forget(core: Core, rooms: list[Room]) -> None:
    for room in rooms:
        core.forget(room.place.channel)
        core.spaces.pop(room.place.space, None)
