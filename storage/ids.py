"""Row ids, made in the process so that a write never has to wait for one.

An id is a time in nanoseconds. Its last byte is the process's number, so two processes never make the same.
"""

import secrets
import threading
import time

PROCESSES = 256

_number = 1 + secrets.randbelow(PROCESSES - 1)
_last = 0
_lock = threading.Lock()  # An import lays out its rows in a thread.


def set_process_number(number: int) -> None:
    """PostgreSQL gives each process a number that no other has. The one that serves an SQLite file has 0."""
    global _number
    _number = number


def new_ids(count: int) -> range:
    """63-bit ids, later than all that this process made before."""
    global _last
    with _lock:
        first = max(_last + 1, time.time_ns())
        first += (_number - first) % PROCESSES
        _last = first + (count - 1) * PROCESSES
        return range(first, _last + 1, PROCESSES)


def new_id() -> int:
    return new_ids(1)[0]
