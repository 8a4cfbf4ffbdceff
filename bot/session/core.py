"""What all rooms share, and the rooms themselves."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from bot.config import CoreConfig
from bot.context.budget import Backend
from bot.delivery.board import Board
from bot.events import Person, Place
from bot.models.interface import Tool
from bot.moderation.access import Owners
from bot.moderation.ledger import Ledger
from bot.moderation.limits import RequestLog
from bot.session.capacity import Capacity
from bot.session.outage import WAITING, Outage, Told
from bot.session.policy import Policy, Space
from bot.session.room import Room
from bot.workers.share import MovingError, Share
from storage import sessions, spaces
from storage.database import Database, Db
from storage.records import Channel

if TYPE_CHECKING:
    from bot.agent.toolbox import Workshop

_IDLE_SECONDS = 600
MOST_IDLE_ROOMS = 2000


@dataclass(eq=False)
class Core:
    config: CoreConfig
    database: Database
    backends: Mapping[str, Backend]
    owners: Owners
    ledger: Ledger
    requests: RequestLog = field(default_factory=RequestLog)
    boards: dict[str, Board] = field(default_factory=dict)
    private_entries: MutableMapping[str, tuple[float, Place, Person]] = field(default_factory=dict)
    """By person: until when their private chat stands in for a group, and who they are there."""
    web_link: Callable[[Place, Person, int], str] | None = None
    """Makes a link for a person to a session's page, where the page is served."""
    closing: bool = False
    unscrubbed: asyncio.Event = field(default_factory=asyncio.Event)
    """Set while traces of erased text may be on the disk."""
    share: Share = field(default_factory=Share)
    # Weak, so that a room stays exactly while a timer, a task or a waiting action holds it.
    rooms: WeakValueDictionary[str, Room] = field(default_factory=WeakValueDictionary)
    spaces: WeakValueDictionary[str, Space] = field(default_factory=WeakValueDictionary)
    _space_backends: dict[tuple[str, str], Backend] = field(default_factory=dict)
    tool_lists: dict[bool, tuple[Tool, ...]] = field(default_factory=dict)
    """What work mode last offered, by whether the operator lists the space."""

    @cached_property
    def workshop(self) -> "Workshop":
        """Loaded by the first work session, so that a bot which only chats never pays for it."""
        from bot.agent.toolbox import Workshop

        return self.share.common("workshop", partial(Workshop, self.config.work))

    async def close_workshop(self) -> None:
        if "workshop" in vars(self):
            await self.workshop.__aexit__()

    _kept: OrderedDict[str, Room] = field(default_factory=OrderedDict)
    """The rooms that were used last, oldest first."""

    def __post_init__(self) -> None:
        self.capacity = self.share.common("capacity", partial(Capacity, self.config.limits.concurrent_calls))
        self.outage, self._told = Outage(self.database), self.share.common("told", Told)

    def owns(self, channel: Channel) -> bool:
        return self.share.owns(channel.space_id, channel.private)

    def room(self, place: Place) -> Room:
        room = self.rooms.get(place.channel)
        if room is None:
            if not self.share.owns(place.space, place.private):
                raise MovingError("another worker owns this space")
            room = self.rooms[place.channel] = Room(place)
        if room.eviction:
            room.eviction.cancel()
        room.eviction = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._let_go, room)
        self._kept[place.channel] = room
        self._kept.move_to_end(place.channel)
        if len(self._kept) > MOST_IDLE_ROOMS:
            self._let_go(next(iter(self._kept.values())))
        return room

    def _let_go(self, room: Room) -> None:
        if room.eviction:
            room.eviction.cancel()
        room.eviction = None
        self._kept.pop(room.place.channel, None)
        for name, configured in self.backends.items():
            own = self._space_backends.get((room.place.space, name))
            # One that has learned something about its model stays.
            if own and (own.window, own.takes_tools) == (configured.window, configured.takes_tools):
                del self._space_backends[room.place.space, name]

    async def tell_of_outage(self, place: Place) -> None:
        if self._told.is_due(place.channel):
            await self.boards[place.platform].post_unrecorded(place, WAITING)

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
                space = Space(allowed, settings, self.config.defaults)
                for standing in await spaces.standings_of(db, key):
                    space.standings[standing.kind][standing.subject] = standing
                space = self.spaces.setdefault(key, space)
            found = await sessions.load_channel(db, room.place.channel)
            room.channel, room.session, room.newest_post, room.is_copying = found
            room.space, room.troupe = space, None
        return room.space

    def may_use(self, space: str, backend: Backend) -> bool:
        return backend.settings.provider != "acp" or self.config.work.lists(space)

    def models_for(self, place: Place, policy: Policy) -> list[str]:
        """The names that a channel may use. A list with none that is still in the config allows all."""
        names = [name for name in self.backends if name in policy.allowed_models.split()] or list(
            self.backends
        )
        # If only outside agents are left, one is still chosen, so that its refusal can say why.
        return [name for name in names if self.may_use(place.space, self.backends[name])] or names

    def backend(self, place: Place, policy: Policy, *names: str | None) -> Backend:
        """The first of these models that may be used there, or else the channel's own."""
        allowed = self.models_for(place, policy)
        name = next(
            (n for n in (*names, policy.model, self.config.defaults.model) if n in allowed), allowed[0]
        )
        # Each space has its own copy, so that a window guessed from one space's text narrows no other's.
        if (place.space, name) not in self._space_backends:
            self._space_backends[place.space, name] = replace(self.backends[name])
        return self._space_backends[place.space, name]
