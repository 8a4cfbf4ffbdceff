"""Take what a removed text gave away out of the texts that were written from it."""

import re
from collections import Counter
from collections.abc import Set

from bot.context.terms import terms
from storage import search
from storage.tree import Tree

_SENTENCE = re.compile(r"[^\n]*?(?:[.!?…]+[\"'”’»)*_]*(?:[ \t]+|$)|[。！？]+[」』”’）]*|$)", re.MULTILINE)
_PASSAGES_LOOKED_AT = 40


async def telling_terms(tree: Tree, message_id: int) -> set[str]:
    """Those that the index holds for this message alone, and which would therefore betray it."""
    passages = (await search.texts_of(tree.db, message_id))[:_PASSAGES_LOOKED_AT]
    own = Counter(term for text in passages for term in terms(text) if len(term) > 1)
    _, counts = await search.counts(tree.db, tree.topic_id, own)
    return {term for term, count in counts.items() if count <= own[term]}


def strike(text: str, telling: Set[str]) -> str:
    """Without the sentences that hold any of these terms."""
    # A quick look first, as there may be thousands of summaries. A stem may differ in its last letters.
    lowered = text.lower()
    if text.isascii() and not any(term[: max(2, len(term) - 2)] in lowered for term in telling):
        return text
    kept = _SENTENCE.sub(lambda found: "" if terms(found[0]) & telling else found[0], text)
    return text if kept == text else re.sub(r"\n{3,}", "\n\n", kept).strip()
