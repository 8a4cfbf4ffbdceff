"""Chats from role-play programs: SillyTavern, Chub, RisuAI and Character.AI."""

from collections.abc import Iterable
from typing import Any

from bot.formats.imported import Chat, Line
from bot.formats.limits import MAX_MESSAGES, UnreadableError, require_count
from bot.formats.values import (
    Fields,
    as_fields,
    as_flag,
    as_list,
    as_name,
    as_objects,
    as_text,
    as_whole,
    first,
)


def is_tavern_line(value: object) -> bool:
    return _is_message(as_fields(value)) or _is_header(as_fields(value))


def tavern_chat(values: Iterable[Any], title: str, ignored: set[str]) -> Chat:
    """Old group chats have no header. Current ones have a header that names nobody."""
    header: Fields = {}
    lines: list[Line] = []
    takes = 0
    for fields in map(as_fields, values):
        if _is_message(fields):
            takes += len(as_list(fields.get("swipes"))) or 1
            require_count(takes, MAX_MESSAGES, "messages and swipes")
            lines.append(_tavern_line(fields, header, ignored))
        elif _is_header(fields):
            header = header or fields
        else:
            ignored.add("lines that are not messages")
    metadata = as_fields(header.get("chat_metadata"))
    if book := as_name(metadata.get("world_info")):
        ignored.add(f"the linked lorebook “{book[:80]}”, which is not in this file")
    if metadata.get("variables"):
        ignored.add("chat variables")
    if any(map(metadata.get, ("scenario", "mes_example", "system_prompt"))):
        ignored.add("the chat's own scenario, examples or system prompt")
    return Chat(title=title, lines=lines, note=as_text(metadata.get("note_prompt")).strip())


def risu_chat(fields: Fields, title: str) -> Chat:
    data = fields.get("data")
    chat = only_chat(as_objects(data) if isinstance(data, list) else [as_fields(data)])
    lines = [
        _line(
            message.get("name"), message.get("role") == "user", message.get("data"), message.get("disabled")
        )
        for message in messages_in(chat.get("message"))
    ]
    return Chat(title=as_name(chat.get("name")) or title, lines=lines, note=as_text(chat.get("note")).strip())


def character_ai_chat(fields: Fields, title: str) -> Chat:
    chat = only_chat(as_objects(as_fields(fields.get("histories")).get("histories")))
    lines = []
    for message in messages_in(chat.get("msgs")):
        source = as_fields(message.get("src"))
        lines.append(_line(source.get("name"), as_flag(source.get("is_human")), message.get("text")))
    return Chat(title=title, lines=lines)


def _is_message(fields: Fields) -> bool:
    return "mes" in fields or "swipes" in fields or "is_user" in fields


def _is_header(fields: Fields) -> bool:
    return "chat_metadata" in fields or "user_name" in fields or "character_name" in fields


def _tavern_line(message: Fields, header: Fields, ignored: set[str]) -> Line:
    extra = as_fields(message.get("extra"))
    if extra and any(map(extra.get, ("image", "media", "file", "files"))):
        ignored.add("pictures and files attached to messages")
    name = as_name(message.get("name"))
    narrated = extra.get("type") == "narrator"
    by_person = as_flag(message.get("is_user"), default=name == header.get("user_name")) and not narrated
    if not name:
        named = as_name(header.get("user_name" if by_person else "character_name"))
        name = "Narrator" if narrated else "" if named == "unused" else named
    takes, chosen = _takes(message)
    return Line(
        name=name or _stand_in(by_person),
        by_person=by_person,
        takes=takes,
        chosen=chosen,
        # Despite its name, this is what SillyTavern sets to keep a message out of the prompt.
        hidden=as_flag(message.get("is_system")),
        reasoning=as_text(extra.get("reasoning")),
    )


def _takes(message: Fields) -> tuple[tuple[str, ...], int]:
    shown = _unwrapped(message.get("mes"))
    takes = [_unwrapped(swipe) for swipe in as_list(message.get("swipes"))]
    if not takes:
        return (shown,), 0
    chosen = as_whole(message.get("swipe_id"), -1)
    if not 0 <= chosen < len(takes):
        chosen = takes.index(shown) if shown in takes else max(0, min(chosen, len(takes) - 1))
    # An edit, or a greeting's macros being filled in, may have changed the message and not its swipe.
    takes[chosen] = shown or takes[chosen]
    return tuple(filter(None, takes)) or ("",), sum(map(bool, takes[:chosen])) if takes[chosen] else 0


def _unwrapped(value: object) -> str:
    """Chub wraps each text in an object."""
    return as_text(first(value, "message", "mes") if isinstance(value, dict) else value)


def only_chat(chats: list[Fields]) -> Fields:
    if len(chats) != 1:
        raise UnreadableError(f"it holds {len(chats):,} chats; export one chat by itself")
    return chats[0]


def messages_in(value: object) -> list[Fields]:
    messages = as_objects(value)
    require_count(len(messages), MAX_MESSAGES, "messages")
    return messages


def _line(name: object, by_person: bool, text: object, hidden: object = False) -> Line:
    speaker = as_name(name) or _stand_in(by_person)
    return Line(name=speaker, by_person=by_person, takes=(as_text(text),), hidden=as_flag(hidden))


def _stand_in(by_person: bool) -> str:
    return "User" if by_person else "Character"
