"""The core's face to adapters: all that they may call, and what each call promises."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from bot import arrivals, lifetime, metrics
from bot.atlas.reading import Atlas
from bot.commands import catalogue, dispatch, standing_in
from bot.config import CoreConfig
from bot.context.budget import Backend
from bot.delivery.board import Board, place_of
from bot.delivery.platform import Answer, Platform, bare_emoji
from bot.errors import Refusal
from bot.events import Person, Place, Posted, PostId, Request
from bot.moderation import retention
from bot.session import outage, screen, upkeep
from bot.session.core import Core
from bot.session.scene import writing
from bot.workers import crossing
from bot.workers.handover import Handover, Take
from bot.workers.share import Share
from storage import library, posts, sessions
from storage.database import Database, UnavailableError


class Hub:
    """Events for one channel take effect in the order in which their calls start. None waits for a model."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.atlas = Atlas(core)
        self.share = core.share

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls,
        config: CoreConfig,
        database: Database,
        backends: Mapping[str, Backend],
        share: Share | None = None,
    ) -> AsyncIterator["Hub"]:
        """Leaving without `wind_down` drops what is running, as a crash would."""
        async with lifetime.lone_core(config, database, backends, share or Share()) as core:
            yield cls(core)

    @classmethod
    @contextlib.asynccontextmanager
    async def around(cls, core: Core) -> AsyncIterator["Hub"]:
        async with lifetime.running(core):
            yield cls(core)

    async def let_finish(self, seconds: float) -> None:
        """Start no more replies, and give those that are running so long to end."""
        await lifetime.let_finish(self._core, seconds)

    async def wind_down(self) -> None:
        """End what is running and deliver it, while the platforms can still send. Posts are still stored."""
        await lifetime.wind_down(self._core)

    async def attach(self, platform: Platform) -> None:
        """Call once, when the platform can send and before handing over any event."""
        self._core.boards[platform.name] = Board(platform, self._core.database, self.share)
        metrics.sink.watch_queue("model_calls", partial(len, self._core.capacity))
        if not platform.abilities.trusted:
            self._core.owners.invite(platform.name)
        await upkeep.recover(self._core, platform.name)
        self.share.attached()

    @property
    def handover(self) -> Handover:
        """Stores events for whichever core owns their space."""
        return self.share.handover(self._core)

    async def tell_of_outage(self, place: Place) -> None:
        """For a post that could not even be handed over."""
        await self._core.tell_of_outage(place)

    async def take_events(self, take: Take) -> None:
        await self.share.take_events(self._core, take)

    async def platform_turn(self, platform: str) -> None:
        """Count a call of the adapter's own against the overall rate, once delivery can spare it."""
        await self._core.boards[platform].spare_turn()

    async def receive(self, posted: Posted) -> Answer | None:
        """Returns once the post is stored or ignored, however long the database is away.

        Only a platform that keeps drafts gets a refusal back; elsewhere it is posted.
        """
        core, place = self._core, posted.place
        with metrics.sink.receiving(place.platform):
            if not core.boards[place.platform].platform.abilities.keeps_drafts:
                tell = partial(core.tell_of_outage, place) if posted.addressed else None
                return await core.outage.outlast(partial(arrivals.receive, core, posted), tell)
            try:
                return await arrivals.receive(core, posted)
            except UnavailableError as error:
                core.outage.note(error)
                return Answer(outage.REFUSED, refused=True)

    async def would_keep(self, posted: Posted) -> bool:
        """Ask before a download, a look-up or a wait. If not, the post needs no `receive`."""
        return await self._core.outage.outlast(partial(arrivals.would_keep, self._core, posted))

    async def has_post(self, place: Place, post: PostId, *, ours: bool) -> bool:
        """Whether it is on record as one of the bot's posts, or else as someone's in a story."""
        found = await self._core.outage.read(lambda db: posts.find(db, place.space, post))
        return found is not None and (found[0].slot_id is not None) == ours

    async def proxied_spaces(self) -> set[str]:
        """Those in which a proxy bot has been seen."""
        async with self._core.database.transaction() as db:
            return await posts.spaces_with_proxies(db)

    async def note_proxy(self, space: str) -> None:
        async with self._core.database.transaction() as db:
            posts.note_proxy(db, space)

    async def command(self, request: Request, name: str, text: str = "") -> Answer | None:
        """None means that it is done, and the result shows in the channel by itself."""
        return await dispatch.run_typed(self._core, request, name, text)

    async def press(self, request: Request, action: str, text: str | None = None) -> Answer | None:
        """A button's action, or a form's with its text."""
        try:
            command, given = dispatch.read_press(action, text)
        except Refusal as refusal:
            return dispatch.refusal_answer(refusal)
        return await dispatch.run(self._core, replace(request, target=None), command, given)

    async def react(self, request: Request, emoji: str) -> bool:
        """Whether it was taken as a command. People also react casually, so a refusal is silent."""
        return await arrivals.react(self._core, request, bare_emoji(emoji))

    async def edited(self, place: Place, post: PostId, text: str) -> None:
        await self._core.outage.outlast(partial(arrivals.edited, self._core, place, post, text))

    async def deleted(self, place: Place, posts: Sequence[PostId]) -> None:
        await self._core.outage.outlast(partial(arrivals.deleted, self._core, place, posts))

    async def announce(self, place: Place, answer: Answer, quote: PostId | None) -> None:
        """Post an answer in the channel, for a platform that cannot show it to the asker alone."""
        await arrivals.announce(self._core, place, answer, quote)

    async def suggest(self, request: Request, name: str, typed: Sequence[str]) -> list[str]:
        """`typed` holds the options' values, up to and including the one being typed."""
        command = catalogue.COMMANDS.get(name)
        return await dispatch.suggest(self._core, request, command, typed) if command else []

    async def channels(self, platform: str) -> list[tuple[Place, PostId]]:
        """Channels with a story, the most recently active first, and the post to read back from."""
        found = await self._core.outage.read(lambda db: sessions.read_up_to(db, platform))
        return [(place_of(channel), post) for channel, post in found if self._core.owns(channel)]

    async def move_space(self, old: str, new: str) -> None:
        """A space has a new id, which starts its channels' ids too. Repeating this does no harm."""
        await self.share.at(self._core, new, crossing.move_space, old, new)

    def came_from(self, person: str) -> tuple[Place, Person] | None:
        """The group that sent this person to their private chat, and who they were there."""
        return standing_in.came_from(self._core, person)

    def rights_lost(self, space: str, person: str) -> None:
        """They left the space or stopped being its admin, so nothing may go on acting as they were."""
        if (entry := self.came_from(person)) and entry[0].space == space:
            del self._core.private_entries[person]
        self.atlas.withdraw_links(space, person)

    async def left_space(self, space: str) -> None:
        """The bot was removed from it. Its data is erased some days later, unless the bot comes back."""
        await retention.note_departure(self._core, space)

    async def joined_space(self, space: str) -> None:
        await retention.note_return(self._core, space)

    async def avatar(self, speaker_id: int) -> bytes | None:
        """A character's picture, as a small PNG."""
        async with self._core.database.transaction() as db:
            return await library.blob(db, speaker_id, "avatar")

    async def recap(self, place: Place) -> None:
        """Post where the story stands, for a platform that starts with an empty screen."""
        async with writing(self._core, place) as scene:
            if scene.current and scene.current.started:
                await screen.mark_position(scene, "Welcome back.")

    async def idle(self, place: Place) -> None:
        """Wait until nothing is being written or owed there, but for what waits on a decision."""
        await lifetime.until_quiet(self._core, self._core.room(place))
