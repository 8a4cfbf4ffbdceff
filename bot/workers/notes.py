"""Small facts that expire, of which every worker keeps a copy. A change reaches the others in a moment."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, MutableMapping
from typing import TypeAlias

from pydantic import TypeAdapter

from bot.config import Access
from bot.events import Person, Place
from bot.moderation.access import Owners, new_code
from storage import workers
from storage.database import Database, StorageError

CHANGED = "notes"
BRIEFLY = 60
"""For news of what is stored elsewhere, where a worker that joins later reads it."""
_CODE_SECONDS = 7 * 86_400
_RETRY_SECONDS = 0.5

_Entry: TypeAlias = tuple[float, Place, Person]


class Notes:
    def __init__(self, database: Database) -> None:
        self.listeners: defaultdict[str, list[Callable[[str, str | None], None]]] = defaultdict(list)
        """By kind. Each hears the key and the new value, which is None for a note that has gone."""
        self._database = database
        self._known: dict[tuple[str, str], tuple[str, float]] = {}
        self._unwritten: dict[tuple[str, str], tuple[str, float] | None] = {}
        self._stale = asyncio.Event()

    def get(self, kind: str, key: str) -> tuple[str, float] | None:
        """The value, and until when by `time.monotonic`."""
        found = self._known.get((kind, key))
        return found if found and found[1] > time.monotonic() else None

    def keys(self, kind: str) -> list[str]:
        return [key for each, key in self._known if each == kind and self.get(kind, key)]

    def put(self, kind: str, key: str, value: str, seconds: float) -> None:
        self._change((kind, key), (value, time.monotonic() + seconds))

    def drop(self, kind: str, key: str) -> None:
        self._change((kind, key), None)

    def drop_those_with(self, text: str) -> None:
        for name in [name for name, (value, _) in self._known.items() if text in value]:
            self.drop(*name)

    def wake(self) -> None:
        self._stale.set()

    async def claim(self, kind: str, key: str, value: str, seconds: float) -> bool:
        """Put it only if no worker has, and tell nobody."""
        async with self._database.transaction() as db:
            return await workers.claim_note(db, kind, key, value, seconds)

    async def run(self) -> None:
        while True:
            await self._stale.wait()
            self._stale.clear()
            try:
                await self.exchange()
            except StorageError:
                await asyncio.sleep(_RETRY_SECONDS)
                self._stale.set()

    async def exchange(self) -> None:
        written = dict(self._unwritten)
        async with self._database.transaction() as db:
            for name, note in sorted(written.items()):
                if note:
                    workers.put_note(db, *name, note[0], note[1] - time.monotonic())
                else:
                    workers.drop_note(db, *name)
            if written:
                workers.announce(db, CHANGED)
            stored = await workers.read_notes(db)
        self._unwritten = {
            name: note for name, note in self._unwritten.items() if (name, note) not in written.items()
        }
        now = time.monotonic()
        for name in (stored.keys() | self._known.keys()) - self._unwritten.keys():
            self._apply(name, (stored[name][0], now + stored[name][1]) if name in stored else None)

    def _change(self, name: tuple[str, str], note: tuple[str, float] | None) -> None:
        self._unwritten[name] = note
        self._apply(name, note)
        self._stale.set()

    def _apply(self, name: tuple[str, str], note: tuple[str, float] | None) -> None:
        old = self._known.pop(name, None)
        if note:
            self._known[name] = note
        if (old and old[0]) != (note and note[0]):
            for listener in self.listeners[name[0]]:
                listener(name[1], note[0] if note else None)


class SharedEntries(MutableMapping[str, _Entry]):
    """`Core.private_entries`: the group and the private chat may have different owners."""

    _shape = TypeAdapter(tuple[Place, Person])

    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def __getitem__(self, person: str) -> _Entry:
        if (note := self._notes.get("entry", person)) is None:
            raise KeyError(person)
        return note[1], *self._shape.validate_json(note[0])

    def __setitem__(self, person: str, entry: _Entry) -> None:
        self._notes.put(
            "entry", person, self._shape.dump_json(entry[1:]).decode(), entry[0] - time.monotonic()
        )

    def __delitem__(self, person: str) -> None:
        self._notes.drop("entry", person)

    def __iter__(self) -> Iterator[str]:
        return iter(self._notes.keys("entry"))

    def __len__(self) -> int:
        return len(self._notes.keys("entry"))


class SharedOwners(Owners):
    """Every worker prints the same code, and it works once."""

    def __init__(self, access: Access, notes: Notes) -> None:
        super().__init__(access, set())
        self._notes = notes
        notes.listeners["owner"].append(lambda person, _: self._ids.add(person))

    async def prepare(self, claimed: set[str], platforms: list[str]) -> None:
        self._ids |= claimed
        unowned = [platform for platform in platforms if not self.has_one_on(platform)]
        for platform in unowned:
            await self._notes.claim("code", platform, new_code(), _CODE_SECONDS)
        await self._notes.exchange()
        for platform in unowned:
            if note := self._notes.get("code", platform):
                self.offer(platform, note[0])

    def invite(self, platform: str) -> None:
        """`prepare` has, once for all of a platform's partitions."""

    def accepts(self, platform: str, typed: str) -> bool:
        return not self.has_one_on(platform) and super().accepts(platform, typed)

    def add(self, platform: str, person: Person) -> None:
        if platform in self._codes:
            self._notes.put("owner", person.id, platform, BRIEFLY)
            self._notes.drop("code", platform)
        super().add(platform, person)
