"""Token estimates. A session corrects them by what its provider reports."""

from collections.abc import Iterable

from storage.records import Attachment

_BYTES_PER_TOKEN = 4
_FRAME = 4
"""What a chat template puts around each turn."""
IMAGE = 800


def count(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)


def of_message(name: str, text: str, attachments: Iterable[Attachment] | None = None) -> int:
    files = sum(
        count(a["name"] + a["shown"]) + 2 * _FRAME + IMAGE * ("image" in a) for a in attachments or ()
    )
    return _FRAME + count(f"{name}: {text}" if name else text) + files


def clip(text: str, tokens: int) -> str:
    """The head and tail of a text that is over `tokens`, with a mark where the rest was."""
    data, room = text.encode(errors="replace"), max(tokens, 1) * _BYTES_PER_TOKEN
    if len(data) <= room:
        return text
    room = max(0, room - 48)
    head = data[: room * 2 // 3].decode(errors="ignore")
    tail = data[len(data) - room // 3 :].decode(errors="ignore")
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out …]\n{tail}"
