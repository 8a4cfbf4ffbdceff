"""The card in a PNG's text chunks. Pillow finds those after the pixels only by decoding them all."""

import base64
import re
import struct
import zlib
from collections.abc import Iterator
from typing import Final, NamedTuple

from bot.formats.limits import MAX_CARD_BYTES, MAX_CHUNKS, MB, UnreadableError

SIGNATURE: Final = b"\x89PNG\r\n\x1a\n"

# Both in order of preference.
_TEXT_KINDS: Final = (b"tEXt", b"iTXt", b"zTXt")
_KEYWORDS: Final = (b"ccv3", b"chara")
_DAMAGED: Final = "the card inside the PNG is damaged; download or export it again"


class _Chunk(NamedTuple):
    kind: bytes
    keyword: bytes
    whole: memoryview


def read_png_card(data: bytes) -> bytes:
    """Return the JSON of the card."""
    found = [chunk for chunk in _chunks(data) if chunk.keyword in _KEYWORDS]
    if not found:
        raise UnreadableError(
            "it is a picture with no character card inside; editing or converting a card's picture "
            "removes the card, so send the original PNG as a file"
        )
    chunk = min(found, key=lambda chunk: (_TEXT_KINDS.index(chunk.kind), _KEYWORDS.index(chunk.keyword)))
    if zlib.crc32(chunk.whole[4:-4]) != int.from_bytes(chunk.whole[-4:]):
        raise UnreadableError(_DAMAGED)
    try:
        text = _text(chunk).strip()
        if text.startswith(b"rcc||"):
            raise UnreadableError("it is in RisuAI's own locked format; export it as a V3 PNG or as CHARX")
        # Nobody can save the inside of a PNG again as UTF-8, so a bad byte is not worth a refusal.
        return (
            (text if text.startswith(b"{") else decode_base64(text)).decode("utf-8-sig", "replace").encode()
        )
    except (ValueError, zlib.error) as error:
        raise UnreadableError(_DAMAGED) from error


def with_png_card(data: bytes, card: bytes, *, v3: bool) -> bytes:
    """Replace every copy of the card, since programs differ in which one they believe."""
    chunks = list(_chunks(data))
    both = v3 or any(chunk.keyword == b"ccv3" for chunk in chunks)
    *kept, end = (chunk.whole for chunk in chunks if chunk.keyword not in _KEYWORDS)
    added = [_text_chunk(keyword, card) for keyword in ((b"chara", b"ccv3") if both else (b"chara",))]
    return b"".join([SIGNATURE, *kept, *added, end])


def png_picture(data: bytes) -> bytes:
    """Return the PNG without its text, of which Pillow refuses a large amount."""
    return b"".join([SIGNATURE, *(chunk.whole for chunk in _chunks(data) if chunk.kind not in _TEXT_KINDS)])


def decode_base64(text: bytes) -> bytes:
    """Decode as Node does: either alphabet, with any white space, padded or not. Raises `ValueError`."""
    return base64.urlsafe_b64decode(re.sub(rb"[^\w+/-]+", b"", text) + b"==")


def _chunks(data: bytes) -> Iterator[_Chunk]:
    view = memoryview(data)
    start = len(SIGNATURE)
    for _ in range(MAX_CHUNKS):
        end = start + 12 + int.from_bytes(view[start : start + 4])
        if end > len(data):
            raise UnreadableError("the PNG is cut off or damaged; download or export it again")
        kind = data[start + 4 : start + 8]
        label = data[start + 8 : min(start + 88, end - 4)] if kind in _TEXT_KINDS else b""
        yield _Chunk(kind, label.partition(b"\0")[0].lower(), view[start:end])
        if kind == b"IEND":
            return
        start = end
    raise UnreadableError(f"the PNG has more than {MAX_CHUNKS:,} chunks; export the card as JSON")


def _text(chunk: _Chunk) -> bytes:
    text = bytes(chunk.whole[9 + len(chunk.keyword) : -4])
    packed = chunk.kind == b"zTXt"
    if packed:
        text = text[1:]
    elif chunk.kind == b"iTXt":
        packed = text.startswith(b"\1")
        _language, _translated_keyword, text = text[2:].split(b"\0", 2)
    if packed:
        text = zlib.decompressobj().decompress(text, MAX_CARD_BYTES + 1)
    if len(text) > MAX_CARD_BYTES:
        raise UnreadableError(f"the card inside is larger than {MAX_CARD_BYTES // MB} MB")
    return text


def _text_chunk(keyword: bytes, card: bytes) -> bytes:
    body = b"tEXt" + keyword + b"\0" + base64.b64encode(card)
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
