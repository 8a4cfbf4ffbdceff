"""Out-of-character text, which never enters the story."""

import functools
import re

from bot.session.rules import Mode
from bot.session.scene import Scene

_CODE = r"(?P<code>```.*?(?:```|\Z)|`[^`\n]+`)"


def in_character(scene: Scene, text: str) -> str:
    kept = without_asides(text, scene.policy.ooc)
    # The same marks mean other things in code and sums, so at work only a whole post is an aside.
    return text if kept and scene.mode is Mode.WORK else kept


def without_asides(text: str, marks: str) -> str:
    def remains(found: re.Match[str]) -> str:
        # `((a+b)*c)` closes its brackets one by one, so it is no aside that was left open.
        left_open = found.lastgroup and found.lastgroup.startswith("open")
        sum_ = left_open and 0 < found[0].count("(") <= found[0].count(")")
        return found[0] if sum_ or found["code"] else ""

    kept = _pattern(marks).sub(remains, text)
    return text if kept == text else kept.strip()


@functools.lru_cache(maxsize=64)
def _pattern(marks: str) -> re.Pattern[str]:
    kinds = [_CODE]
    for mark in marks.replace("…", "...").split():
        opening, _, closing = map(re.escape, mark.partition("..."))
        if opening and closing:
            # Only a short aside may hold further openings, so that a text full of them takes linear time.
            inside = rf"(?:.{{0,2000}}?|(?:(?!{opening}).)*?)"
            # `((back soon :)))` ends at its last bracket, and `f((x))` is code, not an aside.
            end = rf"{closing}{re.escape(mark[-1])}*"
            kinds.append(rf"[ \t]?(?<![A-Za-z0-9_]){opening}{inside}{end}")
            kinds.append(rf"(?P<open{len(kinds)}>\A\s*{opening}(?!.*{closing}).*)")
        elif opening:
            kinds.append(rf"^[ \t]*{opening}[^\n]*\n?")
    return re.compile("|".join(kinds), re.DOTALL | re.MULTILINE)
