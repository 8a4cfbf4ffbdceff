"""The core's news as server-sent events."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from dataclasses import fields

import orjson
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event
from starlette.types import Receive, Scope, Send

from adapters.web.gate import EXPIRED
from adapters.web.keys import Key
from bot.atlas.sights import News
from bot.errors import Refusal

_PING_SECONDS = 9
_SENT = [field.name for field in fields(News) if field.name != "cursor"]


class Stream(EventSourceResponse):
    """Ends when the reader goes, the key expires or `closing` is set."""

    def __init__(self, news: AsyncGenerator[News | None], key: Key, closing: asyncio.Event) -> None:
        self._frames, self._key, self._closing = _frames(news, key), key, closing
        # The header keeps nginx from holding events back.
        super().__init__(self._frames, headers={"X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Plain tasks, not Starlette's cancel scope, which would also cancel the core's tidying up.
        work = [self.stream_response(send), self.listen_for_disconnect(receive), self._closing.wait()]
        streaming, *_ = tasks = [asyncio.create_task(each) for each in work]
        self._key.streams += 1
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._key.streams -= 1
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._frames.aclose()
        if streaming.cancelled():
            await send({"type": "http.response.body"})
        else:
            streaming.result()


async def _frames(news: AsyncGenerator[News | None], key: Key) -> AsyncGenerator[bytes]:
    last_sent = time.monotonic()
    try:
        async with contextlib.aclosing(news):
            async for each in news:
                if key.expired:
                    raise Refusal(EXPIRED)
                if each or time.monotonic() - last_sent > _PING_SECONDS:
                    last_sent = time.monotonic()
                    yield _frame(each) if each else KEEPALIVE_COMMENT
    except Refusal as refusal:
        yield _frame(News("error", content=str(refusal)))


def _frame(news: News) -> bytes:
    data = {name: value for name in _SENT if (value := getattr(news, name)) is not None}
    return format_sse_event(data_str=orjson.dumps(data).decode(), id=news.cursor)
