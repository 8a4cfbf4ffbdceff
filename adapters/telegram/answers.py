"""Shows a command's answer. Its text is a notice like any other; a file is sent from here."""

import asyncio
from typing import Any

from telegram.error import RetryAfter, TelegramError

from adapters.telegram import drawing
from adapters.telegram.platform import replying_to, seconds_of, send_file
from adapters.telegram.transport import Api
from bot.delivery import markup
from bot.delivery.platform import Answer, File, View
from bot.events import Place, PostId
from bot.hub import Hub

_CAPTION_LENGTH = 1024
_FLOOD_WAITS = 3


async def show(api: Api, hub: Hub, place: Place, answer: Answer, quote: PostId | None) -> None:
    if answer.file:
        caption = _caption(answer)
        try:
            await _upload(api, place, answer.file, caption, quote)
        except TelegramError as error:
            answer = Answer(markup.escape(f"{answer.file.name} could not be sent: {error.message}"))
        else:
            if caption:
                return
    if answer.text or answer.buttons:
        await hub.announce(place, answer, quote)


def _caption(answer: Answer) -> dict[str, Any]:
    """Nothing, if the text needs a post of its own."""
    drawn = drawing.draw(View(answer.text))
    if answer.buttons or not answer.text.strip() or drawing.units(drawn["text"]) > _CAPTION_LENGTH:
        return {}
    return {"caption": drawn["text"], "caption_entities": drawn["entities"]}


async def _upload(api: Api, place: Place, file: File, caption: dict[str, Any], quote: PostId | None) -> None:
    extras = caption if quote is None else caption | {"reply_parameters": replying_to(quote)}
    for waits_left in reversed(range(_FLOOD_WAITS + 1)):
        try:
            await send_file(api, place, file, extras)
        except RetryAfter as error:
            if not waits_left:
                raise
            await asyncio.sleep(seconds_of(error))
        else:
            return
