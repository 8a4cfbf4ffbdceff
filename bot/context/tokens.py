"""Token estimates. A session corrects them by what its provider reports."""

from collections.abc import Iterable

from bot.context import vocabulary
from storage.records import Attachment

FRAME = 4
"""What a chat template puts around each turn."""
IMAGE = 800
_BYTES_PER_TOKEN = 4
_MARK_BYTES = 48
# Longer texts are cut before they are sent, so their exact count is never needed.
_LONGEST_COUNTED = 50_000


def count(text: str) -> int:
    if vocabulary.encoding and len(text) <= _LONGEST_COUNTED:
        return len(vocabulary.encoding.encode_ordinary(text))
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)


def of_message(name: str, text: str, attachments: Iterable[Attachment] | None = None) -> int:
    files = sum(count(a["name"] + a["shown"]) + 2 * FRAME + IMAGE * ("image" in a) for a in attachments or ())
    return FRAME + count(f"{name}: {text}" if name else text) + files


def clip(text: str, tokens: int) -> str:
    """The head and tail of a text that is over `tokens`, with a mark where the rest was."""
    size = count(text)
    if size <= tokens:
        return text
    data = text.encode(errors="replace")
    room = max(0, len(data) * tokens // size - _MARK_BYTES)
    head = data[: room * 2 // 3].decode(errors="ignore")
    tail = data[len(data) - room // 3 :].decode(errors="ignore")
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out …]\n{tail}"


def opening(line: str, size: int) -> str:
    if count(line) <= size:
        return line
    return line[: max(1, len(line) * size // count(line) - 3)].rstrip() + "…"
