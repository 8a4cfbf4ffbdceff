"""Matches a proxy bot's copy with the post that it was made from.

A player posts, the proxy bot posts the text again through a webhook without the player's tags, and
deletes the original. The three events can come in any order, and only text and time link them.
"""

import asyncio
import re
import time
from collections.abc import Collection
from dataclasses import dataclass, field

import discord

from adapters.recent import Recent
from bot.events import PostId

PLURALKIT, TUPPERBOX = 466378653216014359, 431544605209788416

_APART = 10_000 << 22  # Ten seconds, in ids.
_KEEP_SECONDS = 30
_MOST_LAST_COPIES = 1000
_JUMP = re.compile(r"https://(?:\w+\.)?discord(?:app)?\.com/channels/\d+/\d+/(\d+)")
_LEADING_QUOTE = re.compile(r"\A(?:> .*\n)+")
_REPROXY = re.compile(r"(?i)pk[;!]\s*(reproxy|rp)\s")


def is_copy(message: discord.Message) -> bool:
    return message.webhook_id is not None and message.application_id in (PLURALKIT, TUPPERBOX)


def shown_reply(copy: discord.Message) -> PostId | None:
    """A webhook cannot reply, so a copy links to its target: in an embed, or in a quote above the text."""
    texts = [embed.description or "" for embed in copy.embeds if embed.type == "rich"]
    link = _JUMP.search("\n".join([*texts, *_LEADING_QUOTE.findall(copy.content)]))
    return int(link[1]) if link else None


@dataclass(eq=False)
class Note:
    """A person's post or a copy, for as long as its other half may still come."""

    message: discord.Message
    rest: str
    """Of an original, the text that no copy has taken. One post can become several copies."""
    arrived: float = field(default_factory=time.monotonic)
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    """It has been paired."""
    original: "Note | None" = None
    stands_for: PostId | None = None
    """Of a command to post a copy again under another name, that copy."""
    deleted: bool = False
    taken: bool = False
    """It has gone to the core."""


@dataclass
class _Latest:
    notes: dict[PostId, Note] = field(default_factory=dict)
    deleted: dict[PostId, float] = field(default_factory=dict)


class Pairing:
    """Tell it of events as they arrive. Nothing here waits."""

    def __init__(self) -> None:
        self._channels: dict[int, _Latest] = {}
        self._last_copies: Recent[tuple[int, int], discord.Message] = Recent(_MOST_LAST_COPIES)
        self._next_sweep = 0.0

    def posted(self, message: discord.Message) -> Note:
        recent = self._recent(message.channel.id)
        if message.id not in recent.notes:
            note = recent.notes[message.id] = Note(message, message.content)
            note.deleted = message.id in recent.deleted
            last = self._last_copies.get((message.channel.id, message.author.id))
            if last and _REPROXY.match(message.content):
                note.rest, note.stands_for = last.content, last.id
            self._match(recent, message.id)
        return recent.notes[message.id]

    def edited(self, message: discord.Message) -> None:
        if is_copy(message) and (note := self._recent(message.channel.id).notes.get(message.id)):
            note.message = message

    def deleted(self, channel_id: int, posts: Collection[PostId]) -> None:
        recent = self._recent(channel_id)
        for post in posts:
            recent.deleted[post] = time.monotonic()
            if note := recent.notes.get(post):
                note.deleted = True
                self._match(recent, post)

    def retracted(self, channel_id: int, posts: Collection[PostId]) -> list[PostId]:
        """Those of these deleted posts that do not live on as a copy."""
        notes = self._recent(channel_id).notes.values()
        copied = {note.original.stands_for or note.original.message.id for note in notes if note.original}
        return sorted(set(posts) - copied)

    def candidates(self, copy: Note) -> list[Note]:
        """The posts that the copy could have been made from, oldest first."""
        notes = self._recent(copy.message.channel.id).notes.values()
        return [note for note in notes if not is_copy(note.message) and _fits(note, copy.message)]

    def name_original(self, copy: Note, post: PostId) -> None:
        """Pair by the proxy bot's own word."""
        if original := self._recent(copy.message.channel.id).notes.get(post):
            self._pair(original, copy)

    def _match(self, recent: _Latest, news: PostId) -> None:
        """Look again at the copies that the post `news` could bear on."""
        for copy in (note for key, note in recent.notes.items() if 0 <= key - news < _APART):
            if is_copy(copy.message) and not copy.original and (found := self.candidates(copy)):
                # Two people may have said the same. Only the proxied post gets deleted.
                found = [note for note in found if note.deleted] or found
                if len({note.message.author.id for note in found}) == 1:
                    self._pair(min(found, key=lambda note: (note.settled.is_set(), len(note.rest))), copy)

    def _pair(self, original: Note, copy: Note) -> None:
        original.rest = original.rest.replace(_words(copy.message), "", 1)
        copy.original = original
        copy.settled.set()
        original.settled.set()
        self._last_copies[copy.message.channel.id, original.message.author.id] = copy.message

    def _recent(self, channel_id: int) -> _Latest:
        now = time.monotonic()
        if now > self._next_sweep:
            self._next_sweep, oldest = now + _KEEP_SECONDS / 3, now - _KEEP_SECONDS
            for recent in self._channels.values():
                recent.notes = {key: note for key, note in recent.notes.items() if note.arrived > oldest}
                recent.deleted = {key: when for key, when in recent.deleted.items() if when > oldest}
            self._channels = {key: each for key, each in self._channels.items() if each.notes or each.deleted}
        return self._channels.setdefault(channel_id, _Latest())


def _fits(original: Note, copy: discord.Message) -> bool:
    if not 0 < copy.id - original.message.id < _APART:
        return False
    # Only Tupperbox makes several copies of a post, and then one for each line with tags.
    if original.settled.is_set() and (copy.application_id != TUPPERBOX or "\n" not in original.rest):
        return False
    if words := _words(copy):
        return words in original.rest
    files = [file.filename for file in copy.attachments]
    return bool(files) and files == [file.filename for file in original.message.attachments]


def _words(copy: discord.Message) -> str:
    quote = _LEADING_QUOTE.match(copy.content)
    linked = quote and _JUMP.search(quote[0])
    return copy.content[quote.end() if quote and linked else 0 :].strip()
