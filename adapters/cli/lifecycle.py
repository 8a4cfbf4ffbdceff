"""What a long-running process asks of its operating system."""

import asyncio
import contextlib
import logging
import signal
import sys

from bot.hub import Hub

log = logging.getLogger(__name__)

_OPEN_FILES = 65_536


def finish_on_sigterm(hub: Hub, seconds: float) -> None:
    """SIGTERM cancels this task once running replies have had `seconds` to end. A second ends the wait."""
    if sys.platform == "win32":
        return
    loop, serving = asyncio.get_running_loop(), asyncio.current_task()
    assert serving

    def begin() -> None:
        log.info("Stopping. Running replies have %g s to finish.", seconds)
        waiting = loop.create_task(hub.let_finish(seconds))
        waiting.add_done_callback(lambda _: serving.cancel())
        loop.add_signal_handler(signal.SIGTERM, waiting.cancel)

    loop.add_signal_handler(signal.SIGTERM, begin)


def allow_many_connections() -> None:
    """Each running reply holds a socket, and the usual limit is 1,024."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
