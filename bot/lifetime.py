"""A core from its start to its end."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping

from bot.config import CoreConfig
from bot.context.budget import Backend
from bot.moderation.access import Owners
from bot.moderation.ledger import Ledger, first_day, today
from bot.session import upkeep
from bot.session.core import Core
from bot.session.room import Room
from bot.tasks import logged
from bot.workers.share import Share
from storage import spaces, usage
from storage.database import Database

_SHUTDOWN_SECONDS = 3


@contextlib.asynccontextmanager
async def lone_core(
    config: CoreConfig, database: Database, backends: Mapping[str, Backend], share: Share
) -> AsyncIterator[Core]:
    """A process's only core, running. A worker makes its own, which share owners and a workshop."""
    async with database.transaction() as db:
        owners = Owners(config.access, await spaces.claimed_owners(db))
        ledger = Ledger(await usage.spent_since(db, first_day("month", today())))
    core = Core(config, database, backends, owners, ledger, share=share)
    if config.work.shell:
        await core.workshop.__aenter__()  # Refuses to start without a sandbox.
    try:
        async with running(core):
            yield core
    finally:
        await core.close_workshop()


@contextlib.asynccontextmanager
async def running(core: Core) -> AsyncIterator[None]:
    """Do its chores. Leaving cancels them and all that its rooms are doing."""
    chores = {
        logged(upkeep.save_streams(core)),
        logged(upkeep.sweep_daily(core)),
        logged(upkeep.scrub_when_quiet(core)),
        logged(upkeep.load_prices(core)),
    }
    try:
        yield
    finally:
        core.closing = True
        # First, or what a cancelled task says last could be posted with no time to record it.
        for board in core.boards.values():
            await board.close()
        while tasks := chores.union(*(room.tasks for room in list(core.rooms.values()))):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            chores = set()


async def let_finish(core: Core, seconds: float) -> None:
    core.closing = True
    rooms = list(core.rooms.values())
    if calls := [each.call for room in rooms for each in room.generations.values() if each.call]:
        await asyncio.wait(calls, timeout=seconds)


async def wind_down(core: Core) -> None:
    core.closing = True
    rooms = [room for room in core.rooms.values() if room.place.platform in core.boards]
    for room in rooms:
        # A question of ours is stored, and the next start goes on waiting for its answer.
        lasting = [each for each in room.waiting() if each.asking and each.asking.question.kind != "agent"]
        room.interrupt(upkeep.INTERRUPTED, but=lasting)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_SHUTDOWN_SECONDS):
            for room in rooms:
                await until_quiet(core, room)


async def until_quiet(core: Core, room: Room) -> None:
    board = core.boards[room.place.platform]
    while True:
        waiting = room.waiting()
        tasks = room.tasks - {task for each in waiting for task in (each.call, each.keeper)}
        if tasks:
            await asyncio.wait([*tasks, room.next_question()], return_when=asyncio.FIRST_COMPLETED)
        elif pending := board.pending(room.place.channel, {each.message.id for each in waiting}):
            await pending[0].wait()
        else:
            return
