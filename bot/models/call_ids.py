"""Tool calls that another server named, under ids that Anthropic and OpenAI accept."""

import itertools
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from bot.models.interface import Turn

# Anthropic's alphabet, and OpenAI's length. Anthropic also refuses an id that comes twice.
_ACCEPTED: Final = re.compile(r"[A-Za-z0-9_-]{1,64}")


def with_accepted_ids(turns: Sequence[Turn]) -> list[Turn]:
    """A new id depends only on what comes before it, so the cached prefix stays as it was."""
    accepted: list[Turn] = []
    used, numbers = set[str](), itertools.count(1)
    unanswered: dict[str | None, deque[str]] = defaultdict(deque)
    for turn in turns:
        calls = []
        for call in turn.tool_calls:
            name = call.id
            # A turn in its provider's own form goes back as it came.
            while not turn.native and (name in used or not _ACCEPTED.fullmatch(name)):
                name = f"renamed_{next(numbers)}"
            used.add(name)
            unanswered[call.id].append(name)
            calls.append(call if name == call.id else replace(call, id=name))
        if calls and tuple(calls) != turn.tool_calls:
            accepted.append(replace(turn, tool_calls=tuple(calls)))
        elif turn.role == "tool" and (waiting := unanswered[turn.answers]):
            name = waiting.popleft()
            accepted.append(turn if name == turn.answers else replace(turn, answers=name))
        else:
            accepted.append(turn)
    return accepted
