"""Start replies, run them outside the writer, and store how they end."""

import asyncio
import logging
import time
import weakref
from dataclasses import replace
from functools import partial

from bot.cast.troupe import Character
from bot.cast.voice import Voice
from bot.context import tokens
from bot.context.layout import Window
from bot.events import Person, PostId
from bot.models.interface import ContextOverflowError
from bot.session import casting, compaction, endings, fallback, questions, queueing, rights, screen
from bot.session.calls import Call
from bot.session.core import Core
from bot.session.prompting import enriched, note_request, read_window, steering
from bot.session.room import Generation, Room
from bot.session.rules import Mode
from bot.session.scene import Scene, writing
from storage import posts
from storage.database import UnavailableError
from storage.ids import new_id
from storage.records import Message, Status

log = logging.getLogger(__name__)

_OVERFLOW_TRIES = 8
_SAVE_TRIES = 6
_RECENT = 60
_DELIVERY_TRIES = 10
_FIRST_RETRY_SECONDS = 0.01


def blank_reply(person: Person, speaker: Character | None = None) -> Message:
    blank = Message(new_id(), 0, 0, 0, "assistant", person.id, "", "", tokens.FRAME, "streaming")
    return blank._replace(author_name=speaker.name, character_id=speaker.id) if speaker else blank


def another_take(person: Person, window: Window, like: Message) -> Message:
    """By the same character, if it is still in the cast."""
    same = window.troupe.characters.get(like.character_id or 0)
    return blank_reply(person, same or casting.first_to_answer(window.troupe, window.messages))


async def window_for(scene: Scene, upto: int) -> Window:
    return await enriched(scene, await read_window(scene, upto), upto)


def start(
    scene: Scene,
    message: Message,
    window: Window,
    action: str,
    instruction: str = "",
    *,
    behind: Generation | None = None,
) -> Generation:
    """Call the model now, while the action is still being stored. Nothing shows until it has been.

    A call `behind` another waits until that one answers, and repeats its prompt to read its cache.
    """
    room = scene.room
    lead = message.text + ("" if message.text[-1:].isspace() else " ") if message.text else ""
    generation = room.generations[message.id] = Generation(message, lead, scene.person.id)
    generation.reply.on_text = partial(_grew, room, weakref.proxy(generation))
    if message.character_id:
        others = {m.author_name for m in window.messages} | {
            c.name for c in window.troupe.characters.values()
        }
        generation.voice = Voice(message.author_name, others if scene.policy.guard_players else ())
    instruction = "\n\n".join(filter(None, [steering(scene, window, message), instruction]))
    if scene.session.mode == "auto":
        scene.session = scene.session._replace(mode="chat")
    scene.session = scene.session._replace(last_deletion=None, soul=scene.session.soul or window.soul)
    if behind is None:  # Or the gaps of no length would crowd out the real pauses.
        note_request(scene)
    room.recalled_tokens = tokens.count(window.recalled)
    call = replace(Call.within(scene, action, generation.reply), message_id=message.id)
    by_agent = call.backend.settings.provider == "acp"
    if by_agent:
        generation.reply.approve = partial(questions.for_agent, scene, generation)
    if scene.mode is Mode.WORK and not by_agent:
        from bot.agent import run  # Loaded only once there is work.

        work = run.work(scene, generation, call, window, instruction)
    else:
        upto = message.position if message.is_begun else message.turn_start
        work = _write(scene, generation, call, window, upto, instruction, behind)
    generation.call = room.track(asyncio.create_task(work))
    generation.keeper = room.spawn(_see_through(scene, generation, generation.call, call))
    return generation


def _grew(room: Room, generation: Generation) -> None:
    generation.begun.set()
    generation.on_screen()
    room.changed()


async def reply_at_end(
    scene: Scene, window: Window, quote: PostId | None, instruction: str, speaker: Character | None
) -> None:
    """Answer the posts that the path ends with, or carry on from the reply that it ends with."""
    forked = (await scene.tree.tip()).forked
    follows_reply = any(last.role == "assistant" for last in window.messages[-1:])
    message = await scene.tree.append(blank_reply(scene.person, speaker), new_turn=follows_reply)
    scene.session = scene.session._replace(reply_due=None)
    generation = start(scene, message, window, "reply", instruction)
    quote = quote if scene.policy.reply == "mention" and not (scene.place.private or follows_reply) else None
    if forked:
        await screen.draw(scene, message, place=True, quote=quote)
    else:
        screen.draw_new_stream(scene, generation, quote)


async def reply_to_latest(scene: Scene, instruction: str = "", speaker: Character | None = None) -> None:
    window = await window_for(scene, (await scene.tree.tip()).position + 1)
    quote = await posts.first_showing(scene.db, window.messages[-1].id) if window.messages else None
    speaker = speaker or casting.first_to_answer(window.troupe, window.messages)
    await reply_at_end(scene, window, quote, instruction, speaker)


def await_due_reply(scene: Scene) -> None:
    """Once this action has committed, see that the reply which is due gets written, or the next queued."""
    core, room = scene.core, scene.room

    def arm() -> None:
        if room.reply_timer:
            room.reply_timer.cancel()
        session = room.session
        due = session and (session.reply_due or (session.queue == "waiting" and time.time()))
        room.reply_timer = None
        if due and not core.closing:
            room.reply_timer = room.spawn(core.outage.outlast(partial(_reply_when_due, core, room, due)))

    scene.after(arm)


