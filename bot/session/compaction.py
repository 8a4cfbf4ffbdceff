"""When summaries are prepared and swapped in, so that a story always fits and seldom waits."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from typing import Any

from bot.commands.buttons import button
from bot.context import indexing, summaries
from bot.context.budget import Budget
from bot.context.layout import Window
from bot.errors import Refusal
from bot.events import Person, Place
from bot.models.interface import ModelError
from bot.session import summariser
from bot.session.core import Core
from bot.session.prompting import enriched, read_window
from bot.session.room import Room, Summarising
from bot.session.scene import Scene, writing
from storage import copying, messages
from storage import summaries as stored
from storage.records import Message, Summary

log = logging.getLogger(__name__)

_KEPT_MESSAGES = (8, 6, 4, 2, 1)
_READ_SUMMARY = button("Read the summary", "summary")


def needs_tending(room: Room, sent: Window, reply: Message) -> bool:
    """Judged from the prompt just sent, so that most turns read nothing for it."""
    filling = not sent.prepared and sent.tokens + sent.cost(reply) > sent.budget.prepare_at
    return filling or _needs_repair(room, sent)


async def tend(scene: Scene) -> None:
    """Work in the background after a turn, while the provider's cache is warm."""
    if scene.room.summarising:
        return
    window = await read_window(scene)
    filling = not window.prepared and window.tokens > window.budget.prepare_at
    if window.summary and _needs_repair(scene.room, window):
        scene.room.needs_repair = False
        _improve_later(scene, window.summary)
    elif filling and (through := _before_rounds(window.messages, 1)):
        _improve_later(scene, await summaries.plan(scene.tree, window.budget, window.summary, through))


def _needs_repair(room: Room, window: Window) -> bool:
    return room.needs_repair and window.summary is not None and window.summary.state == "mechanical"


async def make_room(
    core: Core, room: Room, person: Person, reply: Message, upto: int, most: int | None = None
) -> Window | None:
    """Swap in a summary so that the path fits the budget, or `most`. None if the reply has left the path."""
    for may_wait in (True, False):
        async with writing(core, room.place, person) as scene:
            current = await messages.get(scene.db, reply.id)
            run = current and await scene.tree.run(current.run_id)
            if not run or not run.on_path:
                return None
            window = await read_window(scene, upto)
            tighter = replace(window, budget=Budget(most)) if most else window
            root = await _enough(scene, tighter) if tighter.full else None
            work = room.summarising
            deadline = (work.began if work else time.monotonic()) + scene.policy.summary_seconds
            if not (root and root.state == "mechanical" and may_wait and time.monotonic() < deadline):
                if root:
                    stored.change(scene.db, root, live=True)
                    _say_compacted(scene, root)
                    window = await read_window(scene, upto)
                return await enriched(scene, window, upto)
        if room.summarising and room.summarising.task:
            await asyncio.wait([room.summarising.task], timeout=deadline - time.monotonic())
    return None


async def _enough(scene: Scene, window: Window) -> Summary | None:
    """A prepared summary that leaves room to go on, planned now if there is none."""
    budget = window.budget
    room = budget.total - window.tool_tokens
    if window.prepared:
        left = sum(window.cost(m) for m in window.messages if m.position > window.prepared.last)
        if left <= room // 2:
            return await summaries.mend(scene.tree, budget, window.prepared)
    fitting = (n for n in _KEPT_MESSAGES if sum(map(window.cost, window.messages[-n:])) <= room // 3)
    older = window.messages[: -next(fitting, 1)]
    if not older:
        return None
    root = await summaries.plan(scene.tree, budget, window.summary, older[-1])
    _improve_later(scene, root, replacing=True)
    return await summaries.mend(scene.tree, budget, root)


async def compact(scene: Scene, focus: str, then: Callable[[Scene], None]) -> None:
    """What /compact does. A failed summary changes nothing."""
    window = await read_window(scene)
    through = next(filter(None, (_before_rounds(window.messages, kept) for kept in (2, 1, 0))), None)
    if through is None:
        raise Refusal("There is nothing new to compact.")
    root = await summaries.plan(scene.tree, window.budget, window.summary, through)
    core, room, person = scene.core, scene.room, scene.person

    async def conclude(failure: str) -> None:
        async with writing(core, room.place, person) as end:
            end.after(lambda: _release(room, work))
            then(end)
            written = await stored.get(end.db, [root.id])
            if failure or not written:
                stored.drop_prepared(end.db, root.topic_id)
                end.notify(f"The story was not compacted, and nothing changed. {failure}".strip())
            else:
                _say_compacted(end, stored.change(end.db, written[0], live=True))

    async def run() -> None:
        failure = "It was stopped."
        try:
            await index_all(core, room, root.topic_id)
            await summariser.improve(core, room, person, root, focus)
            failure = ""
        except ModelError as error:
            failure = str(error)
        finally:
            await asyncio.shield(room.spawn(conclude(failure)))

    work = _begin(scene, root, run, asked=True)


def index_later(scene: Scene, place: Place, topic_id: int) -> None:
    room = scene.core.room(place)
    scene.after(lambda: room.spawn(index_all(scene.core, room, topic_id)))


def _improve_later(scene: Scene, root: Summary, *, replacing: bool = False) -> None:
    core, room, person = scene.core, scene.room, scene.person

    async def run() -> None:
        # A long import takes many seconds to index, and a reply may be waiting for this summary.
        await asyncio.wait([room.spawn(index_all(core, room, root.topic_id))], timeout=1)
        try:
            await summariser.improve(core, room, person, root)
        except ModelError as error:
            log.warning("A mechanical summary stands in for %s: %s", room.place.channel, error)

    if not room.summarising or (replacing and not room.summarising.asked):
        _begin(scene, root, run, asked=False)


def _begin(
    scene: Scene, root: Summary, run: Callable[[], Coroutine[Any, Any, None]], *, asked: bool
) -> Summarising:
    room, work = scene.room, Summarising(root, asked)

    def start() -> None:
        if room.summarising:
            room.summarising.stop()
        room.summarising, work.task = work, room.spawn(run())
        work.task.add_done_callback(lambda _: _release(room, work))

    scene.after(start)
    return work


def _release(room: Room, work: Summarising) -> None:
    if room.summarising is work:
        room.summarising = None


async def index_all(core: Core, room: Room, topic_id: int) -> None:
    """In short transactions, so that the story and other channels go on."""

    async def index_batch() -> bool:
        async with writing(core, room.place) as scene:
            # A story is erased whole outside the writer, and passages added meanwhile would outlive it.
            if not await copying.has_home(scene.db, topic_id):
                return False
            return await indexing.index_some(scene.tree_of(topic_id))

    more = True
    while more and not core.closing:
        more = await core.outage.outlast(index_batch)


def _before_rounds(recent: Sequence[Message], rounds: int) -> Message | None:
    """The last message before the latest `rounds` rounds, each of which opens with people's posts."""
    openings = [
        i for i, m in enumerate(recent) if m.role == "user" and (not i or recent[i - 1].role != "user")
    ]
    if rounds > len(openings):
        return None
    older = recent[: openings[-rounds]] if rounds else recent
    return older[-1] if older else None


def _say_compacted(scene: Scene, root: Summary) -> None:
    how = "a summary" if root.state != "mechanical" else "a rough summary, as the model has not written one"
    note = f"Compacted: the model now reads the earlier story as {how}. Every word is still stored."
    scene.notify("", _READ_SUMMARY, note=note)
