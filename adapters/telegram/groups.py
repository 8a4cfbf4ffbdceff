"""Finds the groups that the bot left or came back to, when it was down for longer than updates are kept."""

import asyncio
import logging

from telegram import ChatMember
from telegram.error import Forbidden, TelegramError

from adapters.telegram import ids
from adapters.telegram.admins import LOOKUP_SECONDS
from adapters.telegram.people import is_inside
from adapters.telegram.transport import Api
from bot.hub import Hub

log = logging.getLogger(__name__)

SECONDS_A_CALL = 1.0  # The core's budget leaves one of Telegram's 30 calls a second.
_REMOVED = ("bot was kicked", "group chat was deleted")


async def check_all(api: Api, hub: Hub) -> None:
    try:
        places = [place for place, _ in await hub.channels(ids.PLATFORM) if not place.private]
        for chat in dict.fromkeys(ids.address_of(place)[0] for place in places):
            await asyncio.sleep(SECONDS_A_CALL * hub.share.total)
            if (present := await _is_present(api, chat)) is not None:
                await (hub.joined_space if present else hub.left_space)(ids.space_of(chat))
    except Exception:
        log.exception("Could not check which Telegram groups the bot is still in.")


async def _is_present(api: Api, chat: int) -> bool | None:
    """None unless it is certain: another bot's token, or an outage, must not erase anything."""
    try:
        raw = await api.call("getChatMember", {"chat_id": chat, "user_id": api.id}, LOOKUP_SECONDS)
    except Forbidden as error:
        return False if any(phrase in error.message.lower() for phrase in _REMOVED) else None
    except TelegramError:
        return None
    return is_inside(ChatMember.de_json(raw, api)) or None
