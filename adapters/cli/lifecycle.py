"""What a long-running process asks of its operating system."""

import asyncio
import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

log = logging.getLogger(__name__)

_OPEN_FILES = 65_536

Cancel: TypeAlias = Callable[[], object]


def on_sigterm(handle: Callable[[], object]) -> None:
    if sys.platform != "win32":
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, handle)


def stop_on_sigterm(seconds: float, begin: Callable[[Cancel], Cancel]) -> None:
    """SIGTERM calls `begin` with what cancels this task. A second one calls what `begin` returned."""
    serving = asyncio.current_task()
    assert serving

    def first() -> None:
        log.info("Stopping. Running replies have %g s to finish.", seconds)
        on_sigterm(begin(serving.cancel))

    on_sigterm(first)


@contextlib.contextmanager
def without_modules(*names: str) -> Iterator[None]:
    """Keep a library from loading optional parts that merely happen to be installed."""
    hidden: dict[str, Any] = dict.fromkeys(set(names) - sys.modules.keys())
    sys.modules.update(hidden)
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def end_start_up() -> None:
    """What start-up has kept need never be looked at again."""
    gc.freeze()
    gc.enable()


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
