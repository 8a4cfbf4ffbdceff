"""Who administers a group, remembered briefly."""

import logging
import time
from typing import Any

from telegram import Chat, User
from telegram.error import TelegramError

from adapters.recent import Recent
from adapters.telegram.transport import Api

log = logging.getLogger(__name__)

FRESH_SECONDS = 30.0
UNTOLD_SECONDS = 2.0  # Telegram tells of a change of admins only if the bot is one.
RETRY_SECONDS = 5.0
LOOKUP_SECONDS = 5.0
REMEMBERED_CHATS = 2048


class Admins:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: Recent[int, tuple[float, dict[int, bool]]] = Recent(REMEMBERED_CHATS)

    async def include(self, chat: int, sender: User | Chat) -> bool:
        if isinstance(sender, Chat):
            return sender.id == chat  # Only an admin can post in the group's own name.
        return sender.id in await self._of(chat)

    async def bot_may_delete(self, chat: int) -> bool:
        return (await self._of(chat)).get(self._api.id, False)

    def forget(self, chat: int) -> None:
        self._known.pop(chat, None)

    async def _of(self, chat: int) -> dict[int, bool]:
        """Each admin, and whether they may delete messages."""
        if chat > 0:
            return {}
        expires, admins = self._known.get(chat, (0.0, {}))
        if time.monotonic() < expires:
            return admins
        try:
            # getChatMember would be smaller, but only a bot that is an admin can rely on it.
            found: list[dict[str, Any]] = await self._api.call(
                "getChatAdministrators", {"chat_id": chat}, LOOKUP_SECONDS
            )
        except TelegramError as error:
            log.warning("Could not look up the admins of Telegram chat %d: %s", chat, error)
            admins, keep = {}, RETRY_SECONDS
        else:
            admins = {each["user"]["id"]: each.get("can_delete_messages", False) for each in found}
            keep = FRESH_SECONDS if self._api.id in admins else UNTOLD_SECONDS
        self._known[chat] = (time.monotonic() + keep, admins)
        return admins
