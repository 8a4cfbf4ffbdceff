"""Read a story before an erasure: what is to go, and which words would betray it elsewhere."""

import asyncio
import json
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

from bot.context.striking import strike
from bot.context.terms import terms
from bot.session.history import title_from
from storage import erasure, library, messages
from storage.database import Database, Db
from storage.erasure import Row, Story, Target
from storage.records import Attachment

_T = TypeVar("_T")
_PAGE = 250
_INLINE_CHARACTERS = 100_000


def pages(items: Sequence[_T], size: int = _PAGE) -> Iterator[Sequence[_T]]:
    """Few enough at a time that other channels never wait long for the loop or the write lock."""
    return (items[start : start + size] for start in range(0, len(items), size))


async def terms_of(texts: Sequence[str]) -> list[set[str]]:
    def find() -> list[set[str]]:
        return [terms(text) for text in texts]

    return await asyncio.to_thread(find) if sum(map(len, texts)) > _INLINE_CHARACTERS else find()


def words_in(data: object) -> str:
    """The strings of a JSON value, which its escapes would run together."""
    if isinstance(data, dict | list):
        return "\n".join(map(words_in, data.values() if isinstance(data, dict) else data))
    return data if isinstance(data, str) else json.dumps(data)


@dataclass
class Survey:
    doomed: list[int]
    kept: list[int]
    telling: set[str] = field(default_factory=set)
    """Terms that the erased text brought into the story, and that nobody else has used."""
    steering: set[str] = field(default_factory=set)
    """The terms of an erased system prompt or note, which any later reply may echo."""
    positions: dict[int, list[int]] = field(default_factory=dict)
    """By topic, where text is erased or changed."""
    own: dict[str, list[Row]] = field(default_factory=dict)
    """By table, other rows that go whole."""
    reverted: dict[int, str] = field(default_factory=dict)
    """Replies whose latest wording was typed by someone who is erased, and the wording before."""
    files: set[str] = field(default_factory=set)
    """The digests of the attachments that go."""
    earliest: int | None = None
    gave_title: bool = False

    @property
    def reaches(self) -> bool:
        return bool(self.doomed or self.positions or self.earliest or self.telling or any(self.own.values()))

    def struck(self, text: str, *, names_only: bool = False) -> str:
        repeated = terms(text) & self.telling if self.telling else ()
        return strike(text, repeated, names_only=names_only) if repeated else text

    def betrays(self, data: object) -> bool:
        return bool(data and self.telling) and not self.telling.isdisjoint(terms(words_in(data)))


async def survey(
    database: Database,
    db: Db,
    target: Target,
    story: Story,
    inherited: Set[str],
    prompts: Collection[tuple[int, str]] = (),
) -> Survey:
    """`inherited` has the telling terms of the stories that this one was forked from.

    `prompts` has the system prompt and the note if they are to go, each with when it was typed.
    """
    found = Survey(*await erasure.message_ids(database, target, story))
    session = await erasure.session(db, story.id)
    title = (session.title if session else "").replace("Fork of ", "").removesuffix("…")
    first_used = dict.fromkeys(inherited, 0)

    async def note(dated: Sequence[tuple[int, str]]) -> None:
        for (moment, text), words in zip(dated, await terms_of([text for _, text in dated]), strict=True):
            found.earliest = min(moment, found.earliest or moment)
            first_used.update({word: moment for word in words if moment < first_used.get(word, moment + 1)})
            # A title is a message's first words, perhaps cut in the middle of one.
            if title and not found.gave_title and terms(title.rpartition(" ")[0]) <= words:
                found.gave_title = title_from(text).startswith(title)

    for page in pages(found.doomed):
        dated = []
        for message, written, _ in await erasure.read(db, page):
            found.positions.setdefault(message.topic_id, []).append(message.position)
            found.files.update(file["digest"] for file in message.attachments or ())
            name = message.author_name * target.whole_person
            dated.append(
                (written, "\n".join([message.text, name, await _file_words(db, message.attachments)]))
            )
        await note(dated)
    found.steering = terms("\n".join(text for _, text in prompts))
    await note([*prompts, *await _own_rows(db, target, story, found)])
    for reply_id, typed, before in await _own_revisions(db, target, story, found):
        # What an edit left standing is not the editor's.
        await note([(reply_id, " ".join(set(typed.split()) - set(before.split())) if before else typed)])

    if first_used:
        setting = [item.data for item in await library.used_in(db, story.channel.id)]
        for word in (await terms_of([words_in(setting)]))[0]:
            first_used.pop(word, None)
        await _keep_rare(db, found, first_used)
    found.telling = {word for word in first_used if len(word) > 1}
    return found


