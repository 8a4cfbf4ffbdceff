"""/lore and /note: the story bible, and what only the model and the host may know."""

from collections.abc import Sequence
from dataclasses import replace

from bot.cast.records import Book, Entry
from bot.cast.troupe import Lore
from bot.cast.typed_lore import ALWAYS, as_typed, new_entry, retyped
from bot.commands.asking import ask_for_text, continue_in_private, require_unchanged
from bot.commands.buttons import button
from bot.commands.registry import Call, Family, Option, first_word, fixed, numbered
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.moderation import audit
from bot.session import casting, forks, library, rights
from bot.session.rules import Action
from bot.session.scene import Scene
from storage import library as stored
from storage.ids import new_id
from storage.records import Item

family = Family("Cast")

_LONGEST = 4000
_PAGE = 20
_TEXT = Option("text", f"key, key: the lore. With the key “{ALWAYS}”, or none, it is always on")
_NUMBER = Option("number", "From /lore list")
_SEEN = " Everyone here could read what you typed, so you may want to delete it."


@family.command(
    "lore list",
    "List the lore that is on here, search it, or read an entry.",
    Option("which", "An entry's number, words to look for, or page and a number"),
    private_too=True,
)
async def list_lore(scene: Scene, call: Call) -> Answer | None:
    entries = await _visible(scene)
    if call.text.isdecimal():
        return Answer(escape(as_typed((await _chosen(scene, call.text)).entry)))
    word, rest = first_word(call.text)
    page = numbered(rest, 10**6) if word == "page" else None
    wanted = call.text.casefold() if page is None else ""
    found = [
        (n, lore)
        for n, lore in entries.items()
        if wanted in f"{lore.title} {as_typed(lore.entry)}".casefold()
    ]
    if not found:
        return Answer(
            "No lore here has those words." if entries else "There is no lore here. /lore add makes some."
        )
    if (start := (page or 0) * _PAGE) >= len(found):
        raise Refusal(f"The list ends at page {(len(found) - 1) // _PAGE + 1}.")
    lines = [_line(number, lore) for number, lore in found[start : start + _PAGE]]
    more = (button("More", call.name, 0, f"page {(page or 0) + 2}"),) * (
        not wanted and len(found) > start + _PAGE
    )
    return Answer("\n".join([*lines, f"{len(found):,} in all."]), more)


@family.command(
    "lore add", "Add an entry that enters the prompt when a key is mentioned.", _TEXT, private_too=True
)
async def add(scene: Scene, call: Call) -> Answer | None:
    return await _add(scene, call, secret=False)


@family.command("lore secret", "Add an entry that players cannot see.", _TEXT, private_too=True)
async def secret(scene: Scene, call: Call) -> Answer | None:
    return await _add(scene, call, secret=True)


@family.command(
    "lore edit", "Change an entry.", _NUMBER, Option("text", "key, key: the lore"), private_too=True
)
async def edit(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.SHAPE_LORE)
    number, text = (call.about, call.text) if call.about else first_word(call.text)
    lore = await _chosen(scene, number)
    if not text:
        return ask_for_text(scene, call, "key, key: the lore", as_typed(lore.entry), about=number)
    require_unchanged(call, as_typed(lore.entry))
    entry = retyped(lore.entry, _within_limit(text))
    await _replace(scene, lore, entry)
    return Answer(f"The entry is changed. {_when_read(entry)}")


@family.command("lore remove", "Delete an entry.", _NUMBER, private_too=True)
async def remove(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.SHAPE_LORE)
    lore = await _chosen(scene, call.text)
    await _replace(scene, lore, None)
    return Answer(f"Deleted. It read:\n{escape(as_typed(lore.entry))}")


async def _book_names(scene: Scene, _: Sequence[str]) -> Sequence[str]:
    return [name[:100] for name in (await _books(scene)).values()]


@family.command(
    "lore books",
    "List the space's lorebooks, switch one on or off here, or delete one.",
    Option("action", "on, off or delete", fixed("on", "off", "delete")),
    Option("name", "The book", _book_names),
)
async def books(scene: Scene, call: Call) -> Answer | None:
    names = await _books(scene)
    if not call.text:
        on = {lore.book_id for lore in (await casting.troupe_of(scene)).lore.values()}
        lines = [f"{'●' if key in on else '○'} {escape(name[:100])}" for key, name in names.items()]
        return Answer(
            "\n".join([*lines, "● is on here."]) if names else "There are no lorebooks. /import takes one."
        )
    await rights.require(scene, Action.SHAPE_LORE)
    action, name = first_word(call.text)
    key = next((key for key, each in names.items() if each[:100].casefold() == name[:100].casefold()), None)
    if key is None or action not in ("on", "off", "delete"):
        raise Refusal("Send /lore books, then on, off or delete, and a book's name. /lore books lists them.")
    await forks.ensure_story(scene)
    if action == "delete":
        await library.require_own(scene, key)
        stored.remove(scene.db, key)
    else:
        stored.use(scene.db, scene.place.channel, key, on=action == "on")
    casting.library_changed(scene)
    audit.record(
        scene, "deleted a lorebook" if action == "delete" else f"switched a lorebook {action}", names[key]
    )
    return Answer(f"{escape(names[key])} is {'deleted' if action == 'delete' else f'{action} here'}.")


