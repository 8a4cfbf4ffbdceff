"""Undo what the audit record says was done to the current story."""

from collections.abc import AsyncIterator

from bot.moderation import audit
from bot.session import branches, history, screen
from bot.session.scene import Scene
from storage import audit as entries
from storage import messages, posts
from storage.records import AuditEntry, Message, Run
from storage.tree import END

_UNDONE, _BROUGHT_BACK = "since undone", "brought back a branch"
_UNDOABLE = (audit.EDITED, audit.DELETED, *audit.DISPLACING)
_PAGE = 500


async def rewind(scene: Scene, first: Message) -> None:
    """Take `first` and all that follows off the path."""
    leaving = await scene.tree.last(screen.RECENT, after=first.position - 1)
    audit.record(scene, audit.REWOUND, message=first)
    await history.cut_path(scene, first)
    canon = dict(scene.session.canon or {})
    if canon.get(str(first.topic_id), 0) >= first.position:
        canon[str(first.topic_id)] = first.position - 1
    scene.session = scene.session._replace(canon=canon or None, last_deletion=None)
    scene.after(lambda: scene.room.stop_everything("Stopped by a moderator."))
    await screen.redraw_path(scene, leaving)
    await screen.mark_position(scene, f"{scene.person.name} rewound the story; /mod restore undoes that.")


async def changes(scene: Scene, since: int, person_id: str) -> AsyncIterator[AuditEntry]:
    """Those in this channel that are not undone, the latest first. No number of them hides an earlier one."""
    place, before = scene.place, END
    while before > since and (
        page := await entries.latest(scene.db, place.space, _PAGE, before=before, person_id=person_id)
    ):
        before = page[-1].id
        for entry in page:
            here = entry.id > since and entry.channel_id == place.channel
            undoable = entry.action in _UNDOABLE and entry.detail != _UNDONE
            if here and undoable and person_id in ("", entry.actor_id):
                yield entry


async def text_before(scene: Scene, entry: AuditEntry) -> str:
    if entry.message_id and entry.action == audit.EDITED:
        return await messages.text_replaced_after(scene.db, entry.message_id, entry.id)
    message = await messages.get(scene.db, entry.message_id) if entry.message_id else None
    return message.text if message else entry.before


async def possible(scene: Scene, entry: AuditEntry) -> bool:
    return await _damaged(scene, entry) is not None


async def undo(scene: Scene, entry: AuditEntry) -> bool:
    """False if there is nothing to do, or nothing left to do it with."""
    message = await _damaged(scene, entry)
    if message is None:
        return False
    entries.set_detail(scene.db, entry.id, _UNDONE)
    if entry.action == audit.EDITED:
        before = await text_before(scene, entry)
        audit.record(scene, "undid an edit", message=message)
        await history.rewrite(scene, message, before, audited=False)
    elif entry.action == audit.DELETED:
        message = await history.unbury(scene, message)
        way = await _way_back(scene, message)
        if len(way) == 1 and way[0].deleted_at:
            scene.tree.change(way[0].id, deleted_at=None)
            if (
                await scene.tree.tip()
            ).position <= message.position:  # Nothing rests on the take that stood in.
                await branches.switch(scene, way[0], action=_BROUGHT_BACK)
                return True
        await screen.draw(scene, message, place=not await posts.pieces_of(scene.db, message.id))
    else:
        way = await _way_back(scene, message)
        for run in way:
            scene.tree.change(run.id, deleted_at=None)
        await branches.switch(scene, way[-1], action=_BROUGHT_BACK)
    return True


async def _damaged(scene: Scene, entry: AuditEntry) -> Message | None:
    """The entry's message, if it is in this story and has not been put right."""
    key = entry.message_id if entry.detail != _UNDONE else None
    message = await messages.get(scene.db, key) if key else None
    # No tokens are left once it has been swept or erased.
    if not (message and message.tokens and scene.current and message.topic_id == scene.session.topic_id):
        return None
    if entry.action == audit.DELETED:
        return message if message.deleted_at and (message.text or message.attachments) else None
    if entry.action == audit.EDITED:
        edited = not message.deleted_at and await text_before(scene, entry) not in ("", message.text)
        return message if edited and message.id not in scene.room.generations else None
    return message if entry.action in audit.DISPLACING and await _way_back(scene, message) else None


async def _way_back(scene: Scene, message: Message) -> list[Run]:
    return await scene.tree.way_to((await scene.tree.standing(message)).run)
