"""Out-of-character text, which never enters the story."""

import functools
import re

_CODE = r"(?P<code>```.*?(?:```|\Z)|`[^`\n]+`)"


def in_character(text: str, marks: str) -> str:
    kept = _pattern(marks).sub(lambda found: found["code"] or "", text)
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
            kinds.append(rf"[ \t]?(?<![A-Za-z0-9_]){opening}{inside}{end}|\A\s*{opening}(?!.*{closing}).*")
        elif opening:
            kinds.append(rf"^[ \t]*{opening}[^\n]*\n?")
    return re.compile("|".join(kinds), re.DOTALL | re.MULTILINE)
