"""Each kind of update as calls to the hub."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from telegram import (
    CallbackQuery,
    Chat,
    ChatMemberUpdated,
    Message,
    MessageReactionUpdated,
    ReactionTypeEmoji,
    Update,
    User,
)
from telegram.constants import CallbackQueryLimit
from telegram.error import TelegramError

from adapters.telegram import answers, drawing, ids, reading
from adapters.telegram.people import People, is_inside
from adapters.telegram.pieces import Pieces
from adapters.telegram.platform import TelegramPlatform
from adapters.telegram.polling import FIRST_PAUSE, LONGEST_PAUSE, Job
from adapters.telegram.reading import Reading
from adapters.telegram.transport import Api
from bot.commands.catalogue import GROUPS, find
from bot.delivery import markup
from bot.delivery.platform import Answer, bare_emoji
from bot.events import Posted, PostId, Request
from bot.hub import Hub
from bot.workers.share import UnavailableError

log = logging.getLogger(__name__)

_OUTAGE_PAUSE = 2
GLANCE_LENGTH = 60  # A toast fades in a few seconds; a longer text gets an alert, which stays.


class Router:
    def __init__(self, api: Api, hub: Hub, tasks: asyncio.TaskGroup, reactions: dict[str, str]) -> None:
        self._api = api
        self._hub = hub
        self._tasks = tasks
        self._people = People(api, hub)
        self._pieces = Pieces()
        reactions = {bare_emoji(emoji): command for emoji, command in reactions.items()}
        self.platform = TelegramPlatform(api, reactions, self._migrated)

    def plan(self, raw: dict[str, Any], missed: bool) -> Job | None:
        """Read an update at once, and return the part that has to wait for its chat's turn."""
        update = Update.de_json(raw, self._api)
        if (chat := update.effective_chat) is None:
            return None
        if chat.is_forum and chat.type == Chat.SUPERGROUP:
            self.platform.forums.add(chat.id)
        elif update.message:
            self.platform.forums.discard(chat.id)
        receipt = f"{ids.PLATFORM}:{self._api.id}:{update.update_id}"
        self._people.usernames.note(chat.id, update.effective_sender)
        if message := update.message:
            return self._message(message, receipt, missed)
        if message := update.edited_message:
            text = reading.read(message, self._api.bot).text
            edit = partial(self._hub.edited, ids.place_of_message(message), message.id, text)
            return Job((chat.id,), partial(persist, edit))
        if query := update.callback_query:
            return Job((chat.id,), partial(self._press, query, chat.id, receipt))
        if reaction := update.message_reaction:
            return Job((chat.id,), partial(self._react, reaction, receipt))
        if change := update.chat_member:
            return Job((chat.id,), partial(self._people.changed, change))
        # In a private chat it only means that the person has blocked or unblocked the bot.
        if (change := update.my_chat_member) and chat.type != Chat.PRIVATE:
            return Job((chat.id,), partial(self._own_status, change))
        return None

    async def _own_status(self, change: ChatMemberUpdated) -> None:
        self._people.admins.forget(change.chat.id)
        report = self._hub.joined_space if is_inside(change.new_chat_member) else self._hub.left_space
        await persist(partial(report, ids.space_of(change.chat.id)))

    def _message(self, message: Message, receipt: str, missed: bool) -> Job | None:
        chat, me = message.chat.id, self._api.bot
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            old, new = message.migrate_from_chat_id or chat, message.migrate_to_chat_id or chat
            return Job((old, new), partial(self._move, old, new))
        sender = message.sender_chat or message.from_user
        said, uploads = reading.read(message, me), reading.uploads(message, self._api)
        if sender is None or not (said.text or said.mentions_bot or uploads):
            return None
        place, reply = ids.place_of_message(message), reading.replied_to(message)
        posted = Posted(
            place=place,
            post=message.id,
            author=ids.person_of(sender, admin=isinstance(sender, Chat) and sender.id == chat),
            text=said.text,
            addressed=reading.addresses(message, said, me),
            uploads=uploads,
            reply_to=reply.id if reply else None,
            missed=missed,
        )
        # A forwarded command is a quotation, not an order.
        if said.command and not message.forward_origin and not _is_prose(said):
            if not is_our_command(message, said, me) or posted.author.bot:
                return None
            name = said.command.partition("@")[0]
            pieces = self._pieces.begin_command(message, posted, said.arguments)
            return Job((chat,), partial(self._command, message, sender, posted, name, pieces, receipt))
        return Job((chat,), partial(self._receive, self._pieces.link(message, posted)))

    async def _receive(self, posts: Sequence[Posted]) -> None:
        for posted in posts:
            await persist(partial(self._hub.receive, posted))

    async def _command(
        self,
        message: Message,
        sender: User | Chat,
        posted: Posted,
        name: str,
        pieces: list[str],
        receipt: str,
    ) -> None:
        text = await self._pieces.finish_command(message, posted, pieces)
        reply = reading.replied_to(message)
        request = await self._people.request(posted.place, sender, receipt)
        request, text = await self._people.aim(request, message, name, text)
        uploads = posted.uploads or (reading.uploads(reply, self._api) if reply else ())

        async def ask(request: Request) -> None:
            if answer := await self._hub.command(request, name, text):
                await self._show(request, answer, message.id)

        await self._until_slow(ask, replace(request, upload=next(iter(uploads), None)))

    async def _press(self, query: CallbackQuery, chat: int, receipt: str) -> None:
        message, spinning = query.message, True
        place = ids.place_of_message(message) if isinstance(message, Message) else ids.place_of(chat)
        toast: dict[str, Any] = {}

        async def ask(request: Request) -> None:
            if answer := await self._hub.press(request, query.data or ""):
                toast.update(_toast(answer) if spinning else {})
                if not toast:
                    await self._show(request, answer, message.message_id if message else None)

        try:
            await self._until_slow(ask, await self._people.request(place, query.from_user, receipt))
        finally:  # The button spins until it is answered.
            spinning = False
            self._soon("answerCallbackQuery", {"callback_query_id": query.id, **toast})

    async def _until_slow(self, ask: Callable[[Request], Awaitable[None]], request: Request) -> None:
        """Let slow work go on alone. Its update, unacknowledged, would in the end hold up every chat."""
        released = asyncio.Event()

        async def run() -> None:
            try:
                await ask(replace(request, on_slow_work=released.set))
            except Exception:
                log.exception("A Telegram command could not be answered")
            finally:
                released.set()

        self._tasks.create_task(run())
        await released.wait()

    async def _react(self, change: MessageReactionUpdated, receipt: str) -> None:
        chat, sender = change.chat.id, change.actor_chat or change.user
        before = {each.emoji for each in change.old_reaction if isinstance(each, ReactionTypeEmoji)}
        now = [each.emoji for each in change.new_reaction if isinstance(each, ReactionTypeEmoji)]
        added = (bare_emoji(emoji) for emoji in now if emoji not in before)
        # Most reactions are only feelings, and are not worth a look-up of the admins.
        emoji = next((each for each in added if each in self.platform.abilities.reactions), None)
        if emoji is None or sender is None:
            return
        request = await self._people.request(ids.place_of(chat), sender, receipt)
        request = replace(request, target=change.message_id)
        if await self._hub.react(request, emoji) and await self._people.admins.bot_may_delete(chat):
            whose = "user_id" if isinstance(sender, User) else "actor_chat_id"
            self._soon(
                "deleteMessageReaction", {"chat_id": chat, "message_id": change.message_id, whose: sender.id}
            )

    async def _show(self, request: Request, answer: Answer, quote: PostId | None) -> None:
        if answer.file and request.on_slow_work:
            request.on_slow_work()
        await answers.show(self._api, self._hub, request.place, answer, quote)

    async def _move(self, old: int, new: int) -> None:
        await persist(partial(self._hub.move_space, ids.space_of(old), ids.space_of(new)))

    def _migrated(self, old: int, new: int) -> None:
        # Not awaited: the delivery loop reports it from inside a write, and the move may wait for that.
        self._tasks.create_task(self._move(old, new))

    def _soon(self, method: str, parameters: dict[str, Any]) -> None:
        """Make a cosmetic call without holding up the chat."""

        async def call() -> None:
            try:
                await self._api.call(method, parameters)
            except TelegramError as error:
                log.debug("Telegram did not take %s: %s", method, error)

        self._tasks.create_task(call())


