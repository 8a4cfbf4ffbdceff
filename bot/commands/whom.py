"""Which person a moderator's command means."""

import re

from bot.commands.registry import Call
from bot.errors import Refusal
from bot.events import Person
from bot.session.scene import Scene
from storage import messages, posts, spaces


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
        return Person(key, await spaces.name_of(scene.db, scene.place.space, key) or key), rest
    if word.startswith("@"):
        raise Refusal(
            f"I have not seen {word[:40]} here lately. Send /{call.name} as a reply, or give their id."
        )
    # The story knows the account behind a proxy's post, which the platform does not.
    found = await posts.find(scene.db, scene.place.space, call.post) if call.post else None
    message = await messages.get(scene.db, found[0].message_id) if found and found[0].message_id else None
    if message and not (call.pointed_at and call.pointed_at.id == message.author_id):
        return Person(message.author_id, message.author_name), call.text
    if call.pointed_at and not call.pointed_at.bot:
        return call.pointed_at, call.text
    raise Refusal(f"Say whom you mean: start with their mention or id, or send /{call.name} as a reply.")
