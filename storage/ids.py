"""Row ids, made in the process so that a write never has to wait for one."""

import time

_last = 0


def new_id(count: int = 1) -> int:
    """Reserve `count` consecutive 63-bit ids, later than all before, and return the first."""
    global _last
    first = max(_last + 1, time.time_ns())
    _last = first + count - 1
    return first
