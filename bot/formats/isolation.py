"""Run a parser in a child process, which unlike a thread can be stopped and gives its memory back."""

import asyncio
import logging
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from subprocess import PIPE
from typing import Final

from bot.formats.limits import REFUSED, UnreadableError

log = logging.getLogger(__name__)

MAX_CHILDREN: Final = 2

_IMPORT_ROOT: Final = Path(__file__).parents[2]


@lru_cache(maxsize=1)
def _slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """A semaphore serves only the loop that first waited on it."""
    return asyncio.Semaphore(MAX_CHILDREN)


async def parse_apart(reader: str, data: bytes, seconds: float) -> tuple[str, bytes]:
    """Return the media type and content that `reader` makes of `data`. Time in the queue is not counted."""
    command = (sys.executable, "-m", "bot.formats.worker", reader, str(seconds))
    async with _slots(asyncio.get_running_loop()):
        child = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=_IMPORT_ROOT
        )
        exchange = asyncio.create_task(child.communicate(data))
        try:
            # Shielded, because a child whose pipes nobody empties is never seen to end.
            output, errors = await asyncio.wait_for(asyncio.shield(exchange), seconds)
        except TimeoutError:
            raise UnreadableError(
                f"reading it took more than {seconds:g} seconds; send a smaller part, or plain text"
            ) from None
        finally:
            if child.returncode is None:
                with suppress(ProcessLookupError):
                    child.kill()
            await asyncio.gather(exchange, return_exceptions=True)
    if child.returncode:
        trace = errors[-2000:].decode(errors="replace")
        log.warning("The %s reader ended with status %s: %s", reader, child.returncode, trace)
        raise UnreadableError("it is damaged or too complex; save a new copy, or send a smaller part")
    label, _, content = output.partition(b"\n")
    if label.decode() == REFUSED:
        raise UnreadableError(content.decode())
    return label.decode(), content
