"""Who is looking at which session, and what of it they may reach."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Final

from bot.errors import Refusal
from bot.events import Person, Place
from bot.session import rights
from bot.session.core import Core
from bot.session.intake import CLOSED
from bot.session.rules import Role
from bot.session.scene import Scene
from storage import atlas, copying

PLATFORM: Final = "web"
OPERATOR: Final = Person(f"{PLATFORM}:owner", "Owner")
"""Whoever holds the API's token."""


class Missing(Refusal):
    """There is no such thing, or none that this visit can reach."""


class Forbidden(Refusal):
    """This visit does not carry the right."""


class Unsuitable(Refusal):
    """What was sent could not be taken at any time."""


@dataclass(frozen=True, slots=True)
class Visit:
    session_id: int
    place: Place
    person: Person
    by_link: bool
    """It came through /web, and reaches this session alone."""


@asynccontextmanager
async def looking(core: Core, visit: Visit) -> AsyncIterator[Scene]:
    """The visited session between two actions, whether or not it is its channel's current one."""
    room, platform = core.room(visit.place), visit.place.platform
    if platform not in core.boards and not visit.by_link:
        # Its platform is not being served, and a read draws nothing.
        core = replace(core, boards={platform: core.boards[PLATFORM]})
    async with room.writer, core.database.transaction() as db:
        scene = Scene(core, room, await core.load(room, db), db, visit.person)
        scene.asked_privately = True
        if not is_current(scene, visit):
            found = await atlas.find_session(db, visit.session_id)
            if found is None or found[0].id != visit.place.channel:
                raise Missing("That story is no longer there.")
            scene.session = found[1]
        if visit.by_link and not scene.served:
            raise Forbidden(CLOSED)
        if rights.role(scene) is Role.BLOCKED:
            raise Forbidden(rights.shut_out(scene))
        if room.is_copying and await copying.is_partial(db, scene.session.topic_id):
            await copying.finish(core.database, visit.place.channel)
        yield scene


def is_current(scene: Scene, visit: Visit) -> bool:
    return scene.room.session is not None and scene.room.session.id == visit.session_id


def require_writable(core: Core, visit: Visit) -> None:
    if reason := why_read_only(core, visit):
        raise Refusal(reason)


def why_read_only(core: Core, visit: Visit) -> str | None:
    """Call under the room's writer."""
    if visit.place.platform not in core.boards:
        return f"This story can only be read, because {visit.place.platform.title()} is not being served."
    session = core.room(visit.place).session
    if session is None or session.id != visit.session_id:
        return "This story can only be read, because its channel has gone on to another one."
    return None
