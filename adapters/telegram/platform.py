"""Telegram as the core's `Platform`."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any

import orjson
from telegram import InputFile
from telegram.error import BadRequest, ChatMigrated, Forbidden, RetryAfter, TelegramError

from adapters.recent import Recent
from adapters.telegram import drawing, ids
from adapters.telegram.transport import Api
from bot.delivery import splitting
from bot.delivery.platform import (
    Abilities,
    File,
    FloodWaitError,
    Pace,
    PostGoneError,
    Rate,
    RejectedError,
    UnreachableError,
    View,
)
from bot.events import Opening, Place, PostId

PRIVATE_RATES = (Rate(10, 10),)
GROUP_RATES = (Rate(10, 10), Rate(20, 60))
UPLOAD_BYTES = 50_000_000
UPLOAD_SECONDS = 300
REMEMBERED_POSTS = 4096
TOPIC_NAME_LENGTH = 128
SUPERGROUPS_BELOW = -(10**12)  # A supergroup's id is this, less the number in its links.

# Telegram tells its 400s apart only by their wording.
_BAD_ENTITY = ("entit", "wrong http url", "url host is empty", "unsupported url protocol")
_GONE = ("message to edit not found", "message can't be edited", "message_id_invalid")


class TelegramPlatform:
    name = ids.PLATFORM

    def __init__(self, api: Api, reactions: Mapping[str, str], migrated: Callable[[int, int], None]) -> None:
        """`migrated` hears the old and the new id when a call finds that a group has been upgraded."""
        self.abilities = Abilities(
            overall=Rate(29, 1),
            row_width=drawing.ROW_WIDTH,
            file_bytes=UPLOAD_BYTES,
            hears_deletions=False,
            reactions=reactions,
        )
        self.forums: set[int] = set()
        """The chats that have topics, as their latest updates said."""
        self._api = api
        self._migrated = migrated
        self._shown: Recent[tuple[int, PostId], int] = Recent(REMEMBERED_POSTS)

    def pace(self, place: Place) -> Pace:
        return Pace(place.space, PRIVATE_RATES, 1.5) if place.private else Pace(place.space, GROUP_RATES, 4)

    def split(self, text: str) -> list[str]:
        return splitting.split(text, drawing.fits)

    def link(self, place: Place, post: PostId) -> str | None:
        chat, topic = ids.address_of(place)
        if chat >= SUPERGROUPS_BELOW:
            return None  # Posts in private chats and basic groups have no address.
        thread = f"{topic}/" if topic else ""
        return f"https://t.me/c/{SUPERGROUPS_BELOW - chat}/{thread}{post}"

    async def post(self, place: Place, view: View, key: str) -> PostId:
        chat, topic = ids.address_of(place)
        where: dict[str, Any] = {"chat_id": chat, "message_thread_id": topic}
        if view.quote:
            where["reply_parameters"] = replying_to(view.quote)
            # A reply always notifies the quoted person; the nearest to no ping is a silent one.
            where["disable_notification"] = not place.private
        content = drawing.draw(view)
        with self._errors(chat):
            post: PostId = (await self._write("sendMessage", where, content, view))["message_id"]
        self._shown[chat, post] = _digest(content)
        return post

    async def post_file(self, place: Place, file: File) -> PostId:
        with self._errors(ids.address_of(place)[0]):
            return await send_file(self._api, place, file, {})

    async def revise(self, place: Place, post: PostId, view: View) -> None:
        chat, _ = ids.address_of(place)
        content = drawing.draw(view)
        # Different views can look the same, and Telegram refuses an edit that changes nothing.
        # The entry is popped because after a failed edit nobody knows what the post shows.
        if self._shown.pop((chat, post), None) != _digest(content):
            with self._errors(chat):
                try:
                    await self._write("editMessageText", {"chat_id": chat, "message_id": post}, content, view)
                except BadRequest as error:
                    if _says(error, *_GONE):
                        raise PostGoneError from None
                    if not _says(error, "message is not modified"):
                        raise
        self._shown[chat, post] = _digest(content)

    async def remove(self, place: Place, post: PostId) -> None:
        chat, _ = ids.address_of(place)
        self._shown.pop((chat, post), None)
        with self._errors(chat):
            try:
                await self._api.call("deleteMessage", {"chat_id": chat, "message_id": post})
            except BadRequest as error:
                if not _says(error, "message to delete not found"):
                    raise

    async def typing(self, place: Place) -> None:
        chat, topic = ids.address_of(place)
        action = {"chat_id": chat, "message_thread_id": topic, "action": "typing"}
        with self._errors(chat):
            await self._api.call("sendChatAction", action, seconds=5)

    async def opening(self, place: Place) -> Opening | None:
        return None  # A topic starts from a title, not from a post.

    async def open_thread(self, place: Place, title: str) -> Place | None:
        chat, _ = ids.address_of(place)
        if chat not in self.forums:
            return None
        name = drawing.encodable(title.strip()[:TOPIC_NAME_LENGTH]) or "…"
        with contextlib.suppress(RejectedError), self._errors(chat):  # It needs the Manage Topics right.
            topic = await self._api.call("createForumTopic", {"chat_id": chat, "name": name})
            return ids.place_of(chat, topic["message_thread_id"])
        return None

    async def _write(self, method: str, where: dict[str, Any], content: dict[str, Any], view: View) -> Any:
        try:
            return await self._api.call(method, where | content)
        except BadRequest as error:
            if not (content["entities"] and _says(error, *_BAD_ENTITY)):
                raise
        return await self._api.call(method, where | drawing.draw(view, plain=True))

    @contextlib.contextmanager
    def _errors(self, chat: int) -> Iterator[None]:
        try:
            yield
        except RetryAfter as error:
            raise FloodWaitError(seconds_of(error)) from None
        except ChatMigrated as error:
            # The old id never works again. What is owed is delivered once the space has moved.
            self._migrated(chat, error.new_chat_id)
            raise RejectedError(error.message) from None
        except (BadRequest, Forbidden) as error:
            raise RejectedError(error.message) from None
        except TelegramError as error:
            raise UnreachableError(error.message) from None


async def send_file(api: Api, place: Place, file: File, extras: dict[str, Any]) -> PostId:
    chat, topic = ids.address_of(place)
    document = InputFile(file.data, drawing.encodable(file.name))
    call = {"chat_id": chat, "message_thread_id": topic, "document": document, **extras}
    post: PostId = (await api.call("sendDocument", call, UPLOAD_SECONDS))["message_id"]
    return post


def replying_to(post: PostId) -> dict[str, Any]:
    return {"message_id": post, "allow_sending_without_reply": True}


def seconds_of(error: RetryAfter) -> float:
    wait = error.retry_after
    return wait.total_seconds() if isinstance(wait, timedelta) else wait


def _says(error: BadRequest, *phrases: str) -> bool:
    return any(phrase in error.message.lower() for phrase in phrases)


def _digest(content: dict[str, Any]) -> int:
    return hash(orjson.dumps(content))
