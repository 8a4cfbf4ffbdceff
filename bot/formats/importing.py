"""Tell from a file's content whether it is a card, a lorebook, a chat, a draft or a backup, and read it."""

import asyncio
import gzip
import re
import zlib
from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from pathlib import PurePosixPath
from typing import Any, Final, NamedTuple

from bot.cast.macros import unsupported
from bot.cast.records import Book, Card
from bot.formats import card_files, chat_logs, chats
from bot.formats.books import book_from, find_book
from bot.formats.card_files import Unpacked
from bot.formats.card_png import SIGNATURE
from bot.formats.cards import is_card
from bot.formats.charx import card_member, open_archive
from bot.formats.drafts import draft_from
from bot.formats.imported import Backup, CardFile, Chat, Content, Imported
from bot.formats.isolation import parse_apart
from bot.formats.json_text import looks_like_json, read_values
from bot.formats.limits import (
    MAX_IMPORT_BYTES,
    MAX_IMPORT_UNPACKED_BYTES,
    MAX_SECONDS,
    MB,
    UnreadableError,
)
from bot.formats.text import read_text
from bot.formats.values import as_fields
from bot.transfer.threads import aside

__all__ = ["MAX_IMPORT_BYTES", "UnreadableError", "read_import"]

_GZIP: Final = b"\x1f\x8b"
_JPEG: Final = b"\xff\xd8\xff"
_ZIP_MEMBER: Final = b"PK\x03\x04"
_WANTED: Final = "a character card, a lorebook, a chat, a draft or a backup"
_REFUSALS: Final = {
    _JPEG: (
        "it is a JPEG picture with no character card inside; a card sent as a photo loses its data, "
        "so send it as a file"
    ),
    rb"GIF8[79]a|RIFF.{4}WEBP|BM.{4}\0{4}|II\*\0|MM\0\*|\0.{3}ftyp(avi[fs]|hei[cx]|mif1)": (
        "it is a picture with no character card inside; send the original PNG as a file"
    ),
    rb"\x89PNG": "the PNG is cut off or damaged; download or export it again",
    rb"%PDF-\d|\{\\rtf|\xd0\xcf\x11\xe0": (
        "it is a PDF, an RTF file, or an old or locked Office file; save it as .docx, Markdown or plain text"
    ),
    rb"7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\(\xb5/\xfd|.{257}ustar(\0|  \0)": (
        "it is an archive; unpack it and send the files themselves"
    ),
    rb"(?i)(\xef\xbb\xbf)?\s{0,1024}<(!doctype html|html)": (
        "it is a web page; export a chat as JSON, and download a card itself rather than its page"
    ),
    rb"version https://git-lfs": "it is a Git LFS pointer; download the file that it stands for",
}
_MACROS_LISTED: Final = 10


class _Word(NamedTuple):
    """A DOCX, which is left to a child process."""

    data: bytes


async def read_import(name: str, data: bytes, most_unpacked: int = MAX_IMPORT_UNPACKED_BYTES) -> Imported:
    """Read a file, or raise `UnreadableError`. `name` serves only as the title of what has none.

    `most_unpacked` is for gzip, which unlike a ZIP is held in memory whole.
    """
    if len(data) > MAX_IMPORT_BYTES:
        raise UnreadableError(f"it is larger than {MAX_IMPORT_BYTES // MB} MB; split it into smaller files")
    title = _title(name)
    ignored: set[str] = set()
    try:
        if data.startswith(_GZIP):
            data = await asyncio.to_thread(_gunzip, data, most_unpacked)
        found = await aside(_read, data, title, ignored)
    except MemoryError:
        raise UnreadableError("there is not enough memory for it; split it into smaller files") from None
    if isinstance(found, _Word):
        _, text = await parse_apart("word", found.data, MAX_SECONDS)
        found = await aside(draft_from, text.decode(), title)
    elif isinstance(found, Unpacked):
        avatar = await _avatar(found.picture, ignored)
        found = CardFile(card=found.card, spec=found.spec, avatar=avatar, original=found.original)
    if isinstance(found, CardFile | Book):
        await asyncio.to_thread(_note_macros, found.card if isinstance(found, CardFile) else found, ignored)
    return Imported(found, sorted(ignored))


