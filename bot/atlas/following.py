"""Follow a session's replies as they are written.

A follower holds only its place, and reads what is new when its reader asks for more. So nothing piles up
for a slow reader, a generation never waits for one, and a place is still good after a restart.
"""

import asyncio
import contextlib
import re
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass

from bot.atlas import passages, pending
from bot.atlas.sights import News, Prose
from bot.atlas.visits import Unsuitable, Visit, is_current, looking
from bot.delivery.platform import Button, View
from bot.session.core import Core
from bot.session.discretion import why_no_reasoning
from bot.session.room import Generation
from storage import atlas, messages, sessions
from storage.ids import new_id
from storage.records import Message
from storage.tree import END

_CURSOR = re.compile(r"[0-9]{1,19}(?:_[0-9]{1,19}\.[0-9]{1,9}\.[0-9]{1,9}){0,100}")
_REPLIES_AT_ONCE = 20
_NOTICES_KEPT = 10
_QUIET_SECONDS = 10
_THINKING_SECONDS = 0.1  # Reasoning grows without a word to the watchers.
_BREATH_SECONDS = 0.02
_NOT_DUE = "The message is stored, but no reply is due. /continue asks for one."
_OFFERED = "The message is stored, and its reply waits until a mode is chosen with one of the buttons."


@dataclass(slots=True)
class _Reply:
    """How much of a reply the reader has."""

    thought: int = 0
    length: int = 0
    text: str | None = None
    """What was sent, unless that was before the reader resumed."""
    generation: Generation | None = None
    ended: tuple[Message | None, str] | None = None
    """As stored, with its reasoning. None in place of a message that was deleted."""


