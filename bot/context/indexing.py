"""Make messages and their files searchable."""

import asyncio
from collections.abc import Sequence

from bot.context.terms import passages, terms
from storage import messages, search
from storage.ids import new_id
from storage.records import Message, Passage
from storage.tree import Tree

_INLINE_CHARACTERS = 20_000


async def index(tree: Tree, batch: Sequence[Message]) -> None:
    """Make messages that are not in the index searchable, with their files."""
    sources = [(message.id, "", message.text) for message in batch if message.kind != "hidden"]
    for message in batch:
        for file in message.attachments or ():
            sources.append((message.id, file["name"], await messages.file_text(tree.db, file["digest"])))

    def cut() -> list[tuple[int, str, str, set[str]]]:
        return [(key, name, part, terms(part)) for key, name, text in sources for part in passages(text)]

    large = sum(len(text) for *_, text in sources) > _INLINE_CHARACTERS
    found = await asyncio.to_thread(cut) if large else cut()
    entries = [(Passage(new_id(), key, name, part), words) for key, name, part, words in found]
    search.add(tree.db, tree.topic_id, [message.id for message in batch], entries)


async def index_some(tree: Tree, limit: int = 100) -> bool:
    """Index the latest messages that a search would miss. Returns whether more may be left."""
    if batch := await search.unindexed(tree.db, tree.topic_id, limit):
        await index(tree, batch)
    return len(batch) == limit


async def unindex(tree: Tree, message_id: int) -> None:
    texts = await search.texts_of(tree.db, message_id)

    def cut() -> list[set[str]]:
        return [terms(text) for text in texts]

    large = sum(map(len, texts)) > _INLINE_CHARACTERS
    search.remove(tree.db, tree.topic_id, message_id, await asyncio.to_thread(cut) if large else cut())
