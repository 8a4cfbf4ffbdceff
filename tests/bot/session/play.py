"""A stage with a gated model, on which a test can stand still in the middle of a reply."""

import asyncio
import itertools
import time

from bot.commands.buttons import Press
from bot.events import Place, Request
from bot.session.room import Room
from tests import databases
from tests.bot.session.gate import GatedModel
from tests.bot.session.reading import Rows
from tests.stage import Stage, person

_SOON = 2
"""A reply that is due within so many seconds is waited for. A later one is left pending."""


class Play(Stage):
    """Each call returns when all that is left is held at the model's gate, or not yet due."""

    def __init__(self, folder, model=None, **options):
        self.model = model or GatedModel()
        super().__init__(folder, backends=self.model.backends(), **options)
        self._channels = itertools.count()

    async def __aenter__(self):
        await super().__aenter__()
        self.sql = databases.connect(self.url)
        return self

    async def __aexit__(self, *_):
        self.sql.close()
        await super().__aexit__()

    def move_on(self):
        """To a channel in a space that nothing has touched."""
        number = next(self._channels)
        self.place = Place(f"test:space{number}", f"test:channel{number}")
        self.platform.shown.clear()
        self.model.calls.clear()

    def rows(self):
        return Rows(self.sql, self.place.channel)

    def story(self):
        return [message.text for message in self.rows().path]

    def kept(self):
        """Every text on any branch."""
        return {message.text for message in self.rows().living}

    @property
    def room(self):
        return self.hub._core.rooms.get(self.place.channel) or Room(self.place)

    async def set(self, **settings):
        for name, value in settings.items():
            assert not (await self.command("admin", f"/mod set {name} {value}")).refused

    async def act(self, name, action, text=None):
        """Press a button by its action, or by the `Press` that it stands for."""
        action = action.action if isinstance(action, Press) else action
        answer = await self.hub.press(Request(place=self.place, person=person(name)), action, text)
        return await self._settled(answer, True)

    async def edit_post(self, post, text):
        await self.hub.edited(self.place, post, text)
        await self.quiet()

    async def delete_post(self, post):
        self.platform.shown.pop(post, None)
        await self.hub.deleted(self.place, [post])
        await self.quiet()

    async def release(self):
        """Let every call through, and those that follow."""
        self.model.holding = False
        for call in self.model.held:
            call.release()
        await self.quiet()

    async def quiet(self):
        async with asyncio.timeout(15):
            while not self._at_rest():  # noqa: ASYNC110
                await asyncio.sleep(0.0005)

    def _at_rest(self):
        room, held = self.room, self.model.held
        # A reply in flight has two tasks: its call, and the one that waits to store it.
        parked = sum(2 if call.kind == "story" else 1 for call in held)
        if room.reply_timer in room.tasks and (room.session.reply_due or 0) > time.time() + _SOON:
            parked += 1
        if room.writer.locked() or len(room.tasks) != parked:
            return False
        lanes = self.hub._core.boards[self.platform.name]._lanes.values()
        jobs = [job for lane, _ in lanes for job in lane.jobs.values()]
        return all(job.text and not job.unsaved and (job.waiting_for_text or not job.dirty) for job in jobs)
