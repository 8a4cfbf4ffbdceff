"""Erasure, which is immediate and final: a person's text or a time's, and all that was made from it."""

import asyncio
import time
from collections.abc import Set
from dataclasses import dataclass, field

from bot.delivery.board import place_of
from bot.moderation.erasure_names import clean_names, own_prompts
from bot.moderation.erasure_story import Eraser
from bot.moderation.erasure_survey import Survey, pages, survey
from bot.session import replies
from bot.session.core import Core
from bot.session.room import Room
from bot.session.scene import Scene, writing
from bot.workers.share import errand
from storage import erasure, erasure_index, spaces, workers
from storage.erasure import Story, Target

_STOPPED = "Stopped, because part of the story was erased."
_STOP_SECONDS = 30
_LONG_READ_SECONDS = 30
_AUDIT_PAGE = 100


@dataclass
class Outcome:
    messages: int = 0
    stories: int = 0
    replies: int = 0
    """Those that lost sentences."""
    posts_left: int = 0
    on_disk: bool = False
    """An earlier version of some page may still be in the database's file or log."""
    on_server: bool = False
    """PostgreSQL frees old bytes without overwriting them."""

    def add(self, other: "Outcome") -> None:
        self.messages += other.messages
        self.stories += other.stories
        self.replies += other.replies
        self.posts_left += other.posts_left

    def report(self) -> str:
        lines = [
            f"Erased {counted(self.messages, 'message')} from {counted(self.stories, 'story', 'stories')}."
        ]
        if self.replies:
            lines.append(f"I also struck what repeated them from {self.replies:,} of my replies.")
        if self.posts_left:
            lines.append(
                f"{self.posts_left:,} of my older posts stay in the chat until someone deletes them."
            )
        if self.on_server:
            lines.append("Traces may remain in the database server's files, logs and backups.")
        elif self.on_disk:
            lines.append("The last traces leave the disk at the next quiet moment, and within a day.")
        return " ".join(lines)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


async def erase(core: Core, target: Target, outcome: Outcome) -> None:
    """Call outside any writer, and follow with `scrub`. Repeating it finishes what a crash cut off."""
    work, done = _Erasure(core, target, outcome), set[int]()
    # Again, for a fork that was made meanwhile from a story whose turn had not come.
    while stories := [
        story for story in await erasure.stories(core.database, target) if story.id not in done
    ]:
        work.known |= {story.id: story for story in stories}
        for story in stories:
            await work.erase_from(story)
            done.add(story.id)
    await work.clean_records()


@errand
async def erase_in_own_spaces(core: Core, platform: str, person: str) -> Outcome:
    async with core.database.transaction() as db:
        known, private = await erasure.spaces_of(db, platform), await workers.private_spaces(db, platform)
    outcome = Outcome()
    for space in known:
        if core.share.owns(space, space in private):
            await erase(core, Target(space, person=person), outcome)
    return outcome


async def scrub(core: Core, *, insist: bool = False) -> bool:
    """Take what was deleted out of the database's files too. False if that has to wait for a quiet moment."""
    core.unscrubbed.clear()
    clean = False
    try:
        await erasure_index.compact(core.database)
        clean = await core.database.empty_log(_LONG_READ_SECONDS, insist=insist)
    finally:
        if not clean:
            core.unscrubbed.set()
    return clean


