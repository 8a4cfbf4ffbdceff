"""Erase from one story, in many short commits under its channel's writer.

What was derived from the text goes first and the text itself last, so a repeat after a crash finds the rest.
"""

import asyncio
import hashlib
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.context import indexing, summaries, tokens
from bot.delivery.platform import View
from bot.moderation.erasure_names import clean_names, edited_by
from bot.moderation.erasure_survey import Survey, pages, terms_of
from bot.session import screen
from bot.session.prompting import budget_of
from bot.session.scene import Scene
from storage import erasure, erasure_index, messages
from storage import summaries as stored_summaries
from storage.database import Db
from storage.erasure import Held, Row, Story, Target
from storage.records import TURN, Attachment, Message, Session, Summary

MOST_POSTS = 200
"""Changed on the platform for each story. Each costs a call, which the channel's next reply waits for."""
_EXCERPT_TOKENS = 1000
_LONG_STORY = 2000
_ECHO_TURNS = 3
_GIVE_WAY_SECONDS = 0.05


async def unindex(
    db: Db, message_ids: Collection[int], owed: Counter[tuple[int, int]] | None = None
) -> set[int]:
    """Returns those that had passages. The caller commits the last of this, and lowers the counts `owed`."""
    found = await erasure_index.passages_of(db, message_ids)
    for page in pages(found):
        words = await terms_of([text for *_, text in page])
        await db.commit()
        tally = erasure_index.remove(
            db, [(key, topic, each) for (key, _, topic, _), each in zip(page, words, strict=True)]
        )
        if owed is None:
            erasure_index.lower_counts(db, tally.items())
        else:
            owed.update(tally)
    erasure_index.unmark(db, message_ids)
    return {message_id for _, message_id, _, _ in found}


