"""What a message says: its Markdown, its command, whether it addresses the bot, and its files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from telegram import Bot, Chat, Message, MessageEntity, User
from telegram.error import TelegramError

from adapters.telegram import rich
from adapters.telegram.drawing import ENTITY_TYPES
from bot.delivery import markup
from bot.delivery.markup import Span, Styled
from bot.events import Upload

_STYLES = {kind: style for style, kind in ENTITY_TYPES.items()} | {
    "expandable_blockquote": markup.Style.QUOTE
}
_AFTER_MENTION = re.compile(r"[,:]?[ \t]*")


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    """Markdown, without mentions of the bot."""
    mentions_bot: bool
    command: str = ""
    """A leading `/name` or `/name@bot`, in lower case and without the slash."""
    arguments: str = ""


@dataclass(frozen=True, slots=True)
class Mention:
    """Someone named among a command's arguments, with the plain text around them."""

    before: str
    words: str
    after: str
    user: User | None
    """Given only for someone who was picked by name, and not by @username."""


def read(message: Message, me: User) -> Reading:
    text, entities = _content(message)
    encoded = text.encode("utf-16-le")

    def index(offset: int) -> int:
        return len(encoded[: 2 * offset].decode("utf-16-le", "ignore"))

    spans: list[Span] = []
    mentions: list[tuple[int, int]] = []
    command_end = 0
    for entity in entities:
        start, end = index(entity.offset), index(entity.offset + entity.length)
        if entity.type == MessageEntity.BOT_COMMAND and start == 0:
            command_end = end
        elif _names(entity, text[start:end], me):
            after = _AFTER_MENTION.match(text, end)
            mentions.append((start, after.end() if after else end))
        elif style := _STYLES.get(entity.type):
            spans.append(Span(style, start, end, entity.url or entity.language or ""))
    whole = _markdown(text, spans, mentions)
    if not command_end:
        return Reading(whole, bool(mentions))
    arguments = _markdown(text, spans, [(0, command_end)])
    return Reading(whole, bool(mentions), text[1:command_end].lower(), arguments)


def first_mention(command: Message) -> Mention | None:
    text, entities = _content(command)
    encoded, arguments = text.encode("utf-16-le"), 0
    for entity in entities:
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        if entity.type == MessageEntity.BOT_COMMAND and start == 0:
            arguments = end
        elif entity.type in (MessageEntity.MENTION, MessageEntity.TEXT_MENTION):
            parts = encoded[arguments:start], encoded[start:end], encoded[end:]
            before, words, after = (part.decode("utf-16-le", "ignore").strip() for part in parts)
            return Mention(before, words, after.lstrip(",: "), entity.user)
    return None


def replied_to(message: Message) -> Message | None:
    """In a topic, a message that replies to nothing arrives as a reply to the topic's creation."""
    reply = message.reply_to_message
    if reply is None or reply.forum_topic_created:
        return None
    return None if message.is_topic_message and reply.id == message.message_thread_id else reply


def addresses(message: Message, said: Reading, me: User) -> bool:
    reply = replied_to(message)
    return (
        message.chat.type == Chat.PRIVATE
        or said.mentions_bot
        or (reply is not None and reply.from_user == me)
    )


def uploads(message: Message, bot: Bot) -> tuple[Upload, ...]:
    if document := message.document:
        name = document.file_name or "file"
        return (Upload(name, document.file_size or 0, partial(_download, bot, document.file_id)),)
    if message.photo:
        photo = max(message.photo, key=lambda size: size.width * size.height)
        return (Upload("photo.jpg", photo.file_size or 0, partial(_download, bot, photo.file_id)),)
    return ()


async def _download(bot: Bot, file_id: str) -> bytes:
    try:
        file = await bot.get_file(file_id)
        if not file.file_path:
            raise OSError("Telegram no longer has the file")
        return bytes(await file.download_as_bytearray())
    except TelegramError as error:
        raise OSError(error.message) from None


def _content(message: Message) -> tuple[str, Sequence[MessageEntity]]:
    if message.text:
        return message.text, message.entities
    if blocks := message.api_kwargs.get("rich_message"):
        return rich.flatten(blocks)
    if message.sticker:
        return message.sticker.emoji or "", ()
    return message.caption or "", message.caption_entities


def _names(entity: MessageEntity, words: str, me: User) -> bool:
    if entity.type == MessageEntity.MENTION:
        return words.lower() == me.name.lower()
    return entity.user is not None and entity.user.id == me.id


def _markdown(text: str, spans: Sequence[Span], cuts: Sequence[tuple[int, int]]) -> str:
    """Take the ranges `cuts`, which are in order, out of the text, and put the markers back in."""
    for start, end in reversed(cuts):
        text = text[:start] + text[end:]

    def moved(index: int) -> int:
        return index - sum(min(index, end) - start for start, end in cuts if start < index)

    shifted = (Span(span.style, moved(span.start), moved(span.end), span.detail) for span in spans)
    kept = tuple(span for span in shifted if span.start < span.end)
    # Markers that Telegram left alone, such as a typed *action*, are Markdown as they stand.
    return (markup.write(Styled(text, kept)) if kept else text).strip()
