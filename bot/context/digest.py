"""Mechanical summaries: no model, no failure, and who said what is kept."""

from collections.abc import Sequence

from bot.context import tokens
from storage.records import Message

_SHORTEST_LINE = 30


def digest_of(messages: Sequence[Message], size: int) -> str:
    """The openings of messages spread evenly over the stretch, the last one included."""
    lines = [
        f"- {message.author_name or 'Narrator'}: {' '.join(message.text[:2000].split())}"
        for message in messages
        if message.text.strip() and message.kind != "hidden"
    ]
    return _sampled(lines, size)


def digest_of_summaries(texts: Sequence[str], size: int) -> str:
    return _sampled([line for text in texts for line in text.splitlines() if line.strip()], size)


def _sampled(lines: list[str], size: int) -> str:
    count = min(len(lines), max(1, size // _SHORTEST_LINE))
    chosen = [lines[(index + 1) * len(lines) // count - 1] for index in range(count)]
    return "\n".join(_opening(line, size // count - 1) for line in chosen)


def _opening(line: str, size: int) -> str:
    if tokens.count(line) <= size:
        return line
    return line[: max(1, len(line) * size // tokens.count(line) - 3)].rstrip() + "…"
