"""Turns a Discord message into the text and files that the core reads."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial

import aiohttp
import discord

from adapters.discord.lanes import NETWORK_FAULTS
from adapters.discord.places import Own
from bot.events import Upload
from bot.session.intake import MAX_MESSAGE_CHARACTERS

PASTE_NAME = "message.txt"
"""Discord's client turns a paste that is too long for one message into a file of this name."""

_PASTE_BYTES = 4 * (MAX_MESSAGE_CHARACTERS + 2)  # Enough to tell that it is over, in any script.
_LOST = f"The long paste ({PASTE_NAME}) could not be downloaded."
_CUT = f"Only the start of the long paste was read: the limit is {MAX_MESSAGE_CHARACTERS:,} characters."
_TAG = re.compile(r"<(@[!&]?|#)(\d+)>|<a?(:\w+:)\d+>")
_DOWNLOAD_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=15, sock_read=15)
_REPLY = discord.MessageType.reply


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    addressed: bool
    """It mentions the bot or replies to it."""
    remark: str
    """What became of a paste that could not be read whole. It ends `text` too."""

    @property
    def lost(self) -> bool:
        return self.remark == _LOST


def is_written(message: discord.Message) -> bool:
    """False for what Discord posts by itself: joins, pins, boosts, thread notices, poll results."""
    return message.type in (discord.MessageType.default, _REPLY)


async def read(message: discord.Message, own: Own) -> Reading:
    """Waits only if the message has a paste to download."""
    if (file := paste(message)) is None:
        return glance(message, own)
    try:
        data = await _download(file.filename, file.url, _PASTE_BYTES)
    except OSError:
        return _remarked(glance(message, own), _LOST)
    reading = glance(message, own, data.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
    return reading if len(reading.text) <= MAX_MESSAGE_CHARACTERS else _remarked(reading, _CUT)


def glance(message: discord.Message, own: Own, pasted: str = "") -> Reading:
    """What can be read without a download."""
    content, mentioned = _without_tags(f"{message.content}\n{pasted}", message, own.user)
    for forwarded in message.message_snapshots:
        content += "".join(f"\n> {line}" for line in forwarded.content.splitlines())
    return Reading(content.strip(), mentioned or _replies_to(message, own), "")


def _remarked(reading: Reading, remark: str) -> Reading:
    ending = f"\n\n[{remark}]"
    text = reading.text[: MAX_MESSAGE_CHARACTERS - len(ending)] + ending
    return Reading(text.strip(), reading.addressed, remark)


def uploads(message: discord.Message) -> tuple[Upload, ...]:
    pasted = paste(message)
    return tuple(
        upload(file.filename, file.size, file.url) for file in message.attachments if file is not pasted
    )


def upload(name: str, size: int, url: str) -> Upload:
    return Upload(name, size, partial(_download, name, url, size))


def reply_target(message: discord.Message) -> int | None:
    # A forward has a reference too.
    return message.reference.message_id if message.reference and message.type is _REPLY else None


def _replies_to(message: discord.Message, own: Own) -> bool:
    # A reply with its ping switched off leaves us out of `message.mentions`.
    quoted = message.reference.resolved if message.reference else None
    return isinstance(quoted, discord.Message) and own.wrote(quoted)


def _without_tags(content: str, message: discord.Message, own_id: int) -> tuple[str, bool]:
    """The text with names for its tags, and whether one of the tags means the bot."""
    guild, content, mentioned = message.guild, content.strip(), False

    def name(tag: re.Match[str]) -> str:
        nonlocal mentioned
        if emoji := tag[3]:
            return emoji
        kind, target = tag[1], int(tag[2])
        if kind == "#":
            channel = guild.get_channel_or_thread(target) if guild else None
            return f"#{channel.name if channel else 'unknown'}"
        if kind == "@&":
            # The picker offers the bot's managed role under the bot's own name, and people take it.
            role = guild.get_role(target) if guild else None
            ours = bool(role and role.tags and role.tags.bot_id == own_id)
            shown = role.name if role else "unknown"
        else:
            user = discord.utils.get(message.mentions, id=target)
            ours = target == own_id
            shown = user.display_name if user else "unknown"
        mentioned |= ours
        # Inside a sentence the bot's name is one of its words.
        return "" if ours and (tag.start() == 0 or tag.end() == len(content)) else f"@{shown}"

    return _TAG.sub(name, content), mentioned


def paste(message: discord.Message) -> discord.Attachment | None:
    return discord.utils.get(message.attachments, filename=PASTE_NAME)


async def _download(name: str, url: str, most: int) -> bytes:
    # `Attachment.read` has no limit, and a file can be hundreds of megabytes.
    try:
        async with aiohttp.request("GET", url, timeout=_DOWNLOAD_TIMEOUT, raise_for_status=True) as reply:
            return await reply.content.readexactly(most)
    except asyncio.IncompleteReadError as shorter:
        return shorter.partial
    except NETWORK_FAULTS:
        # The address is signed, so it stays out of the error.
        raise OSError(f"Discord did not deliver {name}") from None
