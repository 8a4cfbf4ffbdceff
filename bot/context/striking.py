"""Take what a removed text gave away out of the texts that were written from it."""

import re
from collections import Counter
from collections.abc import Set

from bot.context.terms import terms
from storage import search
from storage.tree import Tree

_SENTENCE = re.compile(r"[^\n]*?(?:[.!?…]+[\"'”’»)*_]*(?:[ \t]+|$)|[。！？]+[」』”’）]*|$)", re.MULTILINE)
_WORD = re.compile(r"\w+")
_PASSAGES_LOOKED_AT = 40
_ODD_LENGTH = 12
_UNCASED_TERMS = 3


async def telling_terms(tree: Tree, message_id: int) -> set[str]:
    """Those that the index holds for this message alone, and which would therefore betray it."""
    passages = (await search.texts_of(tree.db, message_id))[:_PASSAGES_LOOKED_AT]
    own = Counter(term for text in passages for term in terms(text) if len(term) > 1)
    _, counts = await search.counts(tree.db, tree.topic_id, own)
    return {term for term, count in counts.items() if count <= own[term]}


def strike(text: str, telling: Set[str], *, names_only: bool = False) -> str:
    """Without the sentences that hold any of these terms, or that hold one as a name, code or odd word."""

    def betrays(sentence: str) -> bool:
        if not names_only:
            return not telling.isdisjoint(terms(sentence))
        words = _WORD.findall(sentence)
        uncased = [word for word in words if word.lower() == word.upper()]
        odd = [
            word
            for word in words
            if word != word.lower()
            or any(map(str.isdigit, word))
            or (len(word) >= _ODD_LENGTH and word != word.upper())
        ]
        # A script with no capitals shows a name only as several of these terms together.
        return (
            bool(terms(" ".join(odd)) & telling) or len(terms(" ".join(uncased)) & telling) >= _UNCASED_TERMS
        )

    # A quick look first, as there may be thousands of summaries. A stem may differ in its last letters.
    lowered = text.lower()
    if text.isascii() and not any(term[: max(2, len(term) - 2)] in lowered for term in telling):
        return text
    kept = _SENTENCE.sub(lambda found: "" if betrays(found[0]) else found[0], text)
    return text if kept == text else re.sub(r"\n{3,}", "\n\n", kept).strip()