class Follower:
    def __init__(self, core: Core, visit: Visit, cursor: str | None = None, *, styled: bool = False) -> None:
        """Without a `cursor` it starts from now. With `styled`, each chunk has the whole `Prose` so far."""
        if cursor and not _CURSOR.fullmatch(cursor):
            raise Unsuitable("Last-Event-ID is not an id from this stream.")
        seen, *unfinished = (cursor or str(new_id())).split("_")
        self._core, self._visit, self._styled = core, visit, styled
        self._room = core.room(visit.place)
        self._seen = min(int(seen), END)
        numbers = (map(int, each.split(".")) for each in unfinished)
        self._open = {min(key, END): _Reply(thought, length) for key, thought, length in numbers}
        self._glimpsed: set[int] = set()  # An old reply may be continued, and end, between two reads.
        self._commits: int | None = None
        self._shows_reasoning = self._awaits_reply = False
        self._offer: tuple[Button, ...] = ()
        self._notices: deque[View] = deque(maxlen=_NOTICES_KEPT)

    async def everything(self) -> AsyncGenerator[News | None]:
        """Without end. It opens with `changed`, and yields None whenever it is about to wait."""

        def hear(view: View) -> None:
            # The room is the channel's, which may have gone on to another story.
            if self._room.session and self._room.session.id == self._visit.session_id:
                self._notices.append(view)

        self._room.hearers.add(hear)
        try:
            async with contextlib.aclosing(self._rounds()) as rounds:
                async for changed, news in rounds:
                    if changed:
                        news.append(News("changed", cursor=self._cursor()))
                    while self._notices:
                        view = self._notices.popleft()
                        prose = Prose.of(view.text)
                        news.append(
                            News("notice", None, view.text, note=view.note, prose=prose, buttons=view.buttons)
                        )
                    for each in news:
                        yield each
                    yield None
        finally:
            self._room.hearers.discard(hear)

    async def next_reply(self) -> AsyncGenerator[News | None]:
        """The first reply begun after the cursor, to its end."""
        began, wanted = self._seen, None
        async with contextlib.aclosing(self._rounds()) as rounds:
            async for _, news in rounds:
                known = [*self._open, *(int(each.message_id or 0) for each in news)]
                wanted = wanted or min((key for key in known if key > began), default=None)
                for each in [each for each in news if each.message_id == str(wanted)]:
                    yield each
                    if each.type in ("done", "error"):
                        return
                yield None
                if not wanted and not self._awaits_reply:
                    ending = News("done", None, "", status="unanswered", has_thinking=False, thinking="")
                    ending.note, ending.buttons = _OFFERED if self._offer else _NOT_DUE, self._offer or None
                    yield ending
                    return

    async def _rounds(self) -> AsyncGenerator[tuple[bool, list[News]]]:
        """Whether something was committed, and the news of the replies."""
        wake = asyncio.Event()

        def watch() -> None:
            wake.set()
            self._glimpsed.update(self._room.generations)

        self._room.watchers.add(watch)
        try:
            while True:
                wake.clear()
                if changed := self._commits != self._room.commits:
                    await self._read()
                yield changed, [news for key in list(self._open) for news in self._tell(key)]
                # Styling a long reply again takes longer, so it is done less often.
                longest = max((reply.length for reply in self._open.values()), default=0)
                await asyncio.sleep(_BREATH_SECONDS + self._styled * (0.04 + longest / 100_000))
                if self._commits is not None:
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_THINKING_SECONDS if self._open else _QUIET_SECONDS):
                            await wake.wait()
        finally:
            self._room.watchers.discard(watch)

    async def _read(self) -> None:
        """Between two actions, so that a reply whose start may yet be undone is never seen."""
        async with looking(self._core, self._visit) as scene:
            db, room, session = scene.db, scene.room, scene.session
            self._shows_reasoning = not await why_no_reasoning(scene)
            self._awaits_reply = is_current(scene, self._visit) and bool(session.reply_due)
            self._offer = await pending.offer(scene)
            topics = {topic.id for topic in await sessions.topics_of(db, session.id)}
            begun = await atlas.replies_since(db, session.id, self._seen, _REPLIES_AT_ONCE)
            self._commits = room.commits if len(begun) < _REPLIES_AT_ONCE else None
            self._seen = max([self._seen, *(message.id for message in begun)])
            running = [key for key, each in room.generations.items() if each.message.topic_id in topics]
            active, self._glimpsed = sorted({*running, *self._glimpsed}), set()
            for key in (*(key for key in active if key <= self._seen), *(message.id for message in begun)):
                self._open.setdefault(key, _Reply())
            for key, reply in list(self._open.items()):
                message = await messages.get(db, key)
                if message and message.topic_id not in topics:
                    del self._open[key]
                elif not message or await passages.way_to(scene, message) is None:
                    reply.ended = None, ""
                    if reply.generation is None and not reply.length and key in running:
                        del self._open[key]  # Its end has been told already.
                elif key in running:
                    reply.generation = room.generations[key]
                else:
                    reply.ended = message, await messages.reasoning(db, key)

    def _tell(self, key: int) -> Iterator[News]:
        reply, name = self._open[key], str(key)
        if reply.ended:
            message, thoughts = reply.ended
            text = message.text if message else None
        else:
            assert reply.generation is not None
            # A stored reply has no space at its end, and the chunks must add up to it.
            text, thoughts = reply.generation.text().rstrip(), reply.generation.reply.reasoning
        thoughts *= self._shows_reasoning
        if more := thoughts[reply.thought :]:
            reply.thought = len(thoughts)
            yield News("thinking", name, more, cursor=self._cursor())
        had = (text or "")[: reply.length] if reply.text is None else reply.text
        if text is not None and text != had:
            reply.text, reply.length, grew = text, len(text), text.startswith(had)
            prose = Prose.of(text, streaming=True) if self._styled else None
            content = text[len(had) :] if grew else text
            yield News("chunk", name, content, None if grew else True, prose=prose, cursor=self._cursor())
        if not reply.ended:
            return
        del self._open[key]
        if message is None or message.status == "failed":
            why = message.note if message else "That reply was deleted."
            yield News("error", name, why, cursor=self._cursor())
        else:
            ending = News("done", name, text, status=message.status, note=message.note, cursor=self._cursor())
            ending.has_thinking, ending.thinking = bool(thoughts), thoughts
            yield ending

    def _cursor(self) -> str:
        places = (f"{key}.{reply.thought}.{reply.length}" for key, reply in self._open.items())
        return "_".join([str(self._seen), *places])
