"""Calls to the owner of a partition, whose answer may be a stream. None is ever made twice."""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Any, get_type_hints

import orjson
from pydantic import ConfigDict, TypeAdapter

from bot.session.core import Core
from bot.workers.handover import Handover, Parcel
from bot.workers.partitions import Partition
from bot.workers.share import ERRANDS, MovingError
from storage.database import UnavailableError
from storage.ids import new_id

log = logging.getLogger(__name__)

_PATIENCE = 15
"""For a partition to find an owner."""
_FRAME_SECONDS = 60
_MOST_UNREAD = 2000
_MOST_CALLS = 1000


def pack(head: object, body: bytes = b"") -> bytes:
    return orjson.dumps(head) + b"\n" + body


def unpack(packed: bytes) -> tuple[Any, bytes]:
    head, _, body = packed.partition(b"\n")
    return orjson.loads(head), body


@dataclass(eq=False)
class Line:
    """A call, as the one who answers it sees it."""

    caller: int
    body: bytes
    say: Callable[[bytes], Awaitable[None]]
    hung_up: asyncio.Event = field(default_factory=asyncio.Event)


class Switchboard:
    def __init__(self, handover: Handover, worker: int) -> None:
        self._handover, self._worker = handover, worker
        self._alive: Container[int] = ()
        self._asked: dict[int, asyncio.Queue[tuple[str, int, bytes]]] = {}
        self._lines: dict[int, Line] = {}

    async def run(self) -> None:
        await self._handover.serve(f"worker/{self._worker}", self._hear, once=True)

    def note_alive(self, workers: Container[int]) -> None:
        # Only those who were here before, as a caller may be newer than the survey.
        for line in self._lines.values():
            if line.caller in self._alive and line.caller not in workers:
                line.hung_up.set()
        self._alive = workers

    async def ask(self, partition: Partition, service: str, body: bytes) -> AsyncGenerator[bytes]:
        """Raises `MovingError` if no owner takes the call, or if it goes away before the end."""
        if len(self._asked) >= _MOST_CALLS:
            raise MovingError("too many calls to other workers are open")
        key, owner, ended = new_id(), None, False
        frames = self._asked[key] = asyncio.Queue(_MOST_UNREAD)
        until = time.time() + _PATIENCE
        try:
            await self._handover.send(
                Parcel(f"{partition}/calls", key, until, pack([self._worker, service], body))
            )
            while not ended:
                try:
                    async with asyncio.timeout(1):
                        sign, owner, frame = await frames.get()
                except TimeoutError:
                    lost = owner not in self._alive if owner else time.time() > until + 2
                    if lost or key not in self._asked or self._worker not in self._alive:
                        raise MovingError from None
                    continue
                ended = sign in ("done", "failed")
                if sign == "failed":
                    raise MovingError("the worker that owns this space could not finish")
                if sign == "more":
                    yield frame
        finally:
            self._asked.pop(key, None)
            if owner and not ended:
                with contextlib.suppress(UnavailableError):
                    await self._tell(owner, key, "bye")

    async def answer(self, parcel: Parcel, services: Mapping[str, Callable[[Line], Awaitable[None]]]) -> None:
        (caller, service), body = unpack(parcel.body)
        tell, outcome = functools.partial(self._tell, caller, parcel.id), "failed"
        line = self._lines[parcel.id] = Line(caller, body, functools.partial(tell, "more"))
        try:
            await tell("taken")
            await services[service](line)
            outcome = "done"
        except UnavailableError as error:
            log.warning("Another worker's request was cut off: %s", error.orig)
        finally:
            del self._lines[parcel.id]
            with contextlib.suppress(UnavailableError):
                await tell(outcome)

    async def _tell(self, worker: int, call: int, sign: str, body: bytes = b"") -> None:
        frame = pack([call, sign, self._worker], body)
        parcel = Parcel(f"worker/{worker}", new_id(), time.time() + _FRAME_SECONDS, frame)
        await self._handover.send(parcel, even_if_full=True)

    def _hear(self, parcel: Parcel) -> None:
        (call, sign, sender), body = unpack(parcel.body)
        if sign == "bye":
            if line := self._lines.get(call):
                line.hung_up.set()
        elif frames := self._asked.get(call):
            try:
                frames.put_nowait((sign, sender, body))
            except asyncio.QueueFull:
                del self._asked[call]  # Its reader gets what there is, and then the error.

    async def run_errand(self, partition: Partition, name: str, arguments: tuple[Any, ...]) -> Any:
        given, result = _shapes(name)
        frames = [
            frame async for frame in self.ask(partition, "errand", pack(name, given.dump_json(arguments)))
        ]
        return result.validate_json(frames[0])[0]


async def do_errand(core: Core, line: Line) -> None:
    name, arguments = unpack(line.body)
    given, result = _shapes(name)
    await line.say(result.dump_json((await ERRANDS[name](core, *given.validate_json(arguments)),)))


@functools.cache
def _shapes(name: str) -> tuple[TypeAdapter[Any], TypeAdapter[Any]]:
    _, *given, result = get_type_hints(ERRANDS[name]).values()
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    of: Any = tuple
    return TypeAdapter(of[*given], config=config), TypeAdapter(of[result], config=config)
