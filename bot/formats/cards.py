"""A character card's JSON: read it, edit it and write it back with nothing else changed."""

import re
from typing import Any, Final

import orjson

from bot.cast.records import Card
from bot.formats.books import book_from
from bot.formats.card_png import SIGNATURE, read_png_card, with_png_card
from bot.formats.charx import with_charx_card
from bot.formats.json_text import parse_json
from bot.formats.values import Fields, as_fields, as_name, as_number, as_text, as_texts, first

# Each field's name in the specifications, then in Pygmalion's and other older files.
_SPELLINGS: Final = {
    "name": ("name", "char_name"),
    "nickname": ("nickname",),
    "description": ("description", "char_persona"),
    "personality": ("personality",),
    "scenario": ("scenario", "world_scenario"),
    "greeting": ("first_mes", "char_greeting"),
    "examples": ("mes_example", "example_dialogue"),
    "system_prompt": ("system_prompt",),
    "post_history": ("post_history_instructions",),
}
EDITABLE: Final[tuple[str, ...]] = tuple(_SPELLINGS)

_TELLTALES: Final = frozenset({"first_mes", "mes_example", "char_name", "char_persona", "char_greeting"})
# Fields that a package.json or a preset has too, and those that make a card of them.
_PLAIN: Final = frozenset({"name", "description"})
_HINTS: Final = frozenset({"character_book", "alternate_greetings", "creator_notes", "talkativeness"})


def is_card(value: object) -> bool:
    raw = as_fields(value)
    if as_text(raw.get("spec")).lower().startswith(("chara_card", "tavern")):
        return True
    for layer in (raw, as_fields(raw.get("data"))):
        names = layer.keys()
        if names & _TELLTALES or ("name" in names and names & {"personality", "scenario"}):
            return True
        if names == _PLAIN or (names >= _PLAIN and names & _HINTS):
            return True
    return False


def card_fields(raw: Fields) -> Fields:
    """SillyTavern repeats some fields at the top level, and those under `data` win."""
    return raw | {name: value for name, value in as_fields(raw.get("data")).items() if value is not None}


def card_from(raw: dict[str, Any], ignored: set[str] | None = None) -> Card:
    """What its lorebook asks for in vain is added to `ignored`."""
    fields = card_fields(raw)
    texts = {field: as_text(first(fields, *names)) for field, names in _SPELLINGS.items()}
    extensions = as_fields(fields.get("extensions"))
    name = as_name(texts["name"]) or as_name(texts["nickname"]) or "Unnamed"
    note = extensions.get("depth_prompt")
    talkativeness = as_number(first(extensions, "talkativeness"))
    if talkativeness is None:
        talkativeness = as_number(fields.get("talkativeness"))
    lore = fields.get("character_book")
    book = book_from(
        {"entries": lore} if isinstance(lore, list) else as_fields(lore),
        name,
        set() if ignored is None else ignored,
    )
    return Card(
        raw=raw,
        name=name,
        nickname=as_name(texts["nickname"]),
        description=texts["description"],
        personality=texts["personality"],
        scenario=texts["scenario"],
        greetings=as_texts(texts["greeting"]) + as_texts(fields.get("alternate_greetings")),
        group_greetings=as_texts(fields.get("group_only_greetings")),
        examples=texts["examples"],
        system_prompt=texts["system_prompt"],
        post_history=texts["post_history"],
        depth_prompt=as_text(note.get("prompt") if isinstance(note, dict) else note),
        creator_notes=as_text(first(fields, "creator_notes", "creatorcomment")),
        talkativeness=0.5 if talkativeness is None else max(0.0, min(talkativeness, 1.0)),
        book=book if book.entries else None,
    )


def new_card(name: str, description: str) -> Card:
    """Return a V3 card with every field that the specification requires."""
    blank = [spellings[0] for spellings in _SPELLINGS.values()]
    data: Fields = dict.fromkeys([*blank, "creator_notes", "creator", "character_version"], "")
    data |= {"alternate_greetings": [], "group_only_greetings": [], "tags": [], "extensions": {}}
    data |= {"name": name, "description": description}
    return card_from({"spec": "chara_card_v3", "spec_version": "3.0", "data": data})


def field_named(word: str) -> str | None:
    """The one of `EDITABLE` that has this name here or in a card's JSON."""
    return next((field for field, names in _SPELLINGS.items() if word.lower() in (field, *names)), None)


def field_of(card: Card, field: str) -> str:
    """`field` is one of `EDITABLE`."""
    return as_text(first(card_fields(card.raw), *_SPELLINGS[field]))


def edited(card: Card, field: str, text: str) -> Card:
    """Every copy of the field changes, since other programs may read any of them."""
    spellings = _SPELLINGS[field]

    def changed(layer: Fields) -> Fields:
        return layer | {name: text for name in spellings if name in layer}

    raw = changed(card.raw)
    home = raw
    if isinstance(raw.get("data"), dict):
        home = raw["data"] = changed(raw["data"])
    if home.keys().isdisjoint(spellings):
        home[spellings[0]] = text
    return card_from(raw)


def write_card(card: Card, original: bytes | None) -> tuple[str, bytes]:
    """Return a file name and the card in the PNG or CHARX that it came in, or else as JSON."""
    stem = re.sub(r"[^\w-]+", "_", card.name)[:60].strip("_") or "character"
    if original is None:
        return f"{stem}.json", orjson.dumps(card.raw, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    if not original.startswith(SIGNATURE):
        return f"{stem}.charx", with_charx_card(original, orjson.dumps(card.raw))
    if parse_json(read_png_card(original)) == card.raw:
        return f"{stem}.png", original
    v3 = card.raw.get("spec") == "chara_card_v3"
    return f"{stem}.png", with_png_card(original, orjson.dumps(card.raw), v3=v3)
