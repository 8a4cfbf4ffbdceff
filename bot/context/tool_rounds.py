"""The tool calls that led to a reply. They live inside its message, so no cut parts one from its result."""

from collections.abc import Sequence

from bot.context import tokens
from bot.models.interface import ToolCall, Turn
from storage.records import ToolUse

_SHORTEST_RESULT = 60


def size_of(rounds: Sequence[Sequence[ToolUse]], most_each: int | None = None) -> int:
    uses = [use for round_ in rounds for use in round_]
    asked = sum(tokens.count(use["name"] + use["arguments"]) + 2 * tokens.FRAME for use in uses)
    results = [tokens.count(use["result"]) for use in uses]
    return asked + sum(results if most_each is None else (min(size, most_each) for size in results))


def turns_of(rounds: Sequence[Sequence[ToolUse]], room: int) -> list[Turn]:
    """Results are shortened first. Only then do the earliest rounds go, each of them whole."""
    kept = list(rounds)
    while kept and size_of(kept, _SHORTEST_RESULT) > room:
        del kept[0]
    most_each = max(room, _SHORTEST_RESULT)
    while most_each > _SHORTEST_RESULT and size_of(kept, most_each) > room:
        most_each = max(most_each * 3 // 4, _SHORTEST_RESULT)
    turns = []
    for round_ in kept:
        calls = tuple(ToolCall(use["id"], use["name"], use["arguments"]) for use in round_)
        turns.append(Turn("assistant", "", calls))
        turns += [Turn("tool", tokens.clip(use["result"], most_each), answers=use["id"]) for use in round_]
    return turns
