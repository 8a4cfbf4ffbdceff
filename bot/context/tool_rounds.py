"""The tool calls that led to a reply. They live inside its message, so no cut parts one from its result."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

from bot.context import tokens
from bot.models.interface import ToolCall, Turn
from storage.records import ToolUse

Round: TypeAlias = list[ToolUse]

_SHORTEST = 60
_LINE_TOKENS = 36
_LIST_TOKENS = 400
_LONGEST_ACCOUNT = 4000
_ACCOUNT = "My earlier steps are no longer shown."


def first_shown(rounds: Sequence[Round]) -> int:
    """Those before the last cut have given way to an account of them."""
    return next((n for n in reversed(range(len(rounds))) if rounds[n] and "notes" in rounds[n][0]), 0)


def size_of(rounds: Sequence[Round]) -> int:
    """Without what was said between them, which is part of the reply's text."""
    start = first_shown(rounds)
    account = (
        tokens.count(_account(rounds[:start], rounds[start][0]["notes"], _LONGEST_ACCOUNT)) if start else 0
    )
    return account + sum(
        _size(use["name"], use["arguments"], use["result"]) for r in rounds[start:] for use in r
    )


def after(rounds: Sequence[Round], text: str) -> str:
    """What a reply's text holds beyond what was said on the way."""
    for uses in rounds:
        text = text.lstrip().removeprefix(_said(uses))
    return text.lstrip()


def settled(rounds: Sequence[Round]) -> list[Round]:
    """As they are stored. Of those that no prompt will hold again, only a trace is needed."""
    start = first_shown(rounds)
    traces = [[_shortened(use, _LINE_TOKENS) for use in uses] for uses in rounds[:start]]
    for uses in filter(None, traces):
        uses[0].pop("notes", None)
    return [*traces, *rounds[start:]]


def turns_of(rounds: Sequence[Round], room: int) -> list[Turn]:
    """Results are shortened first. Only then do the earliest rounds go, each of them whole."""
    rounds = [uses for uses in rounds if uses]
    cut = start = first_shown(rounds)
    notes = rounds[cut][0]["notes"] if cut else ""
    sizes = [_parts(uses) for uses in rounds[cut:]]

    def size(most: int) -> int:
        return sum(fixed + sum(min(part, most) for part in parts) for fixed, parts in sizes[start - cut :])

    if size(_SHORTEST) > room - (room // 3 if cut else 0):
        start += 1
        while start < len(rounds) and size(_SHORTEST) > room - room // 3:
            start += 1
    account = _account(rounds[:start], notes, room // 3) if start else ""
    room -= tokens.count(account)
    most = max(room, _SHORTEST)
    while most > _SHORTEST and size(most) > room:
        most = max(most * 3 // 4, _SHORTEST)
    turns = [Turn("assistant", account)] if account else []
    for uses in rounds[start:]:
        said = tokens.clip(_said(uses), most)
        turns += round_turns(said, [_shortened(use, most) for use in uses])
    return turns


def round_turns(said: str, uses: Round) -> list[Turn]:
    calls = tuple(ToolCall(use["id"], use["name"], use["arguments"]) for use in uses)
    results = [Turn("tool", use["result"], answers=use["id"], is_error="failed" in use) for use in uses]
    return [Turn("assistant", said, calls), *results]


def size_of_turns(turns: Sequence[Turn]) -> int:
    calls = sum(
        tokens.count(call.name + call.arguments) + tokens.FRAME for t in turns for call in t.tool_calls
    )
    return calls + sum(tokens.count(turn.text) + tokens.FRAME for turn in turns)


def _said(uses: Round) -> str:
    return uses[0].get("said", "") if uses else ""


def _size(name: str, *texts: str) -> int:
    return tokens.count(name) + 2 * tokens.FRAME + sum(map(tokens.count, texts))


def _parts(uses: Round) -> tuple[int, list[int]]:
    """What a round always costs, and the sizes of its texts that can be shortened."""
    texts = [_said(uses), *(text for use in uses for text in (use["arguments"], use["result"]))]
    return tokens.FRAME + sum(_size(use["name"]) for use in uses), [tokens.count(text) for text in texts]


def _shortened(use: ToolUse, most: int) -> ToolUse:
    from bot.agent.shortening import shorten  # Only a work session gets here.

    brief = use.copy()
    brief["result"] = shorten(use["name"], use["result"], most)
    brief["arguments"] = _brief_arguments(use["arguments"], most)
    return brief


def _brief_arguments(written: str, most: int) -> str:
    """Still a JSON object, with the short values, such as a path, as they were."""
    if tokens.count(written) <= most:
        return written
    try:
        given = json.loads(written)
    except (ValueError, RecursionError):
        given = None
    if isinstance(given, dict):
        share = most // (len(given) + 1)
        clipped = {k: tokens.clip(v, max(share, 16)) if isinstance(v, str) else v for k, v in given.items()}
        # A lone surrogate, which the model wrote as an escape, could not be stored or sent.
        brief = json.dumps(clipped, ensure_ascii=False).encode(errors="replace").decode()
        if tokens.count(brief) <= most:
            return brief
    return json.dumps({"shortened": tokens.opening(written, most // 2)}, ensure_ascii=False)


def _account(dropped: Sequence[Round], notes: str, size: int) -> str:
    """The model's own notes, how often it called what, and its latest steps."""
    counts = Counter(use["name"][:64] for uses in dropped for use in uses)
    made = ", ".join(f"{name} ×{times}" for name, times in counts.most_common(8))
    head = "\n".join(filter(None, [f"{_ACCOUNT} I called {made}.", notes and f"My notes:\n{notes}"]))
    lines, left = list[str](), min(size - tokens.count(head), _LIST_TOKENS) - 8
    for uses in reversed(dropped):
        texts = [_said(uses), *(f"{u['name']} {u['arguments'][:100]} → {u['result'][:200]}" for u in uses)]
        new = [f"- {tokens.opening(' '.join(text[:400].split()), _LINE_TOKENS)}" for text in texts if text]
        if (left := left - sum(tokens.count(line) + 1 for line in new)) < 0:
            break
        lines[:0] = new
    return tokens.clip("\n".join([head, *["The last of them:"] * bool(lines), *lines]), size)
