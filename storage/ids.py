"""Row ids, made in the process so that a write never has to wait for one."""

import threading
import time

_last = 0
_lock = threading.Lock()  # An import lays out its rows in a thread.


def new_id(count: int = 1) -> int:
    """Reserve `count` consecutive 63-bit ids, later than all before, and return the first."""
    global _last
    with _lock:
        first = max(_last + 1, time.time_ns())
        _last = first + count - 1
    return first
