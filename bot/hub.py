"""The core's face to adapters."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from bot import metrics
from bot.atlas.reading import Atlas
from bot.commands import catalogue, dispatch
from bot.config import CoreConfig
from bot.context.budget import Backend
from bot.delivery.board import Board, place_of
from bot.delivery.platform import Answer, Platform
from bot.errors import Refusal
from bot.events import Person, Place, Posted, PostId, Request
from bot.moderation import retention
from bot.moderation.access import Owners
from bot.moderation.ledger import Ledger, first_day, today
from bot.session import intake, outage, platform_changes, reposts, screen, upkeep
from bot.session.core import Core
from bot.session.room import Room
from bot.session.scene import Scene, writing
from bot.tasks import logged
from bot.workers import crossing
from bot.workers.handover import Handover, Take
from bot.workers.share import Share
from storage import library, messages, posts, queue, sessions, spaces, usage
from storage.database import Database, UnavailableError
from storage.records import Message, Post, Queued

log = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 3
_NOT_STORED = Answer(
    "Something went wrong, and that post was not stored. Please send it again.", refused=True
)
_UNKNOWN = Answer("I don't know that command. /help lists them.", refused=True)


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
        async with database.transaction() as db:
            owners = Owners(config.access, await spaces.claimed_owners(db))
            ledger = Ledger(await usage.spent_since(db, first_day("month", today())))
        core = Core(config, database, backends, owners, ledger, share=share or Share())
        if config.work.shell:
            await core.workshop.__aenter__()  # Refuses to start without a sandbox.
        try:
            async with cls.around(core) as hub:
                yield hub
        finally:
            await core.close_workshop()

    @classmethod
    @contextlib.asynccontextmanager
    async def around(cls, core: Core) -> AsyncIterator["Hub"]:
        chores = {
            logged(upkeep.save_streams(core)),
            logged(upkeep.sweep_daily(core)),
            logged(upkeep.load_prices(core)),
        }
        try:
            yield cls(core)
        finally:
            core.closing = True
            # First, or what a cancelled task says last could be posted with no time to record it.
            for board in core.boards.values():
                await board.close()
            while tasks := chores.union(*(room.tasks for room in list(core.rooms.values()))):
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
                chores = set()

    async def let_finish(self, seconds: float) -> None:
        """Start no more replies, and give those that are running so long to end."""
        self._core.closing = True
        rooms = list(self._core.rooms.values())
        if calls := [each.call for room in rooms for each in room.generations.values() if each.call]:
            await asyncio.wait(calls, timeout=seconds)

    async def wind_down(self) -> None:
        """End what is running and deliver it, while the platforms can still send. Posts are still stored."""
        self._core.closing = True
        rooms = [room for room in self._core.rooms.values() if room.place.platform in self._core.boards]
        for room in rooms:
            # A question of ours is stored, and the next start goes on waiting for its answer.
            lasting = [
                each for each in room.waiting() if each.asking and each.asking.question.kind != "agent"
            ]
            room.interrupt(upkeep.INTERRUPTED, but=lasting)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SHUTDOWN_SECONDS):
                for room in rooms:
                    await self._quiet(room)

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
                return await core.outage.outlast(partial(self._receive, posted), tell)
            try:
                return await self._receive(posted)
            except UnavailableError as error:
                core.outage.note(error)
                return Answer(outage.REFUSED, refused=True)

    async def _receive(self, posted: Posted) -> Answer | None:
        if posted.author.bot:
            return None
        try:
            async with writing(self._core, posted.place, posted.author) as scene:
                if not await reposts.take_over(scene, posted):
                    await intake.receive(scene, posted)
        except Refusal as refusal:
            if scene.abilities.keeps_drafts:
                return dispatch.refusal_answer(refusal)
            await self.announce(posted.place, dispatch.refusal_answer(refusal), posted.post)
        except UnavailableError:
            raise
        except Exception:
            # Trying again would fail again, and hold up every post behind this one.
            log.exception("A post could not be stored")
            await self.announce(posted.place, _NOT_STORED, posted.post)
        return None

    async def would_keep(self, posted: Posted) -> bool:
        """Ask before a download, a look-up or a wait. If not, the post needs no `receive`."""
        return await self._core.outage.outlast(partial(self._would_keep, posted))

    async def _would_keep(self, posted: Posted) -> bool:
        if posted.author.bot:
            return False
        async with writing(self._core, posted.place, posted.author) as scene:
            return await intake.would_keep(scene, posted)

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
        found = catalogue.find(name, text)
        return await dispatch.run(self._core, request, *found) if found else _UNKNOWN

    async def press(self, request: Request, action: str, text: str | None = None) -> Answer | None:
        """A button's action, or a form's with its text."""
        try:
            command, (_, target, argument, seal) = dispatch.read_press(action, text)
        except Refusal as refusal:
            return dispatch.refusal_answer(refusal)
        request = replace(request, target=None)
        about = argument if text else ""
        return await dispatch.run(
            self._core, request, command, text or argument, message_id=target, seal=seal, about=about
        )

    async def react(self, request: Request, emoji: str) -> bool:
        """Whether it was taken as a command. People also react casually, so a refusal is silent."""
        reactions = self._core.boards[request.place.platform].platform.abilities.reactions
        line = reactions.get(emoji.replace("\ufe0f", ""))
        if line is None or request.target is None or request.person.bot:
            return False
        async with self._at_post(request.place, request.target) as found:
            if found is None or isinstance(message := found[2], Queued):
                return False
            scene = found[0]
            last = await screen.last_shown(scene, "assistant")
            if message.role != "assistant" or last is None or last.turn_start != message.turn_start:
                return False
        name, _, text = line.partition(" ")
        answer = await self.command(replace(request, place=scene.place), name, text)
        if answer and answer.buttons and not answer.refused:
            await self.announce(scene.place, answer, request.target)
        return not (answer and answer.refused)

    async def edited(self, place: Place, post: PostId, text: str) -> None:
        await self._core.outage.outlast(partial(self._edited, place, post, text))

    async def _edited(self, place: Place, post: PostId, text: str) -> None:
        async with self._at_post(place, post) as found:
            match found:
                case (scene, piece, Message() as message):
                    await platform_changes.edited(scene, piece, message, text)
                case (scene, piece, Queued() as item):
                    await platform_changes.queued_changed(scene, piece, item, text)

    async def deleted(self, place: Place, posts: Sequence[PostId]) -> None:
        await self._core.outage.outlast(partial(self._deleted, place, posts))

    async def _deleted(self, place: Place, posts: Sequence[PostId]) -> None:
        board = self._core.boards[place.platform]
        for post in [post for post in posts if not board.is_removing(place, post)]:
            async with self._at_post(place, post) as found:
                match found:
                    case (scene, piece, Message() as message):
                        await platform_changes.deleted(scene, piece, message)
                    case (scene, piece, Queued() as item):
                        await platform_changes.queued_changed(scene, piece, item, None)

    async def announce(self, place: Place, answer: Answer, quote: PostId | None) -> None:
        """Post an answer in the channel, for a platform that cannot show it to the asker alone."""
        try:
            await self._announce(place, answer, quote)
        except UnavailableError as error:
            self._core.outage.note(error)
            if self._core.room(place).first_in(60, "refused in an outage"):
                await self._core.boards[place.platform].post_unrecorded(place, outage.REFUSED)

    async def _announce(self, place: Place, answer: Answer, quote: PostId | None) -> None:
        async with writing(self._core, place) as scene:
            quiet = answer.quiet_seconds or 3 * answer.refused
            if not quiet or scene.room.first_in(quiet, answer.text):
                scene.notify(answer.text, *answer.buttons, quote=quote)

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
        entry = self._core.private_entries.get(person)
        return entry[1:] if entry and time.monotonic() < entry[0] else None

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
        await self._quiet(self._core.room(place))

    async def _quiet(self, room: Room) -> None:
        board = self._core.boards[room.place.platform]
        while True:
            waiting = room.waiting()
            tasks = room.tasks - {task for each in waiting for task in (each.call, each.keeper)}
            if tasks:
                await asyncio.wait([*tasks, room.next_question()], return_when=asyncio.FIRST_COMPLETED)
            elif pending := board.pending(room.place.channel, {each.message.id for each in waiting}):
                await pending[0].wait()
            else:
                return

    @contextlib.asynccontextmanager
    async def _at_post(
        self, place: Place, post: PostId
    ) -> AsyncIterator[tuple[Scene, Post, Message | Queued] | None]:
        """Write in the room that holds a post, which may be a thread or topic under `place`."""
        # Under this room's writer, so that an edit never overtakes its post.
        async with writing(self._core, place) as scene:
            found = await posts.find(scene.db, place.space, post)
            if found is None or found[1].id == place.channel:
                message = await messages.get(scene.db, found[2]) if found and found[2] else None
                if found and found[2] and not message and (item := await queue.get(scene.db, found[2])):
                    yield scene, found[0], item
                else:
                    yield (scene, found[0], message) if found and message and not message.deleted_at else None
                return
        async with self._at_post(place_of(found[1]), post) as elsewhere:
            yield elsewhere