async def _file_words(db: Db, files: Iterable[Attachment] | None) -> str:
    return "\n".join(
        [f"{file['name']}\n{await messages.file_text(db, file['digest'])}" for file in files or ()]
    )


async def _own_rows(db: Db, target: Target, story: Story, found: Survey) -> list[tuple[int, str]]:
    async def chosen(table: str, person: str) -> list[Row]:
        # A persona and a vote have no time of their own, so only the erasure of a whole person takes them.
        found.own[table] = [
            row
            for row in await erasure.parts(db, table, story.id)
            if ("id" in row or target.whole_person)
            and target.covers(story.channel.id, row[person], row.get("id", 0))
        ]
        return found.own[table]

    await chosen("votes", "person_id")
    dated = [
        (story.id, f"{row['name']}\n{row['description']}") for row in await chosen("personas", "person_id")
    ]
    dated += [(row["id"], row["text"]) for row in await chosen("pins", "author_id") if not row["message_id"]]
    for row in await chosen("queued", "author_id"):
        dated.append((row["id"], f"{row['text']}\n{await _file_words(db, row['attachments'])}"))
    return dated


async def _own_revisions(db: Db, target: Target, story: Story, found: Survey) -> list[tuple[int, str, str]]:
    """Old wordings of what is erased, and edits of what is not: the message, the text, and the one before."""
    doomed, wordings, rows = set(found.doomed), [], await erasure.parts(db, "revisions", story.id)
    found.own["revisions"] = []
    for key, group in groupby(sorted(rows, key=itemgetter("message_id")), itemgetter("message_id")):
        history = list(group)
        if key in doomed:
            wordings += [(key, row["text"], "") for row in history]
            continue
        theirs = [target.covers(story.channel.id, row["replaced_by"], row["id"]) for row in history]
        if not any(theirs) or not (message := await messages.get(db, key)):
            continue
        found.positions.setdefault(message.topic_id, []).append(message.position)
        # A revision holds what an edit replaced, so what it typed is in the next, or in the message.
        clean = history[0]["text"]
        for is_theirs, next_row in zip(theirs, [*history[1:], None], strict=True):
            typed = next_row["text"] if next_row else message.text
            if not is_theirs:
                clean = typed
                continue
            wordings.append((key, typed, clean))
            if next_row:
                found.own["revisions"].append(next_row)
            else:
                found.reverted[key] = clean
    return wordings


async def _keep_rare(db: Db, found: Survey, first_used: dict[str, int]) -> None:
    """Drop the terms that other people use, or that the bot had used before."""
    for page in pages(found.kept):
        if not first_used:
            return
        held = [each for each in await erasure.read(db, page) if each.message.id not in found.reverted]
        texts = [
            "" if message.deleted_at else f"{message.author_name}\n{message.text}" for message, _, _ in held
        ]
        for (message, written, _), words in zip(held, await terms_of(texts), strict=True):
            if message.attachments and not message.deleted_at:
                words |= (await terms_of([await _file_words(db, message.attachments)]))[0]
            for word in words & first_used.keys():
                if message.role == "user" or written < first_used[word]:
                    del first_used[word]
