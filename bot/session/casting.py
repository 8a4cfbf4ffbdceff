"""Who is in a channel's story, and who speaks next."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from bot.cast.records import Book, Entry, Logic
from bot.cast.troupe import Character, Troupe
from bot.context.layout import speaker
from bot.formats.cards import card_from
from bot.session.rights import trailing_prompts
from bot.session.scene import Scene
from storage import library
from storage.records import Item, Message, Persona

OWN_BOOK = "Written in "
_NOBODY = Troupe()


def book_of(item: Item) -> Book:
    def entry(fields: dict[str, Any]) -> Entry:
        lists = {name: tuple(fields[name]) for name in ("keys", "secondary_keys")}
        values: dict[str, Any] = fields | lists | {"logic": Logic(fields["logic"])}
        return Entry(**values)

    return Book(name=item.name, entries=tuple(map(entry, item.data["entries"])))


def book_data(book: Book) -> dict[str, Any]:
    return {"entries": [asdict(entry) for entry in book.entries]}


def character_of(item: Item) -> Character:
    return Character(item.id, speaker(item.name), card_from(item.data))


async def troupe_of(scene: Scene) -> Troupe:
    room, version = scene.room, scene.space.library_version
    if room.troupe is None or room.troupe[0] != version:
        untouched = room.channel is None and not scene.place.parent and not version
        items = [] if untouched else await library.used_in(scene.db, scene.place.channel)
        room.troupe = version, await asyncio.to_thread(_assemble, items) if items else _NOBODY
    return room.troupe[1]


def _assemble(items: Sequence[Item]) -> Troupe:
    characters = [character_of(item) for item in items if item.kind == "character"]
    return Troupe(characters, {item.id: book_of(item) for item in items if item.kind == "book"})


def library_changed(scene: Scene) -> None:
    """Have every room of the space read its troupe again: within this action, and however it ends."""

    def outdate(*_: object) -> None:
        scene.space.library_version += 1

    outdate()
    scene.committed.add_done_callback(outdate)


def own_book_name(channel_id: str, *, secret: bool = False) -> str:
    """The book that /lore writes in. Secrets have their own, which does not pass to a member's fork."""
    return f"{OWN_BOOK}{'secret ' * secret}{channel_id}"


async def inherit(scene: Scene, source_id: str, channel_id: str, *, secrets: bool) -> None:
    """Give a thread the cast and lore of the channel that it came from."""
    names = await library.books_and_cast(scene.db, source_id) if source_id != channel_id else {}
    for item_id, name in names.items():
        if secrets or not name.startswith(own_book_name("", secret=True)):
            library.use(scene.db, channel_id, item_id)
    if names:
        scene.room.troupe = None


async def personas_of(scene: Scene) -> list[Persona]:
    session = scene.current
    return await library.personas_of(scene.db, session.id) if session and session.has_personas else []


async def name_in_story(scene: Scene) -> str:
    own = (persona.name for persona in await personas_of(scene) if persona.person_id == scene.person.id)
    return next(own, scene.person.name)


def first_to_answer(
    troupe: Troupe, recent: Sequence[Message], replied_to: int | None = None
) -> Character | None:
    """The one who is named, or else the one replied to, the last to speak, or the most talkative."""
    if len(troupe.characters) < 2:
        return next(iter(troupe.characters.values()), None)
    named = troupe.named_in("\n".join(message.text for message in trailing_prompts(recent)))
    earlier = (replied_to, *(message.character_id for message in reversed(recent)))
    known = [troupe.characters[key] for key in earlier if key in troupe.characters]
    return next(iter(named + known), None) or max(
        troupe.characters.values(), key=lambda c: c.card.talkativeness
    )


def next_to_answer(troupe: Troupe, recent: Sequence[Message], most: int) -> Character | None:
    """After a character's reply: another whom the players named, or else one whom that reply names."""
    spoken: list[Message] = []
    for message in reversed(recent):
        if message.role == "user":
            break
        spoken.append(message)
    if not 0 < len({message.turn_start for message in spoken}) < most:
        return None
    asked = "\n".join(message.text for message in trailing_prompts(recent[: -len(spoken)]))
    waiting = [each for each in troupe.named_in(asked) if all(each.id != m.character_id for m in spoken)]
    waiting += [each for each in troupe.named_in(spoken[0].text) if each.id != spoken[0].character_id]
    return next(iter(waiting), None)
