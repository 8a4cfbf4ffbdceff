"""What all rooms share, and the rooms themselves."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from bot.config import CoreConfig
from bot.context.budget import Backend
from bot.delivery.board import Board
from bot.events import Person, Place
from bot.moderation.access import Owners
from bot.moderation.limits import RequestLimit
from bot.session.policy import Space
from bot.session.room import Room
from storage import sessions, spaces
from storage.database import Database, Db

_IDLE_SECONDS = 600


@dataclass(eq=False)
class Core:
    config: CoreConfig
    database: Database
    backends: Mapping[str, Backend]
    owners: Owners
    requests: RequestLimit
    boards: dict[str, Board] = field(default_factory=dict)
    private_entries: dict[str, tuple[float, Place, Person]] = field(default_factory=dict)
    """By person: until when their private chat stands in for a group, and who they are there."""
    web_link: Callable[[Place, Person, int], str] | None = None
    """Makes a link for a person to a session's page, where the page is served."""
    closing: bool = False
    # Weak, so that a room stays exactly while a timer, a task or a waiting action holds it.
    rooms: WeakValueDictionary[str, Room] = field(default_factory=WeakValueDictionary)
    spaces: WeakValueDictionary[str, Space] = field(default_factory=WeakValueDictionary)

    def room(self, place: Place) -> Room:
        room = self.rooms.get(place.channel)
        if room is None:
            room = self.rooms[place.channel] = Room(place)
        if room.eviction:
            room.eviction.cancel()
        room.eviction = asyncio.get_running_loop().call_later(_IDLE_SECONDS, setattr, room, "eviction", None)
        return room

    def forget(self, channel_id: str) -> None:
        """Have a room read itself afresh, after its rows were changed from outside its writer."""
        if room := self.rooms.get(channel_id):
            room.space = None

    async def load(self, room: Room, db: Db) -> Space:
        if room.space is None:
            key = room.place.space
            space = self.spaces.get(key)
            if space is None:
                allowed, settings = await spaces.load(db, key)
                standings = {(str(s.kind), s.subject): s for s in await spaces.standings_of(db, key)}
                space = self.spaces.setdefault(key, Space(allowed, settings, self.config.defaults, standings))
            room.channel, room.session, room.newest_post = await sessions.load_channel(db, room.place.channel)
            room.space, room.troupe = space, None
        return room.space

    def backend(self, *names: str | None) -> Backend:
        """The first of these models that is still in the config, or else the config's first."""
        known = (name for name in (*names, self.config.defaults.model) if name in self.backends)
        return self.backends[next(known, None) or next(iter(self.backends))]
