"""Whom an @username means. The Bot API cannot look one up, so those seen in each group are remembered."""

from contextlib import suppress

from telegram import Chat, User
from telegram.error import TelegramError

from adapters.recent import Recent
from adapters.telegram.admins import LOOKUP_SECONDS
from adapters.telegram.transport import Api

REMEMBERED = 10_000


class Usernames:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._seen: Recent[tuple[int, str], User | Chat] = Recent(REMEMBERED)

    def note(self, chat: int, sender: User | Chat | None) -> None:
        if sender and sender.username:
            self._seen[chat, sender.username.lower()] = sender

    async def find(self, chat: int, username: str) -> User | Chat | None:
        found = self._seen.get((chat, username.lower()))
        if isinstance(found, User):
            # A username can pass to someone else. Only a bot that is an admin is sure of an answer.
            with suppress(TelegramError):
                asked = {"chat_id": chat, "user_id": found.id}
                member = await self._api.call("getChatMember", asked, LOOKUP_SECONDS)
                if member["user"].get("username", "").lower() != username.lower():
                    return None
        return found
