"""Fit a tool's result into a size, keeping what its structure says matters most."""

import bisect
import json
import re
from collections.abc import Callable, Sequence
from itertools import accumulate, zip_longest

from bot.context.tokens import count

DELEGATE = "[For heavy reading, spawn_agent works in its own context and reports back.]"

_GAP = re.compile(r"\[… ([\d,]{1,12}) lines? left out …\]")
_MATCH = re.compile(r"  (\d+(?:,\d+)*)(?::.*)?")
_TROUBLE = re.compile(
    r"error|fail|fatal|exception|traceback|denied|not found|no such|cannot|panic|warning", re.IGNORECASE
)
_SHORTEST_LINE = 40
_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.)*+")|(?<=\},)\s*(?=\{)()|\s+')
_WORTH_PACKING = 500
_MOST_VALUES_PACKED = 500_000
# No result that was shortened before has this many, so a count of lines left out is never itself dropped.
_MANY_LINES = 500_000


def shorten(tool: str, result: str, tokens: int) -> str:
    """`result` in at most `tokens`. It may have been shortened before."""
    if count(result) <= tokens:
        return result
    lines = [line for line in _lines(tool, result, max(tokens, 1)) if line != DELEGATE]
    if tool == "grep_search":
        for width in (160, 60):
            if count(text := "\n".join(_cut(line, width) for line in lines)) <= tokens:
                return text
        lines = _places(lines)
    # One long line must not crowd out all the others.
    width = max(_SHORTEST_LINE, len(result) * tokens // count(result) * 3 // 4 // min(len(lines) or 1, 3))
    lines = [_cut(line, width) for line in lines]
    order = _ORDERS.get(tool, _ends)(lines)[: max(tokens, 0)]
    before = [0, *accumulate(map(_stands_for, lines))]
    order = [index for index in order if not _GAP.fullmatch(lines[index])]

    def keeping(number: int) -> str:
        return _with_gaps(lines, sorted(order[:number]), before)

    if kept := most(len(order), lambda number: count(keeping(number)) <= tokens):
        return keeping(kept)
    return result[: most(min(len(result), 8 * tokens), lambda size: count(result[:size]) <= tokens)]


def packed(result: str) -> str:
    """Long JSON without its indentation, a record a line. Every value stays as it was written."""
    if sum(map(result.count, "{[,")) > _MOST_VALUES_PACKED:
        return result
    try:
        json.loads(result)
    except (ValueError, RecursionError):
        return result
    tight = _STRING_OR_SPACE.sub(lambda found: found[1] or "\n" * (found[2] is not None), result)
    return f"[Indentation removed.]\n{tight}" if len(result) - len(tight) > _WORTH_PACKING else result


def most(limit: int, fits: Callable[[int], bool]) -> int:
    """The greatest number up to `limit` that fits, or 0."""
    return bisect.bisect_left(range(1, limit + 1), True, key=lambda number: not fits(number))


def _lines(tool: str, result: str, tokens: int) -> list[str]:
    """Of millions, only those that are near enough to an end to be kept."""
    total = result.count("\n") + 1
    if tool in _ORDERS or total <= max(_MANY_LINES, 2 * tokens):
        return result.split("\n")
    gap = f"[… {total - 2 * tokens:,} lines left out …]"
    return [*result.split("\n", tokens)[:-1], gap, *result.rsplit("\n", tokens)[1:]]


def _cut(line: str, width: int) -> str:
    if len(line) <= width + 30:
        return line
    head, tail = width * 2 // 3, width // 3
    return f"{line[:head]}[… cut …]{line[-tail:]}"


def _stands_for(line: str) -> int:
    gap = _GAP.fullmatch(line)
    return int(gap[1].replace(",", "") or 1) if gap else 1


def _with_gaps(lines: Sequence[str], kept: Sequence[int], before: Sequence[int]) -> str:
    shown, following = [], 0
    for index in (*kept, len(lines)):
        if missing := before[index] - before[following]:
            shown.append(f"[… {missing:,} line{'s' * (missing > 1)} left out …]")
        shown += lines[index : index + 1]
        following = index + 1
    return "\n".join(shown)


def _ends(lines: Sequence[str]) -> list[int]:
    """Two lines of the head for each of the tail."""
    forward = range(len(lines))
    steps = zip_longest(forward[::2], reversed(forward), forward[1::2])
    return list(dict.fromkeys(index for step in steps for index in step if index is not None))


def _errors_and_end(lines: Sequence[str]) -> list[int]:
    first_seen = {lines[i]: i for i in reversed(range(len(lines))) if _TROUBLE.search(lines[i])}
    steps = zip_longest(reversed(range(len(lines))), sorted(first_seen.values()))
    return list(dict.fromkeys([0, *(index for step in steps for index in step if index is not None)]))


def _skeleton(lines: Sequence[str]) -> list[int]:
    """Folders from the top down, and then the first files of every folder."""
    ranks, latest = [], dict[int, int]()
    for index, line in enumerate(lines):
        depth = len(line) - len(line.lstrip(" "))
        if index == 0 or "/" in line:
            latest[depth + 2] = 0
            ranks.append((0, depth, index))
        else:
            latest[depth] = latest.get(depth, 0) + 1
            ranks.append((1, latest[depth], index))
    return [index for *_, index in sorted(ranks)]


def _places(lines: Sequence[str]) -> list[str]:
    """Each file on one line, with only the numbers of its matches."""
    files: list[tuple[str, list[str]]] = []
    for line in lines:
        if files and (match := _MATCH.fullmatch(line)):
            files[-1][1].extend(match[1].split(","))
        else:
            files.append((line, []))
    return [f"{path}: {','.join(sorted(at, key=int))}" if at else path for path, at in files]


def _in_order(lines: Sequence[str]) -> list[int]:
    return list(range(len(lines)))


_ORDERS: dict[str, Callable[[Sequence[str]], list[int]]] = {
    "run_shell": _errors_and_end,
    "list_dir": _skeleton,
    "grep_search": _in_order,
    "find_tools": _in_order,
}
