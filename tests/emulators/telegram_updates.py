"""Telegram's queue of updates, as `getUpdates` serves it."""

import asyncio
import copy
import time

from tests.emulators.telegram_rules import ApiError

OTHER_POLLER = (
    "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running"
)
WEBHOOK_ACTIVE = (
    "Conflict: can't use getUpdates method while webhook is active; "
    "use deleteWebhook to delete the webhook first"
)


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

    def push(self, kind: str, payload: dict) -> None:
        if kind in (self._allowed or ("message", "edited_message", "callback_query", "my_chat_member")):
            self.waiting.append({"update_id": self._next_id, kind: copy.deepcopy(payload)})
            self._next_id += 1
            self._wake(ousted=False)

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
