"""Mechanical summaries: no model, no failure, and who said what is kept."""

from collections.abc import Sequence
from typing import TypeVar

from bot.context import tokens
from storage.records import Message

_T = TypeVar("_T")
_SHORTEST_LINE = 30


def digest_of(messages: Sequence[Message], size: int) -> str:
    """The openings of messages spread evenly over the stretch, the last one included."""
    said = _spread([m for m in messages if m.text.strip() and m.kind != "hidden"], size)
    return _openings(
        [f"- {m.author_name or 'Narrator'}: {' '.join(m.text[:2000].split())}" for m in said], size
    )


def digest_of_summaries(texts: Sequence[str], size: int) -> str:
    return _openings(
        _spread([line for text in texts for line in text.splitlines() if line.strip()], size), size
    )


def _spread(items: list[_T], size: int) -> list[_T]:
    count = min(len(items), max(1, size // _SHORTEST_LINE))
    return [items[(index + 1) * len(items) // count - 1] for index in range(count)]


def _openings(lines: list[str], size: int) -> str:
    return "\n".join(tokens.opening(line, size // len(lines) - 1) for line in lines)
