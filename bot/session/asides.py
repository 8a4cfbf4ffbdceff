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
            # Bounded, so that a text full of openings takes linear time. `f((x))` is code, not an aside.
            kinds.append(
                rf"[ \t]?(?<![A-Za-z0-9_]){opening}.{{0,2000}}?{closing}|\A\s*{opening}(?!.*{closing}).*"
            )
        elif opening:
            kinds.append(rf"^[ \t]*{opening}[^\n]*\n?")
    return re.compile("|".join(kinds), re.DOTALL | re.MULTILINE)
