"""Erase names and prompts. The audit tells who typed them, and failing that it was the host."""

from bot.moderation.erasure_survey import Survey
from bot.session.scene import Scene
from storage import erasure
from storage.erasure import Row, Target
from storage.records import Session
from storage.tree import END

_ONE_ACTION = 2 * 10**9
"""A row and the audit's entry on it are made within this many nanoseconds."""


async def clean_names(scene: Scene, target: Target, session: Session, found: Survey) -> None:
    db, current = scene.db, scene.current is not None and scene.current.id == session.id
    for table, action in (("topics", "changed the topic"), ("runs", "named a branch")):
        for row in await erasure.parts(db, table, session.id):
            if row["name"] and (
                found.betrays(row["name"]) or await _made_by(scene, target, session, action, row["id"])
            ):
                erasure.change(db, table, row, name="")
    # An agent's own memory of the story would bring the text back.
    values: Row = {"agent": None} if found.positions else {}
    if session.queue and len(found.own["queued"]) == len(await erasure.parts(db, "queued", session.id)):
        values["queue"] = None
    named = session.title and await _made_by(scene, target, session, "started a new story", session.id)
    if named or found.gave_title or found.betrays(session.title):
        values["title"] = ""
    for name in await own_prompts(scene, target, session):
        values[name] = None if name == "system" else ""
    if values:
        erasure.change(db, "sessions", {"id": session.id}, **values)
        if current:
            scene.session = scene.session._replace(**values)
    await db.commit()


async def own_prompts(scene: Scene, target: Target, session: Session) -> dict[str, tuple[int, str]]:
    """Which of the story's `system` and `note` are to go, each with when it was typed and its text."""
    current = scene.current is not None and scene.current.id == session.id
    until, found = END if current else await erasure.next_session(scene.db, session), {}
    for name, action in (("system", "changed the system prompt"), ("note", "changed the author's note")):
        text = getattr(session, name)
        if text and (moment := await _typed(scene, target, session, action, session.id, until)):
            found[name] = moment, text
    return found


async def edited_by(scene: Scene, target: Target, session: Session, summary_id: int) -> bool:
    return await _made_by(scene, target, session, "edited the summary", summary_id)


async def _made_by(scene: Scene, target: Target, session: Session, action: str, row_id: int) -> bool:
    return bool(await _typed(scene, target, session, action, row_id - _ONE_ACTION, row_id + _ONE_ACTION))


async def _typed(scene: Scene, target: Target, session: Session, action: str, since: int, until: int) -> int:
    """When the target did this, or zero if it was someone else."""
    if typist := await erasure.last_to(scene.db, scene.channel, action, since, until):
        return typist[1] * target.covers(session.channel_id, *typist)
    return session.id * (target.whole_person and target.covers(session.channel_id, session.host_id or "", 0))
