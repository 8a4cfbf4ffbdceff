"""Bring original passages back from beyond the summary, when the latest words point to them."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from bot.context import tokens
from bot.context.terms import passages, terms
from storage import messages, search
from storage.ids import new_id
from storage.records import Message, Passage
from storage.tree import Tree

_ASKING_CHARACTERS = 2000
_RAREST_TERMS = 8
_MOST_POSTINGS = 400
_CANDIDATES = 8
_INLINE_CHARACTERS = 20_000


async def index(tree: Tree, batch: Sequence[Message]) -> None:
    """Make messages that are not in the index searchable, with their files."""
    sources = [(message.id, "", message.text) for message in batch]
    for message in batch:
        for file in message.attachments or ():
            sources.append((message.id, file["name"], await messages.file_text(tree.db, file["digest"])))

    def cut() -> list[tuple[int, str, str, set[str]]]:
        return [(key, name, part, terms(part)) for key, name, text in sources for part in passages(text)]

    large = sum(len(text) for *_, text in sources) > _INLINE_CHARACTERS
    found = await asyncio.to_thread(cut) if large else cut()
    entries = [(Passage(new_id(), key, name, part), words) for key, name, part, words in found]
    search.add(tree.db, tree.topic_id, [message.id for message in batch], entries)


async def index_some(tree: Tree, limit: int) -> bool:
    """Index the latest messages that a search would miss. Returns whether more may be left."""
    if batch := await search.unindexed(tree.db, tree.topic_id, limit):
        await index(tree, batch)
    return len(batch) == limit


async def recall(
    tree: Tree, asking: str, upto: int, shown: Collection[int], in_prompt: str, size: int
) -> str:
    """The passages that share rare words with `asking`, leaving out what the prompt already holds."""
    total, counts = await search.counts(tree.db, tree.topic_id, terms(asking[-_ASKING_CHARACTERS:]))
    # Recall on common words would fire every turn, and its tokens are never cached.
    rare: list[str] = []
    for term in sorted(counts, key=lambda term: (counts[term], term))[:_RAREST_TERMS]:
        if counts[term] <= max(8, total // 50) and sum(counts[t] for t in (*rare, term)) <= _MOST_POSTINGS:
            rare.append(term)
    if not rare:
        return ""
    matched: defaultdict[int, set[str]] = defaultdict(set)
    for term, passage_id in await search.postings(tree.db, tree.topic_id, rare, upto, shown):
        matched[passage_id].add(term)
    ranked = _rank(matched, rare, {term: math.log(1 + total / counts[term]) for term in rare})
    if not ranked:
        return ""
    lines = {
        passage.id: f"- {passage.source or name or 'Narrator'}: {' '.join(passage.text.split())}"
        for passage, name in await search.read(tree.db, ranked)
        if passage.text not in in_prompt
    }
    chosen = set()
    for passage_id in ranked:
        if passage_id in lines and (cost := tokens.count(lines[passage_id])) <= size:
            chosen.add(passage_id)
            size -= cost
    found = "\n".join(line for passage_id, line in lines.items() if passage_id in chosen)
    return found and f"[Recalled from earlier, in case it matters]\n{found}"


async def unique_words(tree: Tree, text: str) -> list[str]:
    """Terms that hardly occur outside this indexed text, and so would betray it in a summary."""
    _, counts = await search.counts(tree.db, tree.topic_id, terms(text[:_ASKING_CHARACTERS]))
    return sorted((term for term, count in counts.items() if count == 1 and len(term) > 3), key=len)[-12:]


def _rank(matched: dict[int, set[str]], rarest_first: list[str], weights: dict[str, float]) -> list[int]:
    """Each term's best passage comes first, so that one well-matched subject cannot crowd out another."""
    best_first = sorted(matched, key=lambda key: (-sum(weights[term] for term in matched[key]), key))
    ranked: list[int] = []
    for term in rarest_first:
        if not any(term in matched[key] for key in ranked):
            ranked += [key for key in best_first if term in matched[key]][:1]
    return list(dict.fromkeys(ranked + best_first))[:_CANDIDATES]
