"""How spaces are divided, and how many partitions each worker should own."""

import zlib
from collections import Counter
from collections.abc import Collection, Mapping
from enum import IntEnum
from typing import NamedTuple

TELEGRAM_PARTITIONS = 12
"""It divides evenly among 1, 2, 3, 4 or 6 workers."""


class Kind(IntEnum):
    REST = 0
    """The API's own sessions, and those of any platform that no worker serves."""
    DISCORD = 1
    TELEGRAM = 2


class Partition(NamedTuple):
    kind: Kind
    number: int

    def __str__(self) -> str:
        return f"{self.kind.name.lower()}/{self.number}"


REST = Partition(Kind.REST, 0)


def partition_of(space: str, private: bool, totals: Mapping[int, int]) -> Partition:
    platform, _, key = space.partition(":")
    if platform == "discord" and (shards := totals.get(Kind.DISCORD)):
        # Discord's own rule, by which its gateway sends events.
        return Partition(Kind.DISCORD, (int(key) >> 22) % shards if key.isdecimal() and not private else 0)
    if platform == "telegram" and Kind.TELEGRAM in totals:
        return Partition(Kind.TELEGRAM, zlib.crc32(key.encode()) % TELEGRAM_PARTITIONS)
    return REST


def quota(worker: int, members: Collection[int], owners: Mapping[int, int], total: int) -> int:
    """Every worker works out the same. Those who own most keep the remainder, so that little moves."""
    owned = Counter(owners.values())
    ranked = sorted({worker, *members}, key=lambda member: (-owned[member], member))
    each, remainder = divmod(total, len(ranked))
    return each + (ranked.index(worker) < remainder)
