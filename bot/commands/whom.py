"""Which person a moderator's command means."""

import re

from bot.commands.registry import Call
from bot.errors import Refusal
from bot.events import Person
from bot.moderation import standings
from bot.session.scene import Scene
from storage import messages, posts, spaces
from storage.records import Standing


async def person_meant(scene: Scene, call: Call, *, or_role: bool = False) -> tuple[Person, str]:
    """Named first in the text, or else the writer of the post pointed at. Also the rest of the text."""
    word, rest = [*call.text.split(maxsplit=1), "", ""][:2]
    platform = scene.place.platform
    # A bare number may as well be a count of hours, so it is an id only where nobody was pointed at.
    key = f"{platform}:{word}" if word.isdecimal() and len(word) > 4 and not call.post else word
    if re.fullmatch(rf"{platform}:{'(role:)?' * or_role}[\w:-]{{1,40}}", key) and (
        or_role or ":role:" not in key
    ):
        if call.pointed_at and call.pointed_at.id == key:
            return call.pointed_at, rest
        return Person(key, await _name_of(scene, key) or key), rest
    if word.startswith("@"):
        raise Refusal(
            f"I have not seen {word[:40]} here lately. Send /{call.name} as a reply, or give their id."
        )
    # The story knows the account behind a proxy's post, which the platform does not.
    found = await posts.find(scene.db, scene.place.space, call.post) if call.post else None
    message = await messages.get(scene.db, found[0].message_id) if found and found[0].message_id else None
    # An erased message has no author left, and an empty id would stand for everyone.
    if message and message.author_id and not (call.pointed_at and call.pointed_at.id == message.author_id):
        return Person(message.author_id, message.author_name), call.text
    if call.pointed_at and not call.pointed_at.bot:
        return call.pointed_at, call.text
    raise Refusal(f"Say whom you mean: start with their mention or id, or send /{call.name} as a reply.")


def keep_name(scene: Scene, person: Person) -> None:
    """For lists of blocks, grants and limits, which may name someone who has never used the bot."""
    if person.name != person.id:
        standings.declare(scene, Standing(scene.place.space, "name", person.id, detail=person.name))


async def listed(scene: Scene, key: str) -> str:
    """With the id, since anyone can take any name."""
    name = await _name_of(scene, key)
    return f"{name} ({key})" if name else key


async def _name_of(scene: Scene, key: str) -> str | None:
    kept = scene.space.standings["name"].get(key)
    return kept.detail if kept else await spaces.name_of(scene.db, scene.place.space, key)
