"""Telegram's queue of updates, as `getUpdates` or a webhook gets it."""

import asyncio
import contextlib
import copy
import random
import time
from urllib.parse import urlsplit

import aiohttp

from tests.emulators.telegram_rules import ApiError

OTHER_POLLER = (
    "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running"
)
WEBHOOK_ACTIVE = (
    "Conflict: can't use getUpdates method while webhook is active; "
    "use deleteWebhook to delete the webhook first"
)


def _chat_of(update: dict) -> int:
    _, about = update.values()
    return about.get("message", about)["chat"]["id"]


class UpdateQueue:
    def __init__(self) -> None:
        self.waiting: list[dict] = []
        self.acknowledged: list[dict] = []
        self.webhook = False
        self.rival = False  # Another program polls with the same token.
        self._allowed: list[str] = []
        self._next_id = 41
        self._previous = (0, 0.0)
        self._poll: asyncio.Future[bool] | None = None
        self.webhook_urls: list[str] = []  # A test may list several, as a load balancer would.
        self._secret = ""
        self._senders: dict[int, asyncio.Task[None]] = {}
        self._client: aiohttp.ClientSession | None = None

    def push(self, kind: str, payload: dict) -> None:
        if kind in (self._allowed or ("message", "edited_message", "callback_query", "my_chat_member")):
            self.waiting.append({"update_id": self._next_id, kind: copy.deepcopy(payload)})
            self._next_id += 1
            self._wake(ousted=False)
            self._send_waiting()

    def set_webhook(self, call: dict) -> None:
        if urlsplit(call["url"]).hostname != "127.0.0.1":
            raise ApiError(400, "Bad Request: bad webhook: Failed to resolve host")
        self.webhook, self._secret = True, str(call.get("secret_token", ""))
        self.webhook_urls = self.webhook_urls or [call["url"]]
        self._allowed = call.get("allowed_updates", self._allowed)
        self._send_waiting()

    async def close(self) -> None:
        for task in self._senders.values():
            task.cancel()
        await asyncio.gather(*self._senders.values(), return_exceptions=True)
        if self._client:
            await self._client.close()

    def _send_waiting(self) -> None:
        for update in self.waiting if self.webhook and self.webhook_urls else ():
            if (chat := _chat_of(update)) not in self._senders:
                self._senders[chat] = asyncio.create_task(self._send_chat(chat))

    async def _send_chat(self, chat: int) -> None:
        """Chats go side by side. An update is sent again until it gets a 2xx."""
        self._client = self._client or aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(2))
        while update := next((each for each in self.waiting if _chat_of(each) == chat), None):
            url, headers = random.choice(self.webhook_urls), {"X-Telegram-Bot-Api-Secret-Token": self._secret}
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with self._client.post(url, json=update, headers=headers) as response:
                    if response.ok:
                        self.waiting.remove(update)
                        self.acknowledged.append(update)
                        continue
            await asyncio.sleep(0.1)
        del self._senders[chat]

    def deliver_again(self) -> None:
        """Forget every acknowledgement, as if the bot had died before making any. Stop the bot first."""
        self.waiting[:0] = self.acknowledged
        self.acknowledged = []

    async def get(self, call: dict) -> list[dict]:
        if self.webhook or self.rival:
            raise ApiError(409, WEBHOOK_ACTIVE if self.webhook else OTHER_POLLER)
        self._wake(ousted=True)
        self._allowed = call.get("allowed_updates", self._allowed)
        offset, now = call.get("offset", 0), time.monotonic()
        # The real server hands a single update to a bot that repeats an offset within half a second.
        hasty = offset and offset == self._previous[0] and now < self._previous[1] + 0.5
        self._previous = (offset, now)
        while self.waiting and self.waiting[0]["update_id"] < offset:
            self.acknowledged.append(self.waiting.pop(0))
        if not self.waiting and call.get("timeout"):
            poll = self._poll = asyncio.get_running_loop().create_future()
            await asyncio.wait([poll], timeout=call["timeout"])
            if poll.done() and poll.result():
                raise ApiError(409, OTHER_POLLER)
        return self.waiting[: 1 if hasty else call.get("limit", 100)]

    def _wake(self, ousted: bool) -> None:
        if self._poll and not self._poll.done():
            self._poll.set_result(ousted)