async def _reply_when_due(core: Core, room: Room, due: float) -> None:
    await asyncio.sleep(due - time.time())
    async with writing(core, room.place) as scene:
        room.reply_timer = None
        # Whatever holds a lock looks again when it lets go.
        if scene.current is None or scene.locks() or core.closing:
            return
        if scene.session.reply_due:
            scene.session = scene.session._replace(reply_due=None)
            waiting = rights.trailing_prompts(await scene.tree.last(_RECENT))
            if rights.find_payer(scene, waiting) and scene.served:
                await reply_to_latest(scene)
                return
    if scene.session.queue == "waiting":
        await _answer_next_queued(core, room)


async def _answer_next_queued(core: Core, room: Room) -> None:
    for attempt in range(_DELIVERY_TRIES):
        await asyncio.sleep(attempt and _FIRST_RETRY_SECONDS * 2 ** (attempt - 1))
        try:
            async with writing(core, room.place) as scene:
                free = not (scene.locks() or core.closing or scene.session.reply_due)
                if free and scene.session.queue == "waiting" and await queueing.take_next(scene):
                    await reply_to_latest(scene)
            return
        except Exception as error:
            log.warning("A queued message could not join the story in %s: %s", room.place.channel, error)
    async with writing(core, room.place) as scene:
        await queueing.pause(scene, scene.session.id, "error")


async def _write(
    scene: Scene,
    generation: Generation,
    call: Call,
    window: Window,
    upto: int,
    instruction: str,
    behind: Generation | None,
) -> None:
    """Climb down to a prompt that the provider takes, within this one turn."""
    core, room, person = scene.core, scene.room, scene.person
    # One of several takes is never on the path, so what it follows tells whether the story has left it.
    anchor = window.messages[-1] if call.action == "takes" and window.messages else generation.message
    if behind:
        await behind.begun.wait()
        window = behind.window or window
    for tries_left in reversed(range(_OVERFLOW_TRIES)):
        if window.full and not (behind and window is behind.window):
            window = await compaction.make_room(core, room, person, anchor, upto) or window
        generation.window = window
        try:
            await call.send(window, instruction)
            return
        except ContextOverflowError as overflow:
            if not tries_left or generation.reply.text:
                raise
            async with writing(core, room.place) as learning:
                window = replace(window, budget=call.learn_from(learning, overflow))


async def _see_through(began: Scene, generation: Generation, task: asyncio.Task[None], call: Call) -> None:
    core, room = began.core, began.room
    if not await began.committed:
        del room.generations[generation.message.id]
        task.cancel()
        await asyncio.wait([task])
        await core.outage.outlast(partial(endings.close_if_stored, began, generation, call))
        return
    await asyncio.wait([task])
    generation.begun.set()
    status, note = endings.outcome(task, generation)

    in_doubt = False

    async def store() -> None:
        nonlocal in_doubt
        try:
            if in_doubt:
                await call.forget_stored()
            await _finish(core, room, generation, call, status, fallback.noted(call, note))
        except UnavailableError:
            in_doubt = True  # A commit may go through, and only its answer be lost.
            room.generations[generation.message.id] = generation  # Its lock holds until it is stored.
            raise

    for attempt in range(_SAVE_TRIES):
        try:
            await core.outage.outlast(store, partial(core.tell_of_outage, room.place))
            return
        except Exception:
            log.exception("A finished reply could not be stored")
            generation.stopped = True  # If it was the steering that failed, that stays in the queue.
            await asyncio.sleep(2**attempt / 4)


async def _finish(
    core: Core, room: Room, generation: Generation, call: Call, status: Status, note: str
) -> None:
    asker = call.payer.person
    async with writing(core, room.place, asker) as scene:
        room.generations.pop(generation.message.id, None)
        current = scene.session.id == call.session.id
        goes_on = generation.steered and status == "done"
        if goes_on and (generation.stopped or core.closing or not current):
            goes_on, status, note = False, "stopped", generation.stop_note
        message = await endings.store(scene, generation, call, status, note)
        if goes_on:
            for item in await queueing.steering(scene, message):
                await queueing.join(scene, item)
            await reply_to_latest(scene)
        elif status != "done" and call.session.mode == "work":
            await queueing.pause(scene, call.session.id, "failed" if status == "failed" else "stopped")
        elif current and scene.session.queue:
            await queueing.forget_steering(scene, await queueing.items(scene))
        await_due_reply(scene)
    if (
        current
        and status == "done"
        and call.action == "reply"
        and call.sent
        and len(call.sent.troupe.characters) > 1
    ):
        room.spawn(_pass_the_turn(core, room, asker, message))
    if current and not core.closing and call.sent and compaction.needs_tending(room, call.sent, message):
        room.spawn(_tend_summaries(core, room, asker))


async def _pass_the_turn(core: Core, room: Room, asker: Person, reply: Message) -> None:
    """Let another character answer, unless people have moved the story on meanwhile."""
    async with writing(core, room.place, asker) as scene:
        recent = await scene.tree.last(_RECENT)
        if core.closing or scene.locks() or [last.id for last in recent[-1:]] != [reply.id]:
            return
        troupe = await casting.troupe_of(scene)
        if speaker := casting.next_to_answer(troupe, recent, scene.policy.character_turns):
            await reply_to_latest(scene, "", speaker)


async def _tend_summaries(core: Core, room: Room, person: Person) -> None:
    async with writing(core, room.place, person) as scene:
        await compaction.tend(scene)
