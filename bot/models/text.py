"""Text that is safe to send and to store, and the split of a model's output into story and reasoning."""

import re
from typing import Final

from bot.models.interface import Reply

_UNSTORABLE: Final = re.compile("[\0\ud800-\udfff]")
# Each tag, and whether reasoning follows it. <final> also ends a <think> that was never closed.
_TAGS: Final = {
    "<think>": True,
    "<thinking>": True,
    "</think>": False,
    "</thinking>": False,
    "<final>": False,
    "</final>": False,
}
_TAG: Final = re.compile("|".join(_TAGS), re.IGNORECASE | re.ASCII)
_TAG_STARTS: Final = frozenset(tag[:end] for tag in _TAGS for end in range(1, len(tag)))


def storable(text: str, nul: str = "") -> str:
    """Join surrogate pairs and replace lone halves and NULs, which UTF-8 or PostgreSQL would refuse."""
    if not _UNSTORABLE.search(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").replace("\0", nul)


def _opens_code(text: str) -> bool:
    line = text.rpartition("\n")[2]
    return line.endswith("`") and not line.endswith("``") and line.count("`") % 2 == 1


class ReplyWriter:
    """Writes streamed pieces into a reply, holding back only what may yet become a tag or an emoji."""

    __slots__ = ("_half", "_held", "_plain", "_reply", "_thinking")

    def __init__(self, reply: Reply, *, thinking: bool = False) -> None:
        self._reply = reply
        self._thinking = thinking
        self._held = ""  # The start of what may be a tag.
        self._half = ""  # A high surrogate whose partner may open the next piece.
        self._plain = False  # The story has begun and nothing is pending.

    def write(self, piece: str) -> None:
        if self._plain and "<" not in piece and piece.isprintable():
            if piece:
                self._reply.text += piece
                self._reply.on_text()
            return
        piece, self._half = self._half + piece, ""
        if "\ud800" <= piece[-1:] <= "\udbff":
            piece, self._half = piece[:-1], piece[-1]
        self._sort(self._held + storable(piece))
        self._plain = bool(self._reply.text) and not (self._thinking or self._held or self._half)

    def write_reasoning(self, piece: str) -> None:
        self._reply.reasoning += storable(piece if self._reply.reasoning else piece.lstrip())

    def finish(self) -> None:
        """The reply is complete, so what was held back is ordinary text after all."""
        self._emit(self._held + storable(self._half))
        self._held = self._half = ""

    def _sort(self, text: str) -> None:
        start = 0
        for tag in _TAG.finditer(text):
            self._emit(text[start : tag.start()])
            start = tag.end()
            if _opens_code(self._reply.reasoning if self._thinking else self._reply.text):
                # A tag in inline code is being talked about, not used.
                self._emit(tag[0])
            else:
                self._thinking = _TAGS[tag[0].lower()]
        cut = text.rfind("<", start)
        if cut < 0 or text[cut:].lower() not in _TAG_STARTS:
            cut = len(text)
        self._held = text[cut:]
        self._emit(text[start:cut])

    def _emit(self, text: str) -> None:
        if self._thinking:
            self.write_reasoning(text)
        elif text := text if self._reply.text else text.lstrip():
            self._reply.text += text
            self._reply.on_text()