@family.command(
    "note",
    "Set the author's note, which steers every reply and is hidden from players.",
    Option("text", "The note, or clear"),
    private_too=True,
)
async def note(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.AUTHORS_NOTE)
    old = scene.current.note if scene.current else ""
    if not call.text:
        if not scene.is_discreet:
            return continue_in_private(scene, "/note to read the note, or /note and a new one")
        old *= rights.may_see_secrets(scene)
        if len(old) < scene.abilities.form_length:
            return ask_for_text(scene, call, "Author's note", old)
        return Answer(f"**Author's note**\n{old}" if old else "There is no author's note to show.")
    if len(call.text) > _LONGEST:
        raise Refusal(f"A note holds at most {_LONGEST:,} characters.")
    await forks.ensure_story(scene)
    cleared = call.text.lower() in ("clear", "reset")
    audit.record(scene, "changed the author's note", before=old)
    scene.session = scene.session._replace(note="" if cleared else call.text)
    return Answer("The note is cleared." if cleared else "The note is set." + _SEEN * (not scene.is_discreet))


async def _add(scene: Scene, call: Call, *, secret: bool) -> Answer:
    await rights.require(scene, Action.SHAPE_LORE)
    if not call.text:
        if secret and not scene.is_discreet:
            return continue_in_private(scene, "/lore secret key, key: the lore")
        return ask_for_text(scene, call, "key, key: the lore", "")
    entry = new_entry(_within_limit(call.text), secret=secret)
    await forks.ensure_story(scene)
    name = casting.own_book_name(scene.place.channel, secret=secret)
    # Found among this channel's books, since a restored backup leaves a namesake in another.
    if own := next((item for item in await library.channel_items(scene) if item.name == name), None):
        book = Book(name=name, entries=(*casting.book_of(own).entries, entry))
        stored.change(scene.db, own.id, data=casting.book_data(book))
    else:
        own = Item(
            new_id(), scene.place.space, "book", name, casting.book_data(Book(name=name, entries=(entry,)))
        )
        stored.add(scene.db, own)
        stored.use(scene.db, scene.place.channel, own.id)
    casting.library_changed(scene)
    return Answer(f"Added. {_when_read(entry)}" + _SEEN * (secret and not scene.is_discreet))


def _within_limit(typed: str) -> str:
    if len(typed) > _LONGEST:
        raise Refusal(f"An entry holds at most {_LONGEST:,} characters.")
    return typed


def _when_read(entry: Entry) -> str:
    if entry.constant:
        return "The model reads it always."
    if not entry.keys:
        return "It has no keys, so the model never reads it."
    return f"The model reads it when someone mentions {escape(' or '.join(entry.keys)[:400])}."


def _line(number: int, lore: Lore) -> str:
    marks = " 🔒" * lore.entry.secret + " (off)" * (not lore.entry.enabled)
    return f"{number}. **{excerpt(lore.title, 40)}**{marks}: {excerpt(lore.text[:300], 60)}"


async def _visible(scene: Scene) -> dict[int, Lore]:
    """By number. Secret entries come last, so that no gap in the numbers gives one away."""
    entries = sorted((await casting.troupe_of(scene)).lore.values(), key=lambda lore: lore.entry.secret)
    return {
        n: lore for n, lore in enumerate(entries, 1) if not lore.entry.secret or rights.may_see_secrets(scene)
    }


async def _chosen(scene: Scene, typed: str) -> Lore:
    entries = await _visible(scene)
    if (index := numbered(typed, len(entries))) is None:
        raise Refusal("Give an entry's number. /lore list shows them.")
    return entries[index + 1]


async def _books(scene: Scene) -> dict[int, str]:
    names = await stored.names(scene.db, scene.place.space, "book")
    return {key: name for key, name in names.items() if not name.startswith(casting.OWN_BOOK)}


async def _replace(scene: Scene, lore: Lore, entry: Entry | None) -> None:
    await library.require_own(scene, lore.book_id)
    book = casting.book_of(await stored.get(scene.db, lore.book_id))
    entries = (*book.entries[: lore.index], *filter(None, [entry]), *book.entries[lore.index + 1 :])
    audit.record(scene, f"{'edited' if entry else 'removed'} a lore entry", before=lore.entry.content)
    stored.change(scene.db, lore.book_id, data=casting.book_data(replace(book, entries=entries)))
    casting.library_changed(scene)
