"""Seconds of pure Python beside the event loop, without starving it."""

import asyncio
import sys
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")

_SWITCH_SECONDS = 0.0002
_USUAL_SECONDS = sys.getswitchinterval()
_running = 0


async def aside(work: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
    """A turn gives up the interpreter lock hundreds of times, and would wait 5 ms for it each time."""
    global _running
    _running += 1
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        return await asyncio.to_thread(work, *arguments)
    finally:
        _running -= 1
        if not _running:
            sys.setswitchinterval(_USUAL_SECONDS)
