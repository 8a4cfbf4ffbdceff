"""Take a file into a channel: a character, a lorebook, or a whole story as a new session."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from bot.cast.records import Book
from bot.context.layout import speaker
from bot.delivery.markup import escape
from bot.events import Person, Place
from bot.formats.imported import Backup, CardFile, Chat, Draft, Imported
from bot.moderation import audit
from bot.session import library, replies, rights, screen
from bot.session.core import Core
from bot.session.rules import Action
from bot.session.scene import Scene, writing
from bot.transfer import planting, restoring, shelving
from bot.transfer.threads import aside
from storage import importing, sessions
from storage.backup import Rows
from storage.records import Session

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many messages are done, and of how many."""


@dataclass(frozen=True, slots=True)
class Report:
    text: str
    """Markdown."""
    number: int | None = None
    """The new session's, in /sessions."""


async def take(
    core: Core,
    place: Place,
    person: Person,
    imported: Imported,
    progress: Progress | None = None,
    *,
    announce: bool = True,
) -> Report:
    """Call outside the writer. Raises `Refusal` or `UnreadableError`, and then nothing has changed."""
    content, ignored, number = imported.content, imported.ignored, None
    async with writing(core, place, person) as scene:
        await rights.require(scene, Action.IMPORT)
        if isinstance(content, CardFile | Book):
            shelving.require_unreserved(content.name if isinstance(content, Book) else content.card.name)
            audit.record(scene, f"imported a {'lorebook' if isinstance(content, Book) else 'card'}")
        if isinstance(content, CardFile):
            return _report(await library.add_card(scene, content), ignored)
        if isinstance(content, Book):
            return _report(await library.add_book(scene, content), ignored)
        cast = {speaker(i.name): i.id for i in await library.channel_items(scene) if i.kind == "character"}

    rows, unknown = await aside(_rows, content, person, cast)
    session = Session(**{name: rows["session"][0][name] for name in Session._fields})
    total, done = len(rows["message"]), 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if progress:
            progress(done, total)

    await importing.sweep(core.database)
    async with core.database.transaction() as db:
        await shelving.share_items(db, place, rows)
    try:
        await importing.stage(core.database, rows, advance)
        async with writing(core, place, person) as scene:
            # Again, since the channel went on while this was being written.
            await rights.require(scene, Action.IMPORT)
            audit.record(scene, "imported a story")
            kept = await shelving.add_items(scene, rows)
            number = await _open(scene, session)
            if announce:
                await screen.mark_position(scene, f"{person.name} imported “{session.title or 'Untitled'}”.")
                await screen.show_last_reply(scene)
    except BaseException:
        await importing.discard(core.database, session.id)
        raise
    return _report(_describe(content, session, rows), [*ignored, *unknown, *kept], number)


def _rows(content: Chat | Draft | Backup, person: Person, cast: dict[str, int]) -> tuple[Rows, list[str]]:
    if isinstance(content, Chat):
        return planting.from_chat(content, cast), []
    if isinstance(content, Draft):
        return planting.from_draft(content, person), []
    return restoring.from_backup(content)


async def _open(scene: Scene, session: Session) -> int:
    """Make the staged session the channel's current one, and return its number."""
    host_id: str | None = scene.person.id
    if scene.person.id.startswith(planting.STRANGER):  # The operator, who is nobody in this channel.
        host_id = scene.current.host_id if scene.current else None
    await importing.publish(scene.db, session.id, scene.place.channel, host_id)
    scene.enter(session._replace(channel_id=scene.place.channel, host_id=host_id), new=False)
    scene.session = scene.session._replace(active_at=time.time())
    replies.await_due_reply(scene)
    return [each.id for each in await sessions.of_channel(scene.db, scene.place.channel)].index(
        session.id
    ) + 1


def _describe(content: Chat | Draft | Backup, session: Session, rows: Rows) -> str:
    messages = rows["message"]
    if isinstance(content, Chat):
        what, counts = "chat", {"message": len(content.lines)}
        counts["other take"] = len(messages) - len(content.lines)
        counts["hidden line"] = sum(line.hidden for line in content.lines)
        counts["author's note"] = bool(content.note)
    elif isinstance(content, Draft):
        chapters = sum(bool(chapter.title) for chapter in content.chapters)
        what, counts = "draft", {"chapter": chapters, "passage": len(messages) - chapters}
    else:
        what, counts = "backup", {"message": sum(message["deleted_at"] is None for message in messages)}
        counts |= {kind: len(rows[kind]) for kind in ("topic", "file", "pin", "persona")}
        counts |= {kind: sum(i["kind"] == kind for i in rows["item"]) for kind in ("character", "book")}
    held = ", ".join(f"{count:,} {name}{'s' * (count > 1)}" for name, count in counts.items() if count)
    return f"Imported the {what} **{escape(session.title) or 'Untitled'}** as a new story: {held}."


def _report(taken: str, ignored: list[str], number: int | None = None) -> Report:
    earlier = " /sessions lists the earlier ones." * ((number or 0) > 1)
    return Report(taken + earlier + f"\nIgnored: {escape('; '.join(ignored))}." * bool(ignored), number)