def _title(name: str) -> str:
    stem = PurePosixPath(name.replace("\\", "/").removesuffix(".gz")).stem
    return " ".join(re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", stem).split()) or "Untitled"


def _read(data: bytes, title: str, ignored: set[str]) -> Content | Unpacked | _Word:
    if data.startswith(SIGNATURE):
        return card_files.from_png(data, ignored)
    if data.startswith((_ZIP_MEMBER, b"PK\x05\x06")) or (data.startswith(_JPEG) and _has_card_appended(data)):
        return _read_archive(data, ignored)
    for signature, reason in _REFUSALS.items():
        if re.match(signature, data, re.DOTALL):
            raise UnreadableError(reason)
    if looks_like_json(data):
        return _read_json(read_values(data), title, ignored)
    return draft_from(read_text(data), title)


def _gunzip(data: bytes, most: int) -> bytes:
    """A gzip file's own word for its size cannot be trusted, so it is measured before any is kept."""
    try:
        with gzip.GzipFile(fileobj=BytesIO(data)) as stream:
            while stream.read(MB):
                if stream.tell() > most:
                    way = "; whoever runs me can try forktale import" * (most < MAX_IMPORT_UNPACKED_BYTES)
                    raise UnreadableError(f"it unpacks to more than {most // MB} MB{way}")
            size = stream.tell()
            stream.seek(0)
            return stream.read(size)  # Without a size, it would be held twice.
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadableError("the archive is cut off or damaged; download or export it again") from error


def _has_card_appended(jpeg: bytes) -> bool:
    """Four bytes of a large photo may spell a ZIP's mark by chance."""
    return b"\xff\xd9" + _ZIP_MEMBER in jpeg or (_ZIP_MEMBER in jpeg and b"card.json" in jpeg)


def _read_archive(data: bytes, ignored: set[str]) -> Unpacked | _Word:
    with open_archive(data) as archive:
        names = archive.namelist()
        if card_member(archive) is None:
            if any(name.startswith("word/document") for name in names):
                if any(name.startswith("word/media/") for name in names):
                    ignored.add("pictures")
                if "word/comments.xml" in names:
                    ignored.add("comments in the margin")
                return _Word(data)
            if "mimetype" in names or "[Content_Types].xml" in names:
                raise UnreadableError("it is a document, but not a Word one; save it as .docx or plain text")
        return card_files.from_charx(archive, data, ignored)


def _read_json(values: Iterator[Any], title: str, ignored: set[str]) -> Content | Unpacked:
    value = next(values)
    fields = as_fields(value)
    if "forktale_backup" in fields:
        return _backup(chain([value], values))
    if not is_card(value) and chats.is_tavern_line(value) and "messages" not in fields:
        return chats.tavern_chat(chain([value], values), title, ignored)
    for following in values:
        # A header may have lost every field that marks it as one.
        if chats.is_tavern_line(following):
            return chats.tavern_chat(chain([following], values), title, ignored)
        raise UnreadableError("it is JSON Lines, but not a SillyTavern chat or a Forktale backup")
    if is_card(value) and not (fields.get("entries") and find_book(value)):
        return card_files.from_json(value, ignored)
    if (chat := _chat(value, title, ignored)) is not None:
        return chat
    if (book := find_book(value)) is not None:
        return book_from(book, title, ignored)
    raise UnreadableError(f"it is JSON of an unknown kind; send {_WANTED}")


def _chat(value: Any, title: str, ignored: set[str]) -> Chat | None:
    fields = as_fields(value)
    if fields.get("type") in ("risuChat", "risuAllChats"):
        return chats.risu_chat(fields, title)
    if "histories" in as_fields(fields.get("histories")):
        return chats.character_ai_chat(fields, title)
    if chat_logs.is_telegram_log(fields):
        return chat_logs.telegram_chat(fields, title, ignored)
    if chat_logs.is_discord_log(fields):
        return chat_logs.discord_chat(fields, title, ignored)
    # The lines of a SillyTavern chat, saved as one list.
    header, lines = ([fields], fields.get("messages")) if chats.is_tavern_line(fields) else ([], value)
    if isinstance(lines, list) and any(map(chats.is_tavern_line, lines[:2])):
        return chats.tavern_chat(chain(header, lines), title, ignored)
    return None


def _backup(values: Iterator[Any]) -> Backup:
    records = []
    for number, value in enumerate(values, 1):
        if not isinstance(value, dict):
            raise UnreadableError(f"record {number:,} of the backup is damaged; export it again")
        records.append(value)
    return Backup(records)


async def _avatar(picture: bytes | None, ignored: set[str]) -> bytes | None:
    if not picture:
        return None
    try:
        _, avatar = await parse_apart("avatar", picture, MAX_SECONDS)
    except UnreadableError:
        ignored.add("the avatar, which is damaged or too large")
        return None
    return avatar


def _note_macros(source: Card | Book, ignored: set[str]) -> None:
    names = sorted({name for text in _prompt_texts(source) for name in unsupported(text)})
    if names:
        more = f" and {len(names) - _MACROS_LISTED:,} more" if len(names) > _MACROS_LISTED else ""
        ignored.add(f"unsupported macros: {', '.join(name[:40] for name in names[:_MACROS_LISTED])}{more}")


def _prompt_texts(source: Card | Book) -> Iterator[str]:
    if isinstance(source, Book):
        for entry in source.entries:
            yield from (entry.content, *entry.keys, *entry.secondary_keys)
        return
    yield from (source.description, source.personality, source.scenario, source.examples)
    yield from (source.system_prompt, source.post_history, source.depth_prompt)
    yield from (*source.greetings, *source.group_greetings)
    if source.book:
        yield from _prompt_texts(source.book)
