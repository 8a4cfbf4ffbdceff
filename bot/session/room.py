"""A channel while it is in use: its current session, its writer's lock, and what is running in it."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass, field
from typing import Any

from bot.cast.troupe import Troupe
from bot.cast.voice import Voice
from bot.context.layout import Window
from bot.delivery.platform import View
from bot.events import Place
from bot.models.interface import Reply
from bot.session.policy import Space
from bot.tasks import logged
from storage.records import Channel, Message, Question, Session, Summary, ToolUse

_LONGEST_PROGRESS = 120


@dataclass(eq=False)
class Asking:
    question: Question
    answer: asyncio.Future[bool | None] = field(default_factory=asyncio.Future)
    """None if nobody decided."""


@dataclass(eq=False)
class Generation:
    """A reply being written. It is tied to its message, so a switch of branch never redirects it."""

    message: Message
    lead: str
    """The text that it continues."""
    asker_id: str
    reply: Reply = field(default_factory=Reply)
    call: asyncio.Task[None] | None = None
    stop_note: str = "Stopped."
    saved_length: int = 0
    voice: Voice | None = None
    window: Window | None = None
    """What its latest request was made from."""
    begun: asyncio.Event = field(default_factory=asyncio.Event)
    """Set by its first text, or by its end."""
    on_screen: Callable[[], None] = lambda: None
    """Tells the delivery lane that there is more to show."""
    rounds: list[list[ToolUse]] = field(default_factory=list)
    asking: Asking | None = None
    steered: bool = False
    """Its run has ended between two steps, to let people's messages in."""
    stopped: bool = False
    keeper: asyncio.Task[None] | None = None
    """Waits for `call`, and stores how it ended."""

    def progress(self) -> str:
        if self.asking:
            return "Waiting for a decision."
        steps = self.reply.steps
        return f"Step {len(steps)}: {steps[-1].title[:_LONGEST_PROGRESS]}" if steps else ""

    def text(self) -> str:
        written = self.voice.own_part(self.reply.text) if self.voice else self.reply.text
        return self.lead + written if written else self.message.text

    def has_strayed(self) -> bool:
        """A character has gone on to someone else's line, so the rest is not wanted."""
        return self.voice is not None and self.voice.has_strayed(self.reply.text)

    def stop(self, note: str = "Stopped.") -> None:
        self.stop_note, self.stopped = note, True
        if self.call:
            self.call.cancel()


@dataclass(eq=False)
class Summarising:
    """Summaries being written. Only a /compact that someone asked for is a lock."""

    root: Summary
    asked: bool
    task: asyncio.Task[None] | None = None
    began: float = field(default_factory=time.monotonic)

    def stop(self) -> None:
        if self.task:
            self.task.cancel()


@dataclass(eq=False)
class Room:
    place: Place
    writer: asyncio.Lock = field(default_factory=asyncio.Lock)
    space: Space | None = None
    """None until the room is loaded."""
    channel: Channel | None = None
    session: Session | None = None
    troupe: tuple[int, Troupe] | None = None
    """With the version of the space's library that it was read at."""
    newest_post: int = 0
    """Any later post is new, which spares most posts the search for a repeat."""
    is_copying: bool = False
    """A fork of or into one of its stories may still lack its earlier part."""
    generations: dict[int, Generation] = field(default_factory=dict)
    summarising: Summarising | None = None
    rewrites: int = 0
    """Counts changes to what is being summarised, so that a summary written across one is thrown away."""
    needs_repair: bool = True
    """The live summary may hold mechanical text that no model has tried to improve."""
    recalled_tokens: int = 0
    counts: deque[tuple[int, int]] = field(default_factory=lambda: deque(maxlen=3))
    tasks: set[asyncio.Task[None]] = field(default_factory=set)
    reply_timer: asyncio.Task[None] | None = None
    eviction: asyncio.TimerHandle | None = None
    watchers: set[Callable[[], object]] = field(default_factory=set)
    """Called after each commit that wrote something, and as a reply grows. They must be cheap."""
    commits: int = 0
    """Counts the commits that wrote something, by which a watcher tells one from a growing reply."""
    hearers: set[Callable[[View], object]] = field(default_factory=set)
    """Called with each notice, once it has been committed."""
    _asked: asyncio.Future[None] | None = None
    _noticed: dict[str, float] = field(default_factory=dict)

    def changed(self) -> None:
        for watcher in self.watchers:
            watcher()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self.track(logged(work))

    def track(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    def waiting(self) -> list[Generation]:
        """Those that can do nothing until a person decides."""
        return [each for each in self.generations.values() if each.asking and not each.stopped]

    def begin_asking(self, generation: Generation, asking: Asking) -> None:
        generation.asking = asking
        generation.on_screen()
        if asked := self._asked:
            self._asked = None
            asked.set_result(None)

    def next_question(self) -> asyncio.Future[None]:
        self._asked = self._asked or asyncio.Future()
        return self._asked

    def first_in(self, seconds: float, notice: str) -> bool:
        """Whether a notice is due, so that a burst of posts gets it once."""
        now = time.monotonic()
        self._noticed = {key: until for key, until in self._noticed.items() if until > now}
        if notice in self._noticed:
            return False
        self._noticed[notice] = now + seconds
        return True

    def stop_everything(self, note: str = "Stopped.", but: Collection[Generation] = ()) -> None:
        for generation in self.generations.values():
            if generation not in but:
                generation.stop(note)
        if self.summarising and self.summarising.asked:
            self.summarising.stop()

    def interrupt(self, note: str, but: Collection[Generation] = ()) -> None:
        """End background work too. A reply that is due stays on record."""
        self.stop_everything(note, but)
        if self.summarising:
            self.summarising.stop()
        if self.reply_timer:
            self.reply_timer.cancel()
