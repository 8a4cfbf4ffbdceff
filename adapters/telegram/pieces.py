"""Long pastes and albums, which arrive as several messages with no end marker."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import timedelta

from telegram import Message

from adapters.telegram.drawing import MAX_TEXT, units
from bot.events import Posted

# Apps prefer to cut at a paragraph or a space, so a piece can be well short of the limit.
LONG_PIECE = MAX_TEXT // 2
# Two texts this short would have gone as one. The margin is for markers that became entities.
FITS_UNCUT = MAX_TEXT - 500
# Measured on Telegram's clock, in whole seconds, so that it also holds for a backlog.
PASTE_GAP = timedelta(seconds=2)
KEEP_SECONDS = 10.0
COMMAND_WAIT_SECONDS = 1.2


@dataclass(slots=True)
class _Series:
    last: Message
    addressed: bool = False
    passed_over: list[Posted] = field(default_factory=list)
    """Pieces that did not address the bot, so that the core may not have kept them."""
    arguments: list[str] | None = None
    """The pieces so far, if the first was a command."""


class Pieces:
    """Call it in the order in which messages arrive."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, str], _Series] = {}

    def link(self, message: Message, posted: Posted) -> list[Posted]:
        """What to hand to the core for this message, marked so that it joins the pieces."""
        series = self._open.pop(_key(posted), None)
        if series and _follows(message, series.last):
            posted = replace(posted, continues=series.last.id, addressed=posted.addressed or series.addressed)
        else:
            series = _Series(message)
        if _unfinished(message):
            posted = replace(posted, unfinished=True)
            self._keep(_key(posted), series, message)
        if series.arguments is not None:
            series.arguments.append(posted.text)
            return []
        if not posted.addressed:
            series.passed_over.append(posted)
            return [posted]
        earlier, series.passed_over, series.addressed = series.passed_over, [], True
        return [*(replace(piece, addressed=True) for piece in earlier), posted]

    def begin_command(self, message: Message, posted: Posted, arguments: str) -> list[str]:
        """The command's text as a list, which grows if the rest of a long paste arrives."""
        pieces = [arguments]
        self._open.pop(_key(posted), None)
        if _long(message):
            self._keep(_key(posted), _Series(message, arguments=pieces), message)
        return pieces

    async def finish_command(self, message: Message, posted: Posted, pieces: list[str]) -> str:
        seen = 0
        while _long(message) and len(pieces) > seen:
            seen = len(pieces)
            await asyncio.sleep(COMMAND_WAIT_SECONDS)
        if (series := self._open.get(_key(posted))) and series.arguments is pieces:
            del self._open[_key(posted)]
        return "\n".join(pieces)

    def _keep(self, key: tuple[str, str], series: _Series, message: Message) -> None:
        series.last = message
        self._open[key] = series
        asyncio.get_running_loop().call_later(KEEP_SECONDS, self._expire, key, message)

    def _expire(self, key: tuple[str, str], last: Message) -> None:
        if (series := self._open.get(key)) and series.last is last:
            del self._open[key]


def _key(posted: Posted) -> tuple[str, str]:
    return posted.place.channel, posted.author.id


def _long(message: Message) -> bool:
    return units(message.text or "") >= LONG_PIECE


def _unfinished(message: Message) -> bool:
    return message.media_group_id is not None or _long(message)


def _follows(message: Message, last: Message) -> bool:
    if last.media_group_id:
        return message.media_group_id == last.media_group_id
    if message.text is None or message.date - last.date > PASTE_GAP:
        return False
    return units(last.text or "") + units(message.text) > FITS_UNCUT
