"""The per-session writer. Actions on a room run in order, each as one transaction."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from bot.context.budget import Backend
from bot.delivery.board import stored
from bot.delivery.platform import Button, View
from bot.errors import Refusal
from bot.events import Person, Place, PostId
from bot.moderation.limits import Payer
from bot.session.capacity import MOST_NOTICES
from bot.session.core import Core
from bot.session.policy import Space
from bot.session.room import Generation, Room
from bot.session.rules import Lock, Mode
from storage import copying, posts, sessions, spaces
from storage.database import Db
from storage.ids import new_id
from storage.records import Channel, Message, Session, Slot, Topic
from storage.tree import Tree

NOBODY = Person("", "")
"""Acts where no one asked: a timer, a finished reply, a recovery."""


class Scene:
    """One action's view of a room. Nothing that it changes is real until the action has committed."""

    def __init__(self, core: Core, room: Room, space: Space, db: Db, person: Person) -> None:
        self.core, self.room, self.space, self.db, self.person = core, room, space, db, person
        self.place = place = room.place
        self.board = core.boards[place.platform]
        self.abilities = self.board.platform.abilities
        self.policy = space.policy(place)
        self.channel = room.channel or Channel(place.channel, place.space, place.parent, place.private)
        self.current = room.session
        self.committed: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self.asked_privately = False
        self.receipt: str | None = None
        self._stored = room.session
        self._keeps_channel = False
        self._trees: dict[int, Tree] = {}
        self._effects: list[Callable[[], object]] = []

    @property
    def session(self) -> Session:
        if self.current is None:
            raise Refusal("There is no story here yet. Write to me to begin one.")
        return self.current

    @session.setter
    def session(self, session: Session) -> None:
        self.current = session

    @property
    def tree(self) -> Tree:
        return self.tree_of(self.session.topic_id)

    def tree_of(self, topic_id: int) -> Tree:
        return self._trees.setdefault(topic_id, Tree(self.db, topic_id))

    @property
    def mode(self) -> Mode:
        chosen = (self.current and self.current.mode) or self.policy.mode
        return Mode.WORK if chosen == "work" else Mode.CHAT

    @property
    def backend(self) -> Backend:
        return self.core.backend(self.place, self.policy, self.current and self.current.model)

    @property
    def is_owner(self) -> bool:
        return self.abilities.trusted or self.person in self.core.owners

    @property
    def is_discreet(self) -> bool:
        """Only the asker will see the answer."""
        return self.abilities.private_answers or self.place.private or self.asked_privately

    @property
    def is_age_restricted(self) -> bool:
        return self.abilities.trusted or self.abilities.age_restricted(self.place)

    @property
    def served(self) -> bool:
        own_chat = self.place.private and self.is_owner
        is_open = self.core.config.access.open and not self.space.standings["removed"]
        return is_open or self.space.allowed or own_chat

    @property
    def payer(self) -> Payer:
        return Payer(self.space, self.place, self.person, self.abilities.trusted)

    def generations(self) -> list[Generation]:
        """Those in the current topic, hidden branches included."""
        topic_id = self.current and self.current.topic_id
        return [g for g in self.room.generations.values() if g.message.topic_id == topic_id]

    def locks(self, target: Message | None = None) -> set[Lock]:
        work, topic_id = self.room.summarising, self.current and self.current.topic_id
        held = {
            Lock.TARGET: target and target.id in self.room.generations,
            Lock.STREAMING: self.generations(),
            Lock.COMPACTING: work and work.asked and work.root.topic_id == topic_id,
        }
        return {lock for lock, is_held in held.items() if is_held}

    def create_session(self, channel_id: str, host_id: str | None) -> Session:
        """A session that is not yet stored, with its first topic planted."""
        session_id = new_id()
        return Session(session_id, channel_id, self.plant_topic(session_id, ""), host_id, time.time())

    def plant_topic(self, session_id: int, name: str) -> int:
        tree = Tree.plant(self.db)
        self._trees[tree.topic_id] = tree
        sessions.add_topic(self.db, Topic(tree.topic_id, session_id, name))
        return tree.topic_id

    def enter(self, session: Session, *, new: bool) -> None:
        """Make `session` the channel's current one."""
        if self.current:
            self.session = self.current._replace(reply_due=None)
            self._save_session()
        self.current, self._stored = session, None if new else session
        self.channel = self.channel._replace(session_id=session.id)

    def ensure_session(self) -> None:
        if self.current is None:
            self.enter(self.create_session(self.place.channel, None), new=True)

    def after(self, effect: Callable[[], object]) -> None:
        """Run `effect` once the action has committed."""
        self._effects.append(effect)

    def show(
        self, slot: Slot, view: View, generation: Generation | None = None, *, new: bool = False
    ) -> None:
        version = new_id()
        posts.save_slot(self.db, slot, stored(view), version, new=new)
        self._keeps_channel = True

        text, progress = (generation.text, generation.progress) if generation else (None, str)

        def hand_to_board() -> None:
            grew = self.board.show(self.place, slot, version, view, text, new=new, progress=progress)
            if generation:
                generation.on_screen = grew

        self.after(hand_to_board)

    def notify(self, text: str = "", *buttons: Button, note: str = "", quote: PostId | None = None) -> None:
        """Post a lasting notice. `text` is Markdown; a `note` is plain, short and quiet."""
        if quote and self.board.backlog(self.place) >= MOST_NOTICES:
            return
        view = View(text, note[:200], buttons, quote)
        self.show(Slot(new_id(), self.place.channel, "notice"), view, new=True)
        self.after(lambda: [hear(view) for hear in self.room.hearers])

    def _save_session(self) -> None:
        if self.current and self.current != self._stored:
            (sessions.save if self._stored else sessions.add)(self.db, self.current)

    def _save(self) -> None:
        if self.receipt:
            spaces.add_receipt(self.db, self.receipt)
        self._save_session()
        self._keeps_channel |= bool(self.current or self.room.channel)
        if self._keeps_channel and self.channel != self.room.channel:
            sessions.save_channel(self.db, self.channel, new=self.room.channel is None)

    def _apply(self) -> None:
        self.room.session = self.current
        self.room.channel = self.channel if self._keeps_channel else None
        self.committed.set_result(True)
        for effect in self._effects:
            effect()
        if self.db.wrote:
            self.room.commits += 1
            self.room.changed()


@asynccontextmanager
async def writing(
    core: Core, place: Place, person: Person = NOBODY, *, notices_only: bool = False
) -> AsyncIterator[Scene]:
    room = core.room(place)
    async with room.writer, core.database.transaction() as db:
        scene = Scene(core, room, await core.load(room, db), db, person)
        if room.is_copying and not notices_only:
            await copying.finish(core.database, place.channel)
            room.is_copying = False
        try:
            yield scene
            scene._save()
            await db.commit()
        except BaseException as error:
            scene.committed.set_result(False)
            if not isinstance(error, Refusal):
                room.space = None  # The commit may have gone through, so read the room afresh.
            raise
        scene._apply()


async def apart(began: Scene, action: Callable[[Scene], Awaitable[None]]) -> None:
    """Write on behalf of a running reply. A stop that comes meanwhile does not cut the action in two."""

    async def write() -> None:
        async with writing(began.core, began.place, began.person) as scene:
            if began.committed.result():
                await action(scene)

    await asyncio.shield(began.room.track(asyncio.create_task(write())))
