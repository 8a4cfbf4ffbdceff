"""Bring original passages back from beyond the summary, when the latest words point to them."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from bot.context import tokens
from bot.context.terms import terms
from storage import search
from storage.tree import Tree

_ASKING_CHARACTERS = 2000
_TERMS = 10
_MOST_POSTINGS = 400
_KEPT_FOR_STRESSED = 340
_CANDIDATES = 12
_REPEAT = 0.75
"""What a term is still worth each time that a chosen passage has already brought it."""
_SENTENCES = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])|\n+")
_WORD = re.compile(r"\w+")


async def recall(
    tree: Tree, asking: str, upto: int, shown: Collection[int], in_prompt: str, size: int
) -> str:
    """The passages that share rare words with `asking`, leaving out what the prompt already holds."""
    stress = _stress(asking[-_ASKING_CHARACTERS:])
    total, counts = await search.counts(tree.db, tree.topic_id, stress)
    weights = {term: stress[term] * math.log(1 + total / count) for term, count in counts.items()}
    if not (rare := _rare(stress, weights, counts, total)):
        return ""
    matched: defaultdict[int, set[str]] = defaultdict(set)
    for term, passage_id in await search.postings(tree.db, tree.topic_id, rare, upto, shown):
        matched[passage_id].add(term)
    if not matched:
        return ""
    found = await search.read(tree.db, _best(matched, weights))
    texts = {passage.id: passage.text for passage, _ in found if passage.text not in in_prompt}
    # Commoner words find nothing by themselves, but they tell the candidates apart.
    sentences = {
        key: [(sentence, terms(sentence) & weights.keys()) for sentence in _sentences(text)]
        for key, text in texts.items()
    }
    gists = {
        key: [part for part in parts if part[1] & matched[key]] or parts for key, parts in sentences.items()
    }
    ranked = _best({key: set().union(*(words for _, words in gist)) for key, gist in gists.items()}, weights)

    size = min(size, 64 + 6 * total)  # Or a short story would come back whole.
    # First the sentence that matched, from as many as fit; then, for the best, what stands around it.
    speakers = {passage.id: passage.source or name or "Narrator" for passage, name in found}
    lines: dict[int, str] = {}
    for choices in (gists, sentences):
        for key in ranked:
            line = f"- {speakers[key]}: {' '.join(sentence for sentence, _ in choices[key])}"
            if (more := tokens.count(line) - tokens.count(lines.get(key, ""))) <= size:
                lines[key], size = line, size - more
    in_order = "\n".join(lines[key] for key in texts if key in lines)
    return in_order and f"[Recalled from earlier, in case it matters]\n{in_order}"


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCES.split(text) if sentence.strip()]


def _stress(asking: str) -> dict[str, float]:
    """Each term, counted more where it is a name or stands in a question."""
    stress: dict[str, float] = {}
    for sentence in _sentences(asking):
        names = terms(" ".join(word for word in _WORD.findall(sentence)[1:] if word[0].isupper()))
        asked = "?" in sentence or "？" in sentence
        for term in terms(sentence):
            stress[term] = max(stress.get(term, 0), (2.5 if term in names else 1) * (1.5 if asked else 1))
    return stress


def _rare(
    stress: Mapping[str, float], weights: Mapping[str, float], counts: Mapping[str, int], total: int
) -> list[str]:
    """Recall on common words would fire every turn, and its tokens are never cached."""
    few = max(3, min(8, total // 6), total // 50)
    rare, room = list[str](), _MOST_POSTINGS
    for term in sorted(weights, key=lambda term: (-weights[term], term)):
        # A word in passing must be rare indeed, which also keeps a turn's time flat as the story grows.
        most = few * stress[term] if stress[term] > 1 else min(few, room - _KEPT_FOR_STRESSED)
        if len(rare) < _TERMS and counts[term] <= min(room, most):
            rare.append(term)
            room -= counts[term]
    return rare


def _best(matched: Mapping[int, set[str]], weights: Mapping[str, float]) -> list[int]:
    """The best first. A term fades as it is used, so that one subject cannot crowd out another."""
    # Of equals the earliest comes first, since a thing is usually explained where it first appears.
    alike: defaultdict[frozenset[str], list[int]] = defaultdict(list)
    for key in sorted(matched, reverse=True):
        alike[frozenset(matched[key])].append(key)
    worth, best = dict(weights), list[int]()
    while alike and len(best) < _CANDIDATES:
        words = max(alike, key=lambda words: (sum(map(worth.__getitem__, words)), -alike[words][-1]))
        best.append(alike[words].pop())
        worth.update((term, worth[term] * _REPEAT) for term in words)
        if not alike[words]:
            del alike[words]
    return best
