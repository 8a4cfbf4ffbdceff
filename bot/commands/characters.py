"""/character and /speak: the space's library, and the channel's cast."""

import asyncio
import re
from collections.abc import Sequence

from bot.cast.troupe import Character
from bot.commands.asking import ask_for_text, require_unchanged
from bot.commands.buttons import button
from bot.commands.registry import Call, Family, Later, Option, first_word, fixed
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.delivery.platform import Answer, File
from bot.errors import Refusal
from bot.formats import cards
from bot.moderation import audit
from bot.session import branches, casting, forks, library, replies, rights
from bot.session.policy import MAX_PROMPT_CHARACTERS
from bot.session.rules import Action
from bot.session.scene import Scene
from bot.transfer.shelving import require_unreserved
from storage import library as stored

family = Family("Cast")

_LONGEST_NAME = 48
_SURE = "y"
_FIELD = re.compile(r"(\w*)[\s:：]*(.*)", re.DOTALL)


async def _library_names(scene: Scene, _: Sequence[str]) -> Sequence[str]:
    return [name[:100] for name in (await stored.names(scene.db, scene.place.space, "character")).values()]


async def _cast_names(scene: Scene, _: Sequence[str]) -> Sequence[str]:
    return [each.card.name[:100] for each in (await casting.troupe_of(scene)).characters.values()]


_NAME = Option("name", "The character", _library_names)


@family.command("character list", "List the library, and who is in this channel's cast.")
async def list_characters(scene: Scene, _: Call) -> Answer | None:
    names = await stored.names(scene.db, scene.place.space, "character")
    cast = (await casting.troupe_of(scene)).characters
    if not names:
        return Answer("There are no characters yet. /import takes a card, and /character create makes one.")
    lines = [f"{'●' if key in cast else '○'} {escape(name[:100])}" for key, name in names.items()]
    return Answer("\n".join([*lines, "● is in the cast here."]))


@family.command("character show", "Read a character's card, and its creator's notes.", _NAME)
async def show(scene: Scene, call: Call) -> Answer | None:
    card = (await _character(scene, call.text))[0].card
    _require_readable(scene)
    parts = {field: cards.field_of(card, field) for field in cards.EDITABLE} | {"notes": card.creator_notes}
    return Answer(
        "\n".join(f"**{escape(k)}**: {excerpt(text[:4000], 600)}" for k, text in parts.items() if text)
    )


@family.command(
    "character create", "Make a character and add it to the cast.", Option("text", "Name: description")
)
async def create(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.SHAPE_CAST)
    if not call.text:
        return ask_for_text(scene, call, "Name: description", "")
    name, description = name_and_text(call.text)
    if name.casefold() in map(str.casefold, await _library_names(scene, ())):
        raise Refusal("The library already has a character of that name. /character edit changes it.")
    item_id, _ = await library.keep_card(scene, cards.new_card(name, description))
    await library.join(scene, item_id)
    scene.notify(f"**{escape(name)}** joins the cast.")
    return None


@family.command(
    "character edit",
    "Change one field of a character's card.",
    _NAME,
    Option("field", "Which part of the card", fixed(*cards.EDITABLE)),
    Option("text", "The new text"),
)
async def edit(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.SHAPE_CAST)
    character, rest = await _character(scene, call.text)
    word, text = _FIELD.findall(rest or "description")[0]
    if (field := cards.field_named(word)) is None:
        raise Refusal(f"Name the field before its new text: {', '.join(cards.EDITABLE)}.")
    if text:
        return await _save_field(scene, character, field, text)
    _require_readable(scene)
    old = cards.field_of(character.card, field)
    return ask_for_text(
        scene, call, f"Edit the {field}", old, command="save_field", about=f"{character.id:x} {field}"
    )


@family.button_action
async def save_field(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.SHAPE_CAST)
    character, field = await _character(scene, f"#{call.about}")
    if field not in cards.EDITABLE:
        raise Refusal("That button no longer works.")
    require_unchanged(call, cards.field_of(character.card, field))
    return await _save_field(scene, character, field, call.text)


@family.command("character join", "Add a character from the library to this channel's cast.", _NAME)
async def join(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.SHAPE_CAST)
    character, _ = await _character(scene, call.text)
    if character.id in (await casting.troupe_of(scene)).characters:
        raise Refusal(f"{character.name} is in the cast already.")
    if not await library.join(scene, character.id):
        scene.notify(f"**{escape(character.name)}** joins the cast.")
    return None


@family.command(
    "character leave",
    "Take a character out of this channel's cast. It stays in the library.",
    Option("name", "The character", _cast_names),
)
async def leave(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.SHAPE_CAST)
    character, _ = await _character(scene, call.text)
    if character.id not in (await casting.troupe_of(scene)).characters:
        raise Refusal(f"{character.name} is not in the cast here.")
    await library.set_in_use(scene, character, on=False)
    scene.notify(f"**{escape(character.name)}** leaves the cast.")
    return None


