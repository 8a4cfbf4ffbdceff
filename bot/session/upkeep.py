"""Work that nobody asks for: recovery after a restart, saving streams as they grow, and the daily sweep."""

import asyncio
import contextlib
import logging
import time

from bot.context import tokens, tool_rounds
from bot.delivery.board import place_of
from bot.events import Person
from bot.moderation import erasure, retention
from bot.session import endings, forks, questions, queueing, replies, rights, screen, voting
from bot.session.calls import rates_for
from bot.session.changes import outdate_summaries
from bot.session.core import Core
from bot.session.room import Asking
from bot.session.scene import Scene, writing
from storage import copying, importing, messages, sessions, steps, workers
from storage.database import UnavailableError
from storage.records import Message
from storage.sweeping import sweep

log = logging.getLogger(__name__)

INTERRUPTED = "Interrupted by a restart."
_CHECKPOINT_SECONDS = 0.5
_SCRUB_SECONDS = 60
_LAST_SCRUB_SECONDS = 3
"""For waiting. A rewrite that has begun goes on to its end."""
_DAY = 86_400
_RESTORABLE_DAYS = 7


async def recover(core: Core, platform: str) -> None:
    async with core.database.transaction() as db:
        unfinished = [each for each in await messages.streaming(db, platform) if core.owns(each[0])]
        waiting = filter(core.owns, await sessions.awaiting_reply(db, platform))
        forking = [each for each in await copying.partial_topics(db, platform) if core.owns(each[0])]
    for channel, topic_id in forking:
        forks.finish_copy(core, core.room(home := place_of(channel)), home, topic_id)
    board = core.boards[platform]
    board.recovering = True
    await board.resume()
    for channel, message_id in unfinished:
        async with writing(core, place_of(channel)) as scene:
            if message := await messages.get(scene.db, message_id):
                await _take_up(scene, await endings.gather_rounds(scene, message))
    board.recovering = False
    await voting.resume(core, platform)
    for channel in waiting:
        async with writing(core, place_of(channel)) as scene:
            # Not at once, so that one reply also covers what was posted while we were away.
            if due := scene.session.reply_due:
                scene.session = scene.session._replace(reply_due=max(due, time.time() + 1))
            replies.await_due_reply(scene)


async def _take_up(scene: Scene, message: Message) -> None:
    """A reply that waited for a decision goes on waiting. Any other is closed."""
    if question := await steps.question_of(scene.db, message.id):
        scene.person = Person(question.asker_id, question.asker_name)
        # An outside agent's request ended with its process.
        ours = question.kind != "agent" and scene.backend.settings.provider != "acp"
        if (
            ours
            and message.topic_id == scene.session.topic_id
            and scene.served
            and not rights.shut_out(scene)
        ):
            window = await replies.window_for(scene, message.position - 1)
            scene.room.begin_asking(replies.start(scene, message, window, "continue"), Asking(question))
            await screen.draw(scene, message)
            return
        questions.drop(scene, question)
    size = tokens.of_message("", message.text) + tool_rounds.size_of(message.tool_rounds or ())
    message = messages.change(scene.db, message, status="stopped", note=INTERRUPTED, tokens=size)
    outdate_summaries(scene, message)
    await screen.draw(scene, message, place=True)
    await queueing.pause(scene, (await sessions.of_topic(scene.db, message.topic_id)).id, "stopped")


async def save_streams(core: Core) -> None:
    """All streams in one write, so that a crash costs at most their last half second."""
    while True:
        await asyncio.sleep(_CHECKPOINT_SECONDS)
        if not await core.outage.is_over():
            continue
        grown = [
            (generation, len(generation.reply.text))
            for room in list(core.rooms.values())
            for generation in room.generations.values()
            if len(generation.reply.text) > generation.saved_length
        ]
        try:
            async with core.database.transaction() as db:
                messages.checkpoint(
                    db, [(generation.message.id, generation.text()) for generation, _ in grown]
                )
        except UnavailableError as error:
            core.outage.note(error)
            continue
        except Exception:
            log.exception("Replies in progress could not be saved")
            continue
        for generation, length in grown:
            generation.saved_length = length
            if generation.has_strayed():
                generation.stop()


async def sweep_daily(core: Core) -> None:
    # Not at the very start, when recovery and read-back are busy.
    await asyncio.sleep(300)
    while True:
        try:
            await retention.enforce(core)
            if core.share.sweeps:
                await importing.sweep(core.database)
                async with core.database.transaction() as db:
                    workers.drop_expired(db)
                    await db.commit()
                    await sweep(db, time.time() - _RESTORABLE_DAYS * _DAY)
        except Exception:
            log.exception("Deleted text could not be swept")
        await asyncio.sleep(_DAY)


async def scrub_when_quiet(core: Core) -> None:
    """Go on with what an erasure had to leave on the disk. The daily sweep is the last resort."""
    try:
        while await core.unscrubbed.wait():
            await asyncio.sleep(_SCRUB_SECONDS)
            try:
                await erasure.scrub(core)
            except UnavailableError as error:
                log.warning("Traces of erased text are still on the disk (%s); trying again.", error.orig)
    except asyncio.CancelledError:
        # The next start may be far off, or too brief for a sweep.
        if core.unscrubbed.is_set() and not core.database.is_postgres:
            with contextlib.suppress(TimeoutError, UnavailableError):
                async with asyncio.timeout(_LAST_SCRUB_SECONDS):
                    await erasure.scrub(core, insist=True)
        raise


async def load_prices(core: Core) -> None:
    """So that the first reply need not."""
    for backend in core.backends.values():
        await asyncio.to_thread(rates_for, core, backend, 0)
