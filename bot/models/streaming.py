"""What the HTTP back ends share: reading an event stream, noticing that it failed, and trying again."""

import asyncio
import json
import logging
import random
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from dataclasses import replace
from time import monotonic
from types import ModuleType
from typing import Any, Final

import orjson

from bot import metrics
from bot.models.connection import Connection, body_chunks
from bot.models.failures import Cause, Failure
from bot.models.interface import Ending, Native, Prompt, Reply, ToolCall, Turn
from bot.models.providers import Endpoint
from bot.models.settings import ModelSettings
from bot.models.text import ReplyWriter, storable

log = logging.getLogger(__name__)

Json = dict[str, Any]

# People are watching. If a provider asks for a longer wait, they are told so instead.
LONGEST_WAIT: Final = 20.0
LONGEST_EVENT: Final = 8 << 20


class Decoder(ABC):
    """Turns the events of one try into a reply."""

    def __init__(self, reply: Reply, writer: ReplyWriter) -> None:
        self.reply, self.writer = reply, writer
        self.ending: Ending | None = None
        """Set when the provider says why it stopped. A stream that ends before then was cut off."""

    @abstractmethod
    def feed(self, event: Json) -> bool:
        """Take one event and say whether it was the last that matters. Raise `Failure` for an error."""

    @abstractmethod
    def tool_calls(self) -> list[ToolCall]: ...

    @abstractmethod
    def native_items(self) -> list[Json]:
        """What the provider needs back along with the results of the tool calls."""


class StreamingModel(ABC):
    sdk: ModuleType
    path: str
    decoder: type[Decoder]

    def __init__(self, name: str, settings: ModelSettings, endpoint: Endpoint) -> None:
        self.settings = settings
        self._name, self._endpoint = name, endpoint
        self._source = f"{settings.provider}/{settings.model}"
        self._sees = settings.vision
        self._connection = Connection(self.sdk, endpoint)

    @abstractmethod
    def body(self, prompt: Prompt) -> Json:
        """The request in this API's shape. Fields that are None are left out."""

    def amend(self, prompt: Prompt, failure: Failure) -> Prompt | None:
        """Return a changed prompt if that would get past `failure`."""
        return None

    def native_items(self, turn: Turn) -> list[Json] | None:
        return turn.native.items if turn.native and turn.native.source == self._source else None

    def output_tokens(self, prompt: Prompt) -> int:
        own = self.settings.output_tokens
        return min(own, prompt.max_output_tokens or own)

    async def warm_up(self) -> None:
        await self._connection.warm_up()

    async def window(self) -> int | None:
        return None

    async def close(self) -> None:
        await self._connection.close()

    async def stream(self, prompt: Prompt, reply: Reply) -> None:
        prompt = prompt if self._sees else _without_pictures(prompt)
        retried, text_before, reasoning_before = 0, reply.text, reply.reasoning
        while True:
            try:
                return await self.try_once(prompt, reply)
            except Failure as failure:
                metrics.sink.model_fault(self._name, failure.cause.name.lower())
                # Once people have read some text, a second try would rewrite it under their eyes.
                unseen = reply.text == text_before
                if unseen and failure.refuses_pictures and any(turn.images for turn in prompt.turns):
                    prompt = _without_pictures(prompt)
                    if failure.sees_no_pictures:
                        log.info("The model %s does not take pictures, so none will be sent.", self._name)
                        self._sees = False
                elif unseen and (amended := self.amend(prompt, failure)):
                    prompt = amended
                elif unseen and (wait := self._wait_before_retry(failure, retried)) is not None:
                    log.info("Trying model %s again in %.1f s: %s", self._name, wait, failure)
                    retried += 1
                    await asyncio.sleep(wait)
                else:
                    raise failure.explain(self._name, self._endpoint.api_key) from None
            reply.reasoning = reasoning_before

    def _wait_before_retry(self, failure: Failure, retried: int) -> float | None:
        if not failure.may_pass or retried >= self.settings.retries:
            return None
        if failure.retry_after is not None:
            return failure.retry_after if failure.retry_after <= LONGEST_WAIT else None
        if failure.cause is Cause.UNREACHABLE and not retried:
            return 0  # Most often the server had just closed a connection that was kept alive.
        return min(LONGEST_WAIT, 0.5 * (1 << retried)) * random.uniform(0.75, 1)

    async def try_once(self, prompt: Prompt, reply: Reply) -> None:
        body = {key: value for key, value in self.body(prompt).items() if value is not None}
        decoder = self.decoder(reply, ReplyWriter(reply, thinking=self.settings.starts_in_reasoning))
        try:
            async with asyncio.timeout(None) as timeout:
                with _Watchdog(timeout, self.settings.idle_timeout) as watchdog:
                    await self._exchange(body | self.settings.extra_body, decoder, watchdog)
        except TimeoutError:
            if decoder.ending is None:
                raise Failure(Cause.SILENT) from None
        decoder.writer.finish()
        reply.ending = decoder.ending
        # The arguments of a call in a reply that was cut short may be incomplete.
        if decoder.ending is Ending.DONE and (calls := decoder.tool_calls()):
            reply.tool_calls = [ToolCall(c.id, storable(c.name), storable(c.arguments)) for c in calls]
            reply.native = Native(self._source, decoder.native_items())
            reply.ending = Ending.TOOL_CALLS

    async def _exchange(self, body: Json, decoder: Decoder, watchdog: "_Watchdog") -> None:
        response = await self._connection.post(self.path, body)
        chunks, complete = body_chunks(response), False
        try:
            complete = await _read_events(chunks, decoder, watchdog)
        except self._connection.network_errors:
            pass  # Judged below, like any other early end.
        finally:
            if complete:
                self._connection.drain(response, chunks)
            else:
                # Hanging up is what makes a provider stop writing, and billing.
                await response.aclose()
        if decoder.ending is None:
            is_stream = "event-stream" in response.headers.get("content-type", "")
            raise Failure(Cause.CUT_OFF if is_stream else Cause.NOT_A_STREAM)