@dataclass
class _Erasure:
    core: Core
    target: Target
    outcome: Outcome
    known: dict[int, Story] = field(default_factory=dict)
    telling: dict[int, set[str]] = field(default_factory=dict)
    """By session."""

    async def erase_from(self, story: Story) -> None:
        if self.target.channel not in ("", story.channel.id) and not story.sources:
            return
        # A fork may hold replies that repeat a message which was deleted or reworded before it was made.
        inherited = set[str]().union(*[await self._telling_of(key) for key in story.sources])
        cut_short, due = set[int](), False
        while True:
            async with writing(self.core, place_of(story.channel)) as scene:
                session = await erasure.session(scene.db, story.id)
                if session is None or session.channel_id != story.channel.id:
                    return
                current = scene.current is not None and scene.current.id == story.id
                topics = {row["id"] for row in await erasure.parts(scene.db, "topics", story.id)}
                running = [g for g in scene.room.generations.values() if g.message.topic_id in topics]
                prompts = (await own_prompts(scene, self.target, session)).values()
                found = await survey(self.core.database, scene.db, self.target, story, inherited, prompts)
                self.telling[story.id] = found.telling
                if not cut_short and not found.reaches:
                    await clean_names(scene, self.target, session, found)
                    return
                if not running:
                    await self._erase(scene, story, found, cut_short, topics)
                    if current and due:
                        # Others who wrote in the same turn are still owed their reply.
                        scene.session = scene.session._replace(reply_due=time.time())
                        replies.await_due_reply(scene)
                    return
                # They are stored as any stopped reply is, and then erased with the rest.
                for generation in running:
                    generation.stop(_STOPPED)
                    cut_short |= set() if generation.lead else {generation.message.id}
                if current:
                    due = due or bool(scene.session.reply_due or cut_short)
                    scene.session = scene.session._replace(reply_due=None)
            await _until_stored(scene.room, {generation.message.id for generation in running})

    async def _erase(
        self, scene: Scene, story: Story, found: Survey, cut_short: Set[int], topics: Set[int]
    ) -> None:
        room = scene.room
        room.rewrites += 1
        if room.summarising and room.summarising.root.topic_id in topics:
            room.summarising.stop()
        eraser = Eraser(scene, self.target, story, found)
        if found.telling:
            await self._strike_audit(scene, found)
        await eraser.run(cut_short)
        if (
            scene.current
            and scene.current.id == story.id
            and scene.session.mode == "auto"
            and scene.session.started
        ):
            # Or an offer of work mode, on its way, could give its reason.
            scene.session = scene.session._replace(mode="chat")
        self.outcome.messages += len(found.doomed)
        self.outcome.stories += bool(found.doomed)
        self.outcome.replies += eraser.struck
        self.outcome.posts_left += eraser.posts_left

    async def _telling_of(self, session_id: int) -> set[str]:
        if session_id not in self.telling and (story := self.known.get(session_id)):
            async with self.core.database.transaction() as db:
                found = await survey(self.core.database, db, self.target, story, set())
            self.telling[session_id] = found.telling
        return self.telling.get(session_id, set())

    async def _strike_audit(self, scene: Scene, found: Survey) -> None:
        """What stood before a change may be a reply or a summary that repeated the text."""
        async for page in erasure.audit_pages(scene.db, self.target.space, _AUDIT_PAGE):
            for row in page:
                if row["channel_id"] == scene.place.channel and found.betrays([row["detail"], row["before"]]):
                    values = {name: found.struck(row[name]) for name in ("detail", "before")}
                    erasure.change(scene.db, "audit", row, **values)
            await scene.db.commit()

    async def clean_records(self) -> None:
        """Last, since the audit tells who typed what. That something was done, and by which id, stays."""
        target, theirs = self.target, dict[tuple[str, str], bool]()
        async with self.core.database.transaction() as db:
            async for page in erasure.audit_pages(db, target.space, _AUDIT_PAGE):
                for row in page:
                    # What stood before is what the last such change typed.
                    kind = row["channel_id"], row["action"]
                    values = {"before": ""} if theirs.get(kind) else {}
                    theirs[kind] = target.covers(row["channel_id"], row["actor_id"], row["id"])
                    if theirs[kind]:
                        values |= {"detail": "", "before": ""}
                        values |= {"actor_name": ""} if target.whole_person else {}
                    if target.covers(row["channel_id"], row["subject_id"], row["id"]):
                        values |= {"detail": "", "before": ""}
                    if any(row[name] for name in values):
                        erasure.change(db, "audit", row, **values)
                await db.commit()
            for some in pages(
                await erasure.named_usage(self.core.database, target) if target.whole_person else []
            ):
                erasure.unname_usage(db, some)
                await db.commit()
            if target.whole_person and not target.channel:
                spaces.drop_standing(db, target.space, "name", target.person)
                if space := self.core.spaces.get(target.space):
                    space.standings["name"].pop(target.person, None)


async def _until_stored(room: Room, reply_ids: Set[int]) -> None:
    async with asyncio.timeout(_STOP_SECONDS):
        while room.tasks and not reply_ids.isdisjoint(room.generations):
            await asyncio.wait(room.tasks, timeout=0.1, return_when=asyncio.FIRST_COMPLETED)
