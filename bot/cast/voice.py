"""Keep a character to its own lines."""

import re
from collections.abc import Collection


class Voice:
    def __init__(self, own: str, others: Collection[str]) -> None:
        self._label = re.compile(rf"\A{_label([own])}\s*", re.IGNORECASE)
        names = [name for name in others if name and name.casefold() != own.casefold()]
        self._other = re.compile(f"^{_label(names)}", re.IGNORECASE | re.MULTILINE) if names else None

    def own_part(self, text: str) -> str:
        """Without its own name in front, and up to the first line that opens with someone else's."""
        text = self._label.sub("", text)
        found = self._other.search(text) if self._other else None
        return text[: found.start()].rstrip() if found else text

    def has_strayed(self, text: str) -> bool:
        return bool(self._other and self._other.search(text))


def _label(names: Collection[str]) -> str:
    name = f"(?:{'|'.join(map(re.escape, names))})"
    return rf"[ \t]*(?:(\*\*?|__){name}(?:[:：]\1|\1[:：])|{name} ?[:：])"
