"""Takes what happens to a platform's posts to the right room's writer: new ones, edits, deletions, reactions.

All but `announce` raise `UnavailableError` while the database is away.
"""

import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from bot.commands import dispatch
from bot.delivery.board import place_of
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.events import Place, Posted, PostId, Request
from bot.session import intake, outage, platform_changes, reposts, screen
from bot.session.core import Core
from bot.session.scene import Scene, writing
from storage import messages, posts, queue
from storage.database import UnavailableError
from storage.records import Message, Post, Queued

log = logging.getLogger(__name__)

_NOT_STORED = Answer(
    "Something went wrong, and that post was not stored. Please send it again.", refused=True
)


async def receive(core: Core, posted: Posted) -> Answer | None:
    if posted.author.bot:
        return None
    try:
        async with writing(core, posted.place, posted.author) as scene:
            if not await reposts.take_over(scene, posted):
                await intake.receive(scene, posted)
    except Refusal as refusal:
        if scene.abilities.keeps_drafts:
            return dispatch.refusal_answer(refusal)
        await announce(core, posted.place, dispatch.refusal_answer(refusal), posted.post)
    except UnavailableError:
        raise
    except Exception:
        # Trying again would fail again, and hold up every post behind this one.
        log.exception("A post could not be stored")
        await announce(core, posted.place, _NOT_STORED, posted.post)
    return None


async def would_keep(core: Core, posted: Posted) -> bool:
    if posted.author.bot:
        return False
    async with writing(core, posted.place, posted.author) as scene:
        return await intake.would_keep(scene, posted)


async def edited(core: Core, place: Place, post: PostId, text: str) -> None:
    async with _at_post(core, place, post) as found:
        match found:
            case (scene, piece, Message() as message):
                await platform_changes.edited(scene, piece, message, text)
            case (scene, piece, Queued() as item):
                await platform_changes.queued_changed(scene, piece, item, text)


async def deleted(core: Core, place: Place, gone: Sequence[PostId]) -> None:
    board = core.boards[place.platform]
    for post in [post for post in gone if not board.is_removing(place, post)]:
        async with _at_post(core, place, post) as found:
            match found:
                case (scene, piece, Message() as message):
                    await platform_changes.deleted(scene, piece, message)
                case (scene, piece, Queued() as item):
                    await platform_changes.queued_changed(scene, piece, item, None)


async def react(core: Core, request: Request, emoji: str) -> bool:
    line = core.boards[request.place.platform].platform.abilities.reactions.get(emoji)
    if line is None or request.target is None or request.person.bot:
        return False
    async with _at_post(core, request.place, request.target) as found:
        if found is None or isinstance(message := found[2], Queued):
            return False
        scene = found[0]
        last = await screen.last_shown(scene, "assistant")
        if message.role != "assistant" or last is None or last.turn_start != message.turn_start:
            return False
    name, _, text = line.partition(" ")
    answer = await dispatch.run_typed(core, replace(request, place=scene.place), name, text)
    if answer and answer.buttons and not answer.refused:
        await announce(core, scene.place, answer, request.target)
    return not (answer and answer.refused)


async def announce(core: Core, place: Place, answer: Answer, quote: PostId | None) -> None:
    try:
        async with writing(core, place, notices_only=True) as scene:
            quiet = answer.quiet_seconds or 3 * answer.refused
            if not quiet or scene.room.first_in(quiet, answer.text):
                scene.notify(answer.text, *answer.buttons, quote=quote)
    except UnavailableError as error:
        core.outage.note(error)
        if core.room(place).first_in(60, "refused in an outage"):
            await core.boards[place.platform].post_unrecorded(place, outage.REFUSED)


@contextlib.asynccontextmanager
async def _at_post(
    core: Core, place: Place, post: PostId
) -> AsyncIterator[tuple[Scene, Post, Message | Queued] | None]:
    """Write in the room that holds a post, which may be a thread or topic under `place`."""
    # Under this room's writer, so that an edit never overtakes its post.
    async with writing(core, place) as scene:
        found = await posts.find(scene.db, place.space, post)
        if found is None:
            yield None
            return
        piece, channel, key = found
        if channel.id == place.channel:
            held = (await messages.get(scene.db, key) or await queue.get(scene.db, key)) if key else None
            is_gone = isinstance(held, Message) and held.deleted_at
            yield (scene, piece, held) if held and not is_gone else None
            return
    async with _at_post(core, place_of(channel), post) as elsewhere:
        yield elsewhere
