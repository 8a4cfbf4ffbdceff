"""Hold our estimates against what providers report."""

from collections import deque

from bot.context.budget import Backend
from bot.models.interface import Usage

_DRIFT = 0.1
_LEAST_TRUNCATED = 900
"""No server keeps fewer tokens than this, and in shorter prompts the template outweighs the text."""
_BAR = 10


def calibrate(
    backend: Backend, counts: deque[tuple[int, int]], scale: float, estimate: int, usage: Usage
) -> float:
    """The scale to count by from now on. `counts` holds the room's last estimates and reports."""
    if backend.settings.provider == "acp":
        return scale  # An agent's count includes its own prompt and its tools' results.
    reported = usage.input_tokens
    counts.append((estimate, reported))
    if backend.settings.provider == "custom" and _truncated(counts):
        backend.shrink(max(seen for _, seen in counts), "silently dropped part of a prompt")
        counts.clear()
        return max(scale, 1)
    if not reported:
        return scale
    measured = min(8, max(0.6, reported / max(estimate, 1)))
    # Small falls are ignored, so that the limits, and with them the cached prefix, hold still.
    return scale if scale * (1 - _DRIFT) < measured < scale * (1 + _DRIFT / 2) else round(measured, 2)


def _truncated(counts: deque[tuple[int, int]]) -> bool:
    """The count is far too low, or it stood still while the prompt grew twice."""
    (first_estimate, first_report), (estimate, reported) = counts[0], counts[-1]
    if reported < _LEAST_TRUNCATED:
        return False
    grew = len(counts) == counts.maxlen and first_estimate < counts[1][0] < estimate
    growth = estimate - first_estimate
    return reported < estimate * 0.5 or (grew and growth > 200 and reported - first_report < growth * 0.25)


def bar(used: int, limit: int) -> str:
    filled = min(_BAR, round(_BAR * used / limit))
    return f"{'▰' * filled}{'▱' * (_BAR - filled)} {used:,} of {limit:,} tokens"


def meter_line(limit: int, estimate: int, usage: Usage | None) -> str:
    if usage is None or not usage.input_tokens:
        return bar(estimate, limit)
    return f"{bar(usage.input_tokens, limit)}, {usage.cache_read_tokens / usage.input_tokens:.0%} cached"