async def persist(store: Callable[[], Awaitable[object]]) -> None:
    """Repeat a write until the database takes it. Meanwhile Telegram keeps the update."""
    pause = FIRST_PAUSE
    while True:
        try:
            await store()
        except Exception as error:
            outage = isinstance(error, UnavailableError)
            if pause == FIRST_PAUSE and not outage:
                log.exception("Could not store a Telegram update; trying again until it works.")
            await asyncio.sleep(pause)
            pause = min(2 * pause, _OUTAGE_PAUSE if outage else LONGEST_PAUSE)
        else:
            return


def is_our_command(message: Message, said: Reading, me: User) -> bool:
    if addressee := said.command.partition("@")[2]:
        return f"@{addressee}" == me.name.lower()
    return bool(said.command) and (message.chat.type == Chat.PRIVATE or _is_known(said))


def _is_known(said: Reading) -> bool:
    return said.command in GROUPS or find(said.command, said.arguments) is not None


def _is_prose(said: Reading) -> bool:
    """Telegram marks "/me waves" as a command, but people write it as part of the story."""
    return "@" not in said.command and bool(said.arguments) and not _is_known(said)


def _toast(answer: Answer) -> dict[str, Any]:
    """The answer as a pop-up that only the presser sees, or nothing if it needs a post."""
    text = markup.parse(answer.text).text.strip()
    if (
        answer.buttons
        or answer.file
        or not 0 < drawing.units(text) <= CallbackQueryLimit.ANSWER_CALLBACK_QUERY_TEXT_LENGTH
    ):
        return {}
    return {"text": drawing.encodable(text), "show_alert": len(text) > GLANCE_LENGTH}
