"""The long poll. Telegram keeps an update until we acknowledge it, and we do so only once it is stored."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from telegram.error import Conflict, InvalidToken, RetryAfter, TelegramError

from adapters.telegram.platform import seconds_of
from adapters.telegram.transport import Api
from bot import metrics
from bot.errors import SetupError

log = logging.getLogger(__name__)

WRONG_TOKEN = (
    "Telegram refused the token: copy it again from @BotFather into [telegram] token or TELEGRAM_TOKEN."
)
OTHER_POLLER = "Another program is using this Telegram token: stop it, or give Forktale a bot of its own."

# Telegram remembers the last list it was given, and its default leaves out reactions and members.
UPDATE_KINDS = [
    "message",
    "edited_message",
    "callback_query",
    "message_reaction",
    "chat_member",
    "my_chat_member",
]
BATCH = 100
POLL_SECONDS = 30
# Asked again for the same offset any sooner, Telegram hands out only the first update.
REPEAT_SECONDS = 0.55
BATCH_GRACE_SECONDS = 0.05
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0
NEWCOMER_SECONDS, NEWCOMER_CONFLICTS = 60.0, 3


@dataclass(frozen=True, slots=True)
class Job:
    """The work for one update. It starts after all earlier work for the same chats has ended."""

    chats: tuple[int, ...]
    run: Callable[[], Awaitable[None]]


class Turns:
    """Starts each update's job, behind those of its chats."""

    def __init__(self, tasks: asyncio.TaskGroup, plan: Callable[[dict[str, Any], bool], Job | None]) -> None:
        self._tasks = tasks
        self._plan = plan
        self._latest: dict[int, asyncio.Task[None]] = {}

    def start(self, update: dict[str, Any], missed: bool) -> asyncio.Task[None] | None:
        try:
            job = self._plan(update, missed)
        except Exception:
            log.exception("Skipped Telegram update %d, which could not be read", update["update_id"])
            return None
        if job is None:
            return None
        earlier = [self._latest[chat] for chat in job.chats if chat in self._latest]
        task = self._tasks.create_task(self._work(update["update_id"], job, earlier))
        self._latest.update(dict.fromkeys(job.chats, task))
        task.add_done_callback(partial(self._release, job.chats))
        return task

    async def _work(self, number: int, job: Job, earlier: list[asyncio.Task[None]]) -> None:
        if earlier:
            await asyncio.wait(earlier)
        try:
            await job.run()
        except Exception:
            log.exception("Skipped Telegram update %d, which could not be handled", number)

    def _release(self, chats: tuple[int, ...], task: asyncio.Task[None]) -> None:
        for chat in chats:
            if self._latest.get(chat) is task:
                del self._latest[chat]


class Poller:
    def __init__(
        self,
        api: Api,
        tasks: asyncio.TaskGroup,
        plan: Callable[[dict[str, Any], bool], Job | None],
        must_pause: Callable[[], bool],
    ) -> None:
        """`plan` gets each update once, in order, and whether it was already waiting at the start."""
        self._api, self._must_pause = api, must_pause
        self._turns = Turns(tasks, plan)
        self._unacknowledged: dict[int, asyncio.Task[None] | None] = {}
        self._started = self._asked = time.monotonic()
        self._conflicts = 0
        metrics.sink.watch_queue("telegram_events", lambda: len(self._unfinished()))

    async def run(self) -> None:
        offset: int | None = None
        backlog = True
        while True:
            updates = await self._fetch(offset, 0 if backlog else POLL_SECONDS)
            # Ids restart at random after a quiet week, so a small one is not taken for an old one.
            self._unacknowledged = {
                number: task
                for number, task in self._unacknowledged.items()
                if updates and number >= (offset or 0)
            }
            for update in updates:
                if update["update_id"] not in self._unacknowledged:
                    self._unacknowledged[update["update_id"]] = self._turns.start(update, backlog)
            if updates:
                offset = await self._next_offset(offset)
            else:
                offset = None
                if not backlog:
                    await asyncio.sleep(self._until_repeat())
            backlog = backlog and len(updates) == BATCH

    async def _next_offset(self, previous: int | None) -> int:
        """Wait until a poll is worth making. It will return whatever is unfinished once more."""
        if unfinished := self._unfinished():
            await asyncio.wait(unfinished.values(), timeout=BATCH_GRACE_SECONDS)
        if self._first_unfinished() == previous:
            # One chat is slow. Look past it now and then, so that the others go on.
            if slow := self._unacknowledged.get(previous):
                await asyncio.wait([slow], timeout=self._until_repeat())
            else:
                await asyncio.sleep(self._until_repeat())
        return self._first_unfinished()

    def _first_unfinished(self) -> int:
        return min(self._unfinished(), default=max(self._unacknowledged) + 1)

    def _unfinished(self) -> dict[int, asyncio.Task[None]]:
        return {number: task for number, task in self._unacknowledged.items() if task and not task.done()}

    def _until_repeat(self) -> float:
        return max(0.0, self._asked + REPEAT_SECONDS - time.monotonic())

    async def _fetch(self, offset: int | None, wait: int) -> list[dict[str, Any]]:
        request = {"offset": offset, "limit": BATCH, "timeout": wait, "allowed_updates": UPDATE_KINDS}
        pause, failed = FIRST_PAUSE, False
        while True:
            while self._must_pause():  # noqa: ASYNC110
                await asyncio.sleep(FIRST_PAUSE)
            self._asked = time.monotonic()
            try:
                updates: list[dict[str, Any]] = await self._api.call("getUpdates", request, wait + 15)
            except InvalidToken:
                raise SetupError(WRONG_TOKEN) from None
            except RetryAfter as error:
                pause = seconds_of(error)
            except Conflict as error:
                await self._settle(error)
            except TelegramError as error:
                if not failed:
                    log.warning("Lost the connection to Telegram (%s); trying again until it is back.", error)
                failed = True
            else:
                if failed:
                    log.info("The connection to Telegram is back.")
                return updates
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    async def _settle(self, conflict: Conflict) -> None:
        if "webhook is active" in conflict.message:
            try:
                await self._api.delete_webhook()
            except TelegramError as error:
                log.warning("Could not remove this bot's Telegram webhook, which blocks polling: %s", error)
            else:
                log.warning("Removed this bot's Telegram webhook, because Forktale polls for updates.")
            return
        # Two pollers oust each other in turn. The newcomer gives way, so that the other keeps serving.
        self._conflicts += 1
        if self._conflicts >= NEWCOMER_CONFLICTS and time.monotonic() - self._started < NEWCOMER_SECONDS:
            raise SetupError(OTHER_POLLER) from None
        log.warning(OTHER_POLLER)
