"""Sessions that begin from another's path: forks, and threads opened on a post."""

import asyncio
import contextlib
import time
from functools import partial

from bot.context import indexing, summaries, tokens
from bot.context.layout import speaker
from bot.delivery.job import digest
from bot.delivery.platform import FloodWaitError, RejectedError, UnreachableError
from bot.events import Opening, Place, Posted
from bot.moderation import gate
from bot.session import casting, compaction, rights
from bot.session.asides import in_character
from bot.session.core import Core
from bot.session.prompting import latest
from bot.session.room import Room
from bot.session.rules import Mode, Role
from bot.session.scene import Scene
from storage import copying, library, messages, posts, sessions, workspace
from storage import summaries as stored_summaries
from storage.ids import new_id
from storage.records import Message, Post, Session, SessionMode

PLATFORM_FAULTS = (RejectedError, UnreachableError, FloodWaitError)
_ANSWER_FIRST_SECONDS = 0.05
"""Or each write that the answer needs would wait behind a batch of the copy."""


async def copy_session(
    scene: Scene, source: Session, through: Message, home: Place, host: str | None
) -> Session:
    """A new session, not yet stored, that holds the path up to `through` and nothing else."""
    fresh = scene.create_session(home.channel, host)
    original, copy = scene.tree_of(through.topic_id), scene.tree_of(fresh.topic_id)
    # A fork's host may read its secrets, so a member's fork has none, nor reasoning that may quote them.
    trusted = rights.role(scene) >= Role.HOST
    live, _ = await stored_summaries.applying(scene.db, through.topic_id, through.position + 1)
    # What the summary covers may follow later, but only this room's writer can keep the original still.
    covered = await original.last(1, upto=live.last) if live and live.text else []
    is_from_here = source.channel_id == scene.place.channel
    needed_from = covered[0].position if covered and is_from_here else 0
    if await copying.copy_path(original, through.position, copy, needed_from=needed_from, reasoning=trusted):
        scene.after(partial(finish_copy, scene.core, scene.room, home, copy.topic_id))
    # A thread's first post is answered at once, and may ask about a file.
    elif is_from_here or await indexing.index_some(copy):
        compaction.index_later(scene, home, copy.topic_id)
    if source.mode == "work":
        workspace.copy(scene.db, source.id, fresh.id)
    if live and covered:
        summaries.carry_over(copy, live, (await copy.last(1, upto=live.last))[0])
    for pin in await sessions.pins_of(scene.db, source.id):
        sessions.add_pin(scene.db, pin._replace(id=new_id(), session_id=fresh.id))
    for persona in await library.personas_of(scene.db, source.id):
        library.set_persona(scene.db, persona._replace(session_id=fresh.id))
    await casting.inherit(scene, source.channel_id, home.channel, secrets=trusted)
    fresh = fresh._replace(note=source.note * trusted, has_personas=source.has_personas)
    mode = "chat" if source.mode == "auto" else source.mode
    system = source.system if trusted or scene.policy.system_visible else None
    kept = {"title": source.title, "model": source.model, "system": system, "soul": source.soul}
    return fresh._replace(started=True, mode=mode, token_scale=source.token_scale, **kept)  # type: ignore[arg-type]


def finish_copy(core: Core, room: Room, home: Place, topic_id: int) -> None:
    async def finish() -> None:
        await asyncio.sleep(_ANSWER_FIRST_SECONDS)
        await core.outage.outlast(partial(copying.finish, core.database, room.place.channel))
        await compaction.index_all(core, core.room(home), topic_id)

    room.is_copying = True
    room.spawn(finish())


async def ensure_story(scene: Scene) -> None:
    if scene.current is None:
        await open_channel(scene)


async def begin_story(scene: Scene) -> None:
    """For a command that is about to add a message, which fixes the mode as a first post does."""
    await ensure_story(scene)
    mode: SessionMode = "work" if scene.mode is Mode.WORK else "chat"
    scene.session = scene.session._replace(started=True, mode=mode, active_at=time.time(), last_deletion=None)


async def inherit_cast(scene: Scene) -> None:
    """Call before a channel's first session."""
    if scene.place.parent:
        await casting.inherit(scene, scene.place.parent, scene.place.channel, secrets=False)


async def open_channel(scene: Scene, posted: Posted | None = None) -> None:
    """Give a channel its first session. A thread inherits only what leads up to its opening post."""
    opening = None
    if scene.place.parent:
        with contextlib.suppress(*PLATFORM_FAULTS):
            opening = await scene.board.platform.opening(scene.place)
    await inherit_cast(scene)
    if opening is None or (posted and opening.post == posted.post):
        scene.ensure_session()
        return
    found = await posts.find(scene.db, scene.place.space, opening.post)
    message = await messages.get(scene.db, found[2]) if found and found[2] else None
    source = await sessions.of_topic(scene.db, message.topic_id) if message else None
    if (
        message
        and not message.deleted_at
        and source
        and (await scene.tree_of(message.topic_id).standing(message)).run.on_path
    ):
        scene.enter(await copy_session(scene, source, message, scene.place, None), new=True)
        return
    scene.ensure_session()
    author, standings = opening.author.id, scene.space.standings
    unwanted = author in standings["opted_out"] or gate.block_of(scene.space, author)
    # A post on record with no live message was deleted, erased, or passed over.
    if not unwanted and (found is None or found[0].slot_id or (message and not message.deleted_at)):
        await _add_opening(scene, opening, known=found is not None)


async def _add_opening(scene: Scene, opening: Opening, *, known: bool) -> None:
    text, name = in_character(scene, opening.text), speaker(opening.author.name)
    if not text.strip() or await latest(scene.tree):
        return
    size = tokens.of_message(name, text)
    message = await scene.tree.append(Message(new_id(), 0, 0, 0, "user", opening.author.id, name, text, size))
    scene.session = scene.session._replace(started=True, mode=scene.policy.mode)
    if not known:
        post = Post(scene.place.space, opening.post, scene.place.channel, message.id, None, len(text))
        posts.add(scene.db, post._replace(digest=digest(opening.text)))
