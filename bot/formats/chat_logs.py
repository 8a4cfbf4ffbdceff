"""Chats saved from Telegram Desktop and by DiscordChatExporter."""

import re
from typing import Final

from bot.formats.chats import messages_in, only_chat
from bot.formats.imported import Chat, Line
from bot.formats.limits import UnreadableError
from bot.formats.values import Fields, as_fields, as_flag, as_list, as_name, as_objects, as_text, first

_MARKERS: Final = {"bold": "**", "italic": "*", "strikethrough": "~~", "spoiler": "||", "code": "`"}
_TELEGRAM_MEDIA: Final = (
    "photo",
    "file",
    "media_type",
    "poll",
    "location_information",
    "contact_information",
)
# The exporter gives a number for a type that it has no name for. 20 and 23 are answers to commands.
_DISCORD_SPEECH: Final = (
    "",
    "Default",
    "Reply",
    "ChatInputCommand",
    "ContextMenuCommand",
    "0",
    "19",
    "20",
    "23",
)
_NOTICES: Final = "notices of joins, pins and calls"
_MEDIA: Final = "pictures, stickers and files attached to messages"


def is_discord_log(fields: Fields) -> bool:
    if "messages" not in fields:
        return False
    return "guild" in fields or any("author" in message for message in as_objects(fields["messages"]))


def is_telegram_log(fields: Fields) -> bool:
    if "list" in as_fields(fields.get("chats")):
        return True
    if fields.get("messages") == []:
        return "type" in fields
    return any(
        "text" in message and not message.keys().isdisjoint(("from", "from_id", "actor", "date_unixtime"))
        for message in as_objects(fields.get("messages"))
    )


def telegram_chat(fields: Fields, title: str, ignored: set[str]) -> Chat:
    if "messages" not in fields:
        chats = as_objects(as_fields(fields.get("chats")).get("list"))
        fields = only_chat([chat for chat in chats if chat.get("messages")])
    # Only in a chat with a bot does the export tell it from a person: the chat has the bot's id.
    bot = f"user{as_text(fields.get('id'))}" if fields.get("type") == "bot_chat" else None
    lines = []
    for message in messages_in(fields.get("messages")):
        if message.get("type") == "service":
            ignored.add(_NOTICES)
            continue
        if any(map(message.get, _TELEGRAM_MEDIA)):
            ignored.add(_MEDIA)
        text = "".join(map(_markdown, as_list(first(message, "text", "text_entities"))))
        if text.strip():
            sender = as_name(message.get("from_id"))
            name = as_name(message.get("from")) or sender or "Deleted account"
            lines.append(Line(name=name, by_person=sender != bot, takes=(text,)))
    return _chat(as_name(fields.get("name")) or title, lines)


def discord_chat(fields: Fields, title: str, ignored: set[str]) -> Chat:
    lines = []
    for message in messages_in(fields.get("messages")):
        if as_name(message.get("type")) not in _DISCORD_SPEECH:
            ignored.add(_NOTICES)
            continue
        if message.get("attachments") or message.get("stickers"):
            ignored.add(_MEDIA)
        if message.get("reactions"):
            ignored.add("reactions")
        author = as_fields(message.get("author"))
        by_person = not as_flag(first(author, "isBot", "bot"))
        text = as_text(message.get("content"))
        if embeds := as_objects(message.get("embeds")):
            # Many bots speak in embeds alone. Beside a text, an embed is mostly a link's preview.
            if by_person or text.strip():
                ignored.add("link previews and other embeds beside a message")
            else:
                text = "\n\n".join(filter(None, map(_embed, embeds)))
        if text.strip():
            # One webhook posts for many characters, so only the name tells them apart.
            name = as_name(author.get("nickname")) or as_name(first(author, "name", "username"))
            lines.append(Line(name=name or "Deleted account", by_person=by_person, takes=(text,)))
    return _chat(as_name(as_fields(fields.get("channel")).get("name")) or title, lines)


def _chat(title: str, lines: list[Line]) -> Chat:
    if not lines:
        raise UnreadableError("the chat has no messages with text")
    return Chat(title=title, lines=lines)


def _markdown(piece: object) -> str:
    if not isinstance(piece, dict):
        return as_text(piece)
    kind, text = as_text(piece.get("type")), as_text(piece.get("text"))
    if marker := _MARKERS.get(kind):
        # Markers must touch their words, and do not reach across lines.
        return re.sub(r"\S(?:.*\S)?", lambda line: f"{marker}{line[0]}{marker}", text)
    if kind == "pre":
        return f"```{as_name(piece.get('language'))}\n{text}\n```"
    if kind == "text_link" and piece.get("href"):
        return f"[{text}]({as_name(piece['href'])})"
    if kind == "blockquote":
        return "".join(f"> {line}" for line in text.splitlines(keepends=True))
    return text


def _embed(embed: Fields) -> str:
    parts = [as_text(embed.get("title")), as_text(embed.get("description"))]
    parts += [
        f"{as_name(row.get('name'))}: {as_text(row.get('value'))}" for row in as_objects(embed.get("fields"))
    ]
    return "\n".join(filter(None, parts))