def size_in(description: Any, *keys: str) -> int | None:
    """The first of `keys` under which a server's description of a model has a number."""
    sizes = (description.get(key) for key in keys) if isinstance(description, dict) else ()
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)


def _without_pictures(prompt: Prompt) -> Prompt:
    blind = [
        replace(turn, text=f"{turn.text}\n[You cannot see pictures.]", images=()) if turn.images else turn
        for turn in prompt.turns
    ]
    return replace(prompt, turns=blind)


class _Watchdog:
    """Expires `timeout` after a silence. A chunk only notes the time, which is cheaper than a new timer."""

    def __init__(self, timeout: asyncio.Timeout, seconds: float) -> None:
        self._timeout, self._seconds = timeout, seconds
        self.last_heard = monotonic()

    def __enter__(self) -> "_Watchdog":
        self._timer = asyncio.get_running_loop().call_later(self._seconds, self._check)
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()

    def _check(self) -> None:
        left = self.last_heard + self._seconds - monotonic()
        if left > 0:
            self._timer = asyncio.get_running_loop().call_later(left, self._check)
        else:
            self._timeout.reschedule(0)


async def _read_events(chunks: AsyncIterator[bytes], decoder: Decoder, watchdog: _Watchdog) -> bool:
    """Feed each `data:` line to `decoder`; every model API puts one whole event on a line.

    Return true at the last event, and false if the stream ends first. This is the hot loop.
    """
    feed, loads, rest = decoder.feed, orjson.loads, b""
    async for chunk in chunks:
        watchdog.last_heard = monotonic()
        lines = (rest + chunk).split(b"\n")
        rest = lines.pop()
        if len(rest) > LONGEST_EVENT:
            raise Failure(Cause.NOT_A_STREAM)
        for line in lines:
            if line[:5] != b"data:":
                continue
            try:
                event = loads(line[5:])
            except orjson.JSONDecodeError:
                data = line[5:].strip()
                if data == b"[DONE]":
                    decoder.ending = decoder.ending or Ending.DONE
                    return True
                if not data:
                    continue
                event = _parse_leniently(data)
            try:
                if feed(event):
                    return True
            except (LookupError, TypeError, AttributeError):
                log.debug("A model's event had an unexpected shape", exc_info=True)
                raise Failure(Cause.SERVER, "it sent an event of an unknown shape") from None
    return False


def _parse_leniently(data: bytes) -> Any:
    """orjson refuses broken UTF-8 and lone surrogates, which servers send when they cut an emoji in two."""
    try:
        return json.loads(data.decode(errors="replace"), strict=False)
    except ValueError:
        raise Failure(Cause.SERVER, "it sent an event that is not JSON") from None