@family.command("character remove", "Delete a character from the library, and from every cast.", _NAME)
async def remove(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.SHAPE_CAST)
    character, _ = await _character(scene, call.text)
    books = await library.own_books(scene, character)
    for item_id in (character.id, *books):
        await library.require_own(scene, item_id)
    if call.seal != _SURE:
        sure = button("Delete it", call.name, 0, f"#{character.id:x}", _SURE)
        return Answer(
            f"Delete {escape(character.name)} for good? /character export saves a copy first.", (sure,)
        )
    for item_id in (character.id, *books):
        stored.remove(scene.db, item_id)
    casting.library_changed(scene)
    audit.record(scene, "deleted a character", character.name)
    return Answer(f"{escape(character.name)} is deleted. What it said stays in the stories.")


@family.command("character export", "Get a character's card as a file.", _NAME)
async def export(scene: Scene, call: Call) -> Answer | Later:
    character, _ = await _character(scene, call.text)
    _require_readable(scene)
    original = await stored.blob(scene.db, character.id, "original")

    async def write() -> Answer:
        file = File(*await asyncio.to_thread(cards.write_card, character.card, original))
        if len(file.data) > scene.abilities.file_bytes:
            file = File(*cards.write_card(character.card, None))
            return Answer(
                "With its pictures the card is too large to send here, so this is its text.", file=file
            )
        return Answer(f"The card of {escape(character.name)}.", file=file)

    return Later(write)


@family.command(
    "speak",
    "Have a character of the cast speak next.",
    Option("name", "The character", _cast_names),
    Option("hint", "What the message should do"),
)
async def speak(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.SPEAK)
    cast = (await casting.troupe_of(scene)).characters
    if not cast:
        raise Refusal("This channel has no cast. /import takes a card, and /character create makes one.")
    if not call.text and len(cast) > 1:
        choices = tuple(button(each.name[:40], "speak", 0, f"#{each.id:x}") for each in cast.values())
        return Answer("Who speaks?", choices)
    character, hint = await _character(scene, call.text or f"#{next(iter(cast)):x}")
    if character.id not in cast:
        raise Refusal(f"{character.name} is not in the cast here. /character join adds it.")
    rights.spend_request(scene)
    await forks.begin_story(scene)
    await replies.reply_to_latest(scene, branches.direction(hint[:2000]), character)
    return None


def name_and_text(typed: str) -> tuple[str, str]:
    """From `Name: text`. With no colon, a few words or a title are a name, and more are a name and a text."""
    if found := re.fullmatch(rf"([^\n:：|]{{1,{_LONGEST_NAME}}})(?:[:：|\n]|\Z)(.*)", typed, re.DOTALL):
        name, text = found[1].strip(), found[2].strip()
        words = name.split()
        if text or len(words) <= 3 or (words[-1].istitle() and name[-1].isalpha()):
            return name, _within_limit(text)
    name, text = [*typed.split(maxsplit=1), ""][:2]
    if len(name) > _LONGEST_NAME:
        raise Refusal(f"A name has at most {_LONGEST_NAME} characters. Write it as Name: description.")
    return name, _within_limit(text)


def _within_limit(text: str) -> str:
    if len(text) > MAX_PROMPT_CHARACTERS:
        raise Refusal(f"That is over the limit of {MAX_PROMPT_CHARACTERS:,} characters.")
    return text


async def _save_field(scene: Scene, character: Character, field: str, text: str) -> Answer:
    await library.require_own(scene, character.id)
    if field == "name":
        text = " ".join(text.split())
        others = await stored.names(scene.db, scene.place.space, "character")
        taken = [name.casefold() for key, name in others.items() if key != character.id]
        if len(text) > _LONGEST_NAME or text.casefold() in taken:
            raise Refusal(f"Choose a name of at most {_LONGEST_NAME} characters that is not in the library.")
        require_unreserved(text)
        for book_id in await library.own_books(scene, character):
            await library.require_own(scene, book_id)
            stored.change(scene.db, book_id, name=text)
    card = cards.edited(character.card, field, _within_limit(text))
    before = str(getattr(character.card, field, ""))
    audit.record(scene, f"edited a character's {field}", character.name, before=before)
    stored.change(scene.db, character.id, name=card.name, data=card.raw)
    casting.library_changed(scene)
    return Answer(f"The {escape(field)} of {escape(character.name)} is changed.")


def _require_readable(scene: Scene) -> None:
    if not rights.may_see_system_prompt(scene):
        raise Refusal("Cards are part of the system prompt, which is hidden from members here.")


async def _character(scene: Scene, typed: str) -> tuple[Character, str]:
    """The character that `typed` starts with, by its name, its start, a word of it or `#id`, and the rest."""
    names = await stored.names(scene.db, scene.place.space, "character")
    word, rest = first_word(typed)
    whole = [
        key for key, name in names.items() if re.match(rf"{re.escape(name)}(?!\w)", typed, re.IGNORECASE)
    ]
    if whole:
        key = max(whole, key=lambda key: len(names[key]))
        rest = typed[len(names[key]) :].lstrip(" :：\n")
    else:
        cast = (await casting.troupe_of(scene)).characters
        near = [
            key
            for key, name in names.items()
            if word and (name.lower().startswith(word) or word == f"#{key:x}")
        ]
        near = near or [key for key, each in cast.items() if each.called_at(typed) == 0]
        near = near or [key for key, name in names.items() if word in name.lower().split()]
        if len(near) != 1:
            raise Refusal("Name one of the characters. /character list shows them.")
        key = near[0]
    return casting.character_of(await stored.get(scene.db, key)), rest
