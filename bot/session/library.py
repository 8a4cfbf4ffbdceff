"""Bring characters and lorebooks into a space's library and a channel's story."""

from bot.cast.records import Book, Card
from bot.cast.troupe import Character
from bot.context import tokens
from bot.context.layout import speaker
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.errors import Refusal
from bot.formats.imported import CardFile
from bot.session import casting, forks, replies, rights, screen
from bot.session.casting import book_data, book_of
from bot.session.rules import Mode, Role
from bot.session.scene import Scene
from storage import library
from storage.ids import new_id
from storage.records import Item

__all__ = ["add_book", "add_card", "book_data", "book_of", "channel_items"]

MAX_CAST = 12
MAX_ITEMS = 500
_MOST_GREETINGS = 100


async def channel_items(scene: Scene) -> list[Item]:
    return await library.used_in(scene.db, scene.place.channel)


async def add_card(scene: Scene, file: CardFile) -> str:
    """Store a character, or update the one of that name, and have it join the cast."""
    card = file.card
    item_id, known = await keep_card(scene, card, avatar=file.avatar, original=file.original)
    lines = [f"{'Updated' if known else 'Imported'} the character **{escape(card.name)}**."]
    if card.book and card.book.entries:
        await keep_book(scene, Book(name=card.name, entries=card.book.entries))
        lines.append(f"Its lorebook is on, with {_count(len(card.book.entries), 'entry', 'entries')}.")
    if greetings := await join(scene, item_id):
        lines.append(
            f"It has {_count(greetings, 'greeting', 'greetings')}{'; ◀ ▶ chooses' * (greetings > 1)}."
        )
    if card.creator_notes.strip():
        lines.append(f"Its creator's notes: {excerpt(card.creator_notes[:2000], 400)}")
    return "\n".join(lines)


async def add_book(scene: Scene, book: Book) -> str:
    known = await keep_book(scene, book)
    entries = _count(len(book.entries), "entry", "entries")
    return (
        f"{'Updated' if known else 'Imported'} the lorebook **{escape(book.name)}**: {entries}, now on here."
    )


async def keep_card(scene: Scene, card: Card, **blobs: bytes | None) -> tuple[int, bool]:
    """Its id, and whether it replaced one of the same name."""
    return await _keep(scene, Item(new_id(), scene.place.space, "character", card.name, card.raw), **blobs)


async def keep_book(scene: Scene, book: Book) -> bool:
    """Store a book and switch it on. Returns whether it replaced one of the same name."""
    await forks.ensure_story(scene)
    item_id, known = await _keep(scene, Item(new_id(), scene.place.space, "book", book.name, book_data(book)))
    library.use(scene.db, scene.place.channel, item_id)
    return known


async def _keep(scene: Scene, item: Item, **blobs: bytes | None) -> tuple[int, bool]:
    names = await library.names(scene.db, item.space_id, item.kind)
    same = next((key for key, name in names.items() if name.casefold() == item.name.casefold()), None)
    if same:
        if (await library.get(scene.db, same)).data != item.data and not item.name.startswith(
            casting.OWN_BOOK
        ):
            await require_own(scene, same)
        library.change(scene.db, same, name=item.name, data=item.data, **blobs)
    elif len(names) >= MAX_ITEMS:
        raise Refusal(f"The library holds at most {MAX_ITEMS} {item.kind}s. Remove some first.")
    else:
        library.add(scene.db, item, **blobs)
    casting.library_changed(scene)
    return same or item.id, same is not None


async def require_own(scene: Scene, item_id: int) -> None:
    """The library is shared, and a host rules one scene only."""
    own_books = [casting.own_book_name(scene.place.channel, secret=secret) for secret in (False, True)]
    if rights.role(scene) >= Role.MODERATOR or scene.place.private:
        return
    ours = (await library.books_and_cast(scene.db, scene.place.channel)).get(item_id) in own_books
    if not ours and await library.channels_using(scene.db, item_id) != [scene.place.channel]:
        raise Refusal("That is in the library for other channels too, so only a moderator can change it.")


async def join(scene: Scene, item_id: int) -> int:
    """Add a character to the cast, with its book. Returns the number of greetings that it posted."""
    await forks.ensure_story(scene)
    cast = (await casting.troupe_of(scene)).characters
    if item_id in cast:
        return 0
    if len(cast) >= MAX_CAST:
        raise Refusal(f"A cast has at most {MAX_CAST} characters. /character leave makes room.")
    character = casting.character_of(await library.get(scene.db, item_id))
    await set_in_use(scene, character, on=True)
    return await greet(scene, character, in_company=bool(cast))


async def set_in_use(scene: Scene, character: Character, *, on: bool) -> None:
    for item_id in (character.id, *await own_books(scene, character)):
        library.use(scene.db, scene.place.channel, item_id, on=on)
    casting.library_changed(scene)


async def own_books(scene: Scene, character: Character) -> list[int]:
    """The book that came with its card. Any other of that name is only a namesake."""
    books = await library.names(scene.db, scene.place.space, "book") if character.card.book else {}
    return [key for key, name in books.items() if name == character.card.name]


async def greet(scene: Scene, character: Character, *, in_company: bool = False) -> int:
    """Post its first message, with the alternates as takes, unless that would cut into a turn."""
    card, name = character.card, speaker(await casting.name_in_story(scene))
    written = (*card.greetings, *(card.group_greetings if in_company else ()))[:_MOST_GREETINGS]
    texts = [text for raw in written if (text := character.says(raw, user=name))]
    if not texts or scene.mode is Mode.WORK or scene.locks() or scene.session.reply_due:
        return 0
    first, *others = (
        replies.blank_reply(scene.person, character)._replace(
            text=text, tokens=tokens.of_message(character.name, text), status="done"
        )
        for text in texts
    )
    first = await scene.tree.append(first, new_turn=True)
    for other in others:
        await scene.tree.add_take(first, other, selected=False)
        first = (await scene.tree.last(1))[0]  # The first fork moves it to a run of its own.
    title = scene.session.title or character.name
    scene.session = scene.session._replace(started=True, mode="chat", title=title, last_deletion=None)
    await screen.draw(scene, first, place=True)
    return len(texts)


async def open_with_greeting(scene: Scene) -> None:
    """A new story begins as the cast's first character would begin it."""
    for character in list((await casting.troupe_of(scene)).characters.values())[:1]:
        await greet(scene, character)


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