@dataclass
class Eraser:
    scene: Scene
    target: Target
    story: Story
    found: Survey
    struck: int = 0
    posts_changed: int = 0
    posts_left: int = 0
    owed: Counter[tuple[int, int]] | None = None
    """A long story lowers each term's count once. A crash leaves some too high, which affects ranking."""

    async def run(self, cut_short: Collection[int]) -> None:
        """`cut_short` has the replies that were stopped for this. Their last half word cannot be judged."""
        db, found = self.scene.db, self.found
        session = await erasure.session(db, self.story.id)
        assert session is not None
        self.owed = Counter() if len(found.doomed) + len(found.kept) > _LONG_STORY else None
        await self._remove_notices()
        erasure.drop_steps(db, session.id)
        await db.commit()
        await self._clean_the_rest(cut_short)
        await self._clean_summaries(session)
        await self._clean_parts()
        await clean_names(self.scene, self.target, session, found)
        for page in pages(found.doomed):
            await self._give_way()
            await unindex(db, page, self.owed)
            await db.commit()
        await self._remove_own_rows()
        await self._clean_counts()
        for page in pages(found.doomed):
            await self._give_way()
            await self._blank([held.message for held in await erasure.read(db, page)])
        if self.scene.current and self.scene.current.id == session.id:
            await self._mend_summaries()

    async def _give_way(self) -> None:
        """A turn elsewhere makes several commits, and each would wait behind a page."""
        core, until = self.scene.core, time.monotonic() + _GIVE_WAY_SECONDS
        for room in [room for room in core.rooms.values() if room.tasks or room.writer.locked()]:
            while room is not self.scene.room and (room.tasks or room.writer.locked()):
                if time.monotonic() > until:
                    return
                await asyncio.sleep(0.005)

    async def _clean_the_rest(self, cut_short: Collection[int]) -> None:
        db, found = self.scene.db, self.found
        erased = {(topic, position // TURN) for topic, each in found.positions.items() for position in each}
        for page in pages(found.kept):
            await self._give_way()
            held = await erasure.read(db, page)
            words = await terms_of([each.message.text if found.telling else "" for each in held])
            rows, reworded, emptied = [], [], []
            for each, used in zip(held, words, strict=True):
                old = each.message
                if old.role == "user":
                    if any(
                        found.betrays([file["shown"], file.get("changes")]) for file in old.attachments or ()
                    ):
                        files = [await self._without_diff(file) for file in old.attachments or ()]
                        size = tokens.of_message(old.author_name, old.text, files)
                        messages.change(db, old, attachments=files, tokens=size)
                    continue
                repeats = not found.telling.isdisjoint(used) and old.id not in found.reverted
                # Further on, an ordinary word is most likely chance, and the reply is other people's story.
                turns = ((old.topic_id, old.position // TURN - back) for back in range(_ECHO_TURNS))
                # A fork's copy may answer a message that the fork never held.
                near = not erased.isdisjoint(turns) or (not erased and each.written < self.story.id)
                near = near or not found.telling.isdisjoint(found.steering & used)
                text = found.struck(old.text, names_only=not near) if repeats else old.text
                if old.id in cut_short or (old.text and not text):
                    emptied.append(old)
                elif row := self._cleaned(each, text):
                    rows.append(row)
                    reworded += [old._replace(text=text)] * (text != old.text)
            self.struck += len(reworded) + len(emptied)
            indexed = (
                await unindex(db, [m.id for m in (*reworded, *emptied)], self.owed)
                if reworded or emptied
                else set()
            )
            erasure.change_messages(db, rows)
            for message in (*reworded, *emptied):
                found.positions.setdefault(message.topic_id, []).append(message.position)
            await self._redraw([message.id for message in reworded])
            await self._blank(emptied)
            await self._index([message for message in reworded if message.id in indexed])

    async def _clean_counts(self) -> None:
        db = self.scene.db
        for owed in pages(list((self.owed or {}).items()), 500):
            erasure_index.lower_counts(db, owed)
            await db.commit()
        for topic in await erasure.parts(db, "topics", self.story.id):
            for some in pages(sorted(self.found.telling), 500):
                if topic["id"] in self.found.positions:
                    await erasure_index.remove_strays(db, topic["id"], some)
                erasure_index.drop_counts(db, topic["id"], some)
                await db.commit()

    def _cleaned(self, held: Held, text: str) -> Row | None:
        """Reasoning and tool results may retell anything that came before them, in any words."""
        old, earliest = held.message, self.found.earliest
        after = earliest is None or held.written >= earliest
        asker = self.target.whole_person and self.target.covers(
            self.story.channel.id, old.author_id, held.written
        )
        note = self.found.struck(old.note)
        hides = held.has_reasoning or old.tool_rounds
        if text == old.text and note == old.note and not asker and not (after and hides):
            return None
        if text == old.text and note == old.note and not after:
            messages.change(self.scene.db, old, author_id="")
            return None
        size = old.tokens and tokens.of_message(old.author_name, text)
        changed = {"text": text, "note": note, "tokens": size, "author_id": "" if asker else old.author_id}
        return {"key": old.id, "reasoning": "", "tool_rounds": None, **changed}

    async def _without_diff(self, file: Attachment) -> Attachment:
        """Someone else's version of an erased file was shown as the changes to it, removed lines and all."""
        text = await messages.file_text(self.scene.db, file["digest"])
        return Attachment(name=file["name"], digest=file["digest"], shown=tokens.clip(text, _EXCERPT_TOKENS))

    async def _index(self, changed: Sequence[Message]) -> None:
        for topic_id in {message.topic_id for message in changed}:
            batch = [
                message for message in changed if message.topic_id == topic_id and not message.deleted_at
            ]
            if batch:
                await indexing.index(self.scene.tree_of(topic_id), batch)
        await self.scene.db.commit()

    async def _blank(self, gone: Sequence[Message]) -> None:
        db, ids = self.scene.db, [message.id for message in gone]
        if gone:
            erasure.blank(db, ids, time.time())
            erasure.release_files(db, {file["digest"] for m in gone for file in m.attachments or ()})
            await self._redraw(ids)
            erasure.detach_slots(db, ids)
        await db.commit()

    async def _redraw(self, ids: Sequence[int]) -> None:
        for key, owed in await erasure.slots_showing(self.scene.db, ids) if ids else ():
            if self._may_post(owed) and (message := await messages.get(self.scene.db, key)):
                await screen.draw(self.scene, message)

    def _may_post(self, owed: bool) -> bool:
        may = owed or self.posts_changed < MOST_POSTS
        self.posts_changed += may
        self.posts_left += not may
        return may

    async def _remove_notices(self) -> None:
        """A notice may quote the story, and its text is not on record, so all since then go."""
        scene, since = self.scene, self.found.earliest or self.story.id
        notices = await erasure.notices(scene.core.database, scene.place.channel, since)
        for number, (slot, owed) in enumerate(notices):
            if owed or number < MOST_POSTS:
                scene.show(slot, View(""))
            else:
                self.posts_left += 1
        if notices:
            # One of them may have told the channel that every post is heard.
            scene.channel = scene.channel._replace(told_listening=False)
        await scene.db.commit()

    async def _clean_summaries(self, session: Session) -> None:
        db, positions = self.scene.db, {key: sorted(each) for key, each in self.found.positions.items()}
        for page in pages(await erasure.parts(db, "summaries", session.id), 20):
            changes = []
            for row in page:
                changed = positions.get(row["topic_id"], [])
                at = bisect_left(changed, row["first"])
                covers = at < len(changed) and changed[at] <= row["last"]
                # A host's own summary is their text, and only loses what it repeats.
                if (
                    await edited_by(self.scene, self.target, session, row["id"])
                    if row["state"] == "edited"
                    else covers or row["anchor_id"]
                ):
                    changes.append((row, {"text": "", "state": "stale"}))
                elif (text := self.found.struck(row["text"])) != row["text"]:
                    changes.append((row, {"text": text}))
            for row, values in changes:
                erasure.change(db, "summaries", row, **values)
            await db.commit()

    async def _mend_summaries(self) -> None:
        """Now and piece by piece, or the next turn would do it all while it held the write lock."""
        scene = self.scene

        async def mend(summary: Summary) -> None:
            if summary.state == "stale":
                for part in await stored_summaries.get(scene.db, summary.children):
                    await mend(part)
                await summaries.mend(scene.tree, budget_of(scene), summary)
                await scene.db.commit()
                scene.room.needs_repair = True

        end = (await scene.tree.tip()).position + 1
        for root in filter(None, await stored_summaries.applying(scene.db, scene.session.topic_id, end)):
            await mend(root)

    async def _clean_parts(self) -> None:
        db, found, key = self.scene.db, self.found, self.story.id
        doomed = set(found.doomed)
        for row in await erasure.parts(db, "revisions", key):
            if (
                row["message_id"] not in doomed
                and row not in found.own["revisions"]
                and found.betrays(row["text"])
            ):
                message = await messages.get(db, row["message_id"])
                if message and message.role == "assistant":
                    erasure.change(db, "revisions", row, text=found.struck(row["text"]))
                    await db.commit()
        for row in await erasure.parts(db, "pins", key):
            # A fork's pin still points at the original.
            source = row["message_id"] and await erasure.read(db, [row["message_id"]])
            if source and (
                self._is_doomed(source[0]) or source[0].message.id in doomed or found.betrays(row["text"])
            ):
                erasure.remove(db, "pins", row)
        await db.commit()
        for row in await erasure.parts(db, "workspace_files", key):
            data = row["data"] or b""
            text = data.decode(errors="ignore")
            repeats = found.betrays(text)
            if (
                row["message_id"] in doomed
                or hashlib.sha256(data).hexdigest() in found.files  # It was moved or copied.
                or found.betrays(row["path"])
                or (repeats and text.encode() != data)
            ):
                erasure.remove(db, "workspace_files", row)
            elif repeats:
                data = found.struck(text).encode()
                erasure.change(db, "workspace_files", row, data=data, size=len(data))
            await db.commit()

    def _is_doomed(self, held: Held) -> bool:
        author = held.message.author_id if held.message.role == "user" else ""
        return not self.target.channel and self.target.covers("", author, held.written)

    async def _remove_own_rows(self) -> None:
        db = self.scene.db
        for key, text in self.found.reverted.items():
            message = await messages.get(db, key)
            if message and message.tokens:
                await unindex(db, [key])
                text = self.found.struck(text)
                changed = messages.change(
                    db, message, text=text, tokens=tokens.of_message(message.author_name, text)
                )
                await self._redraw([key])
                await self._index([changed])
        for table, rows in self.found.own.items():
            for row in rows:
                erasure.remove(db, table, row)
                erasure.release_files(db, [file["digest"] for file in row.get("attachments") or ()])
        await db.commit()
