"""Turn a file that someone posted into text or a picture for a model."""

import asyncio
import logging
import re
from dataclasses import dataclass, field
from typing import Final

from bot.formats.isolation import parse_apart
from bot.formats.limits import MAX_FILE_BYTES, MAX_SECONDS, MB, UnreadableError
from bot.formats.text import read_text

__all__ = ["MAX_FILE_BYTES", "Document", "UnreadableError", "read_document"]

log = logging.getLogger(__name__)

# The reader of each kind of file, by its first bytes.
_READERS: Final = {
    "pdf": rb"(\xef\xbb\xbf)?\s{0,1024}%PDF-\d",
    "word": rb"PK(\x03\x04|\x05\x06)",
    "picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|BM.{4}\0{4}|II\*\0|MM\0\*|\0.{3}ftypavi[fs]",
}
_REFUSALS: Final = {
    # Word wraps an encrypted .docx in the container of the old format.
    rb"\xd0\xcf\x11\xe0": (
        "it is an old Office file, such as .doc, or has a password; save it as .docx or PDF with no password"
    ),
    rb"\{\\rtf": "it is an RTF file; save it as .docx or plain text",
    rb"\0.{3}ftyp(hei[cx]|mif1)": "it is a HEIC picture; send it as JPEG or PNG",
    rb"\0.{3}ftyp|OggS\0|ID3[\2-\4]|fLaC\0|RIFF.{4}(WAVE|AVI )|\x1aE\xdf\xa3": (
        "it is sound or video; send text, DOCX, PDF or a picture"
    ),
    rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\(\xb5/\xfd|.{257}ustar(\0|  \0)": (
        "it is an archive; unpack it and send the files themselves"
    ),
}


@dataclass(frozen=True, slots=True)
class Document:
    """A file as a model takes it.

    A picture has no `text`; `image` is its media type and `data` the bytes to send.
    Of any other file, `data` is the original.
    """

    text: str
    image: str | None
    data: bytes = field(repr=False)


async def read_document(name: str, data: bytes, *, seconds: float = MAX_SECONDS) -> Document:
    """Read a file by its content, or raise `UnreadableError`. `name` is only for the log."""
    try:
        return await _read(data, seconds)
    except UnreadableError as error:
        log.debug("Refused %r: %s", name, error)
        raise


async def _read(data: bytes, seconds: float) -> Document:
    if len(data) > MAX_FILE_BYTES:
        raise UnreadableError(f"it is larger than {MAX_FILE_BYTES // MB} MB; send a smaller file")
    for reader, signature in _READERS.items():
        if re.match(signature, data, re.DOTALL):
            media_type, content = await parse_apart(reader, data, seconds)
            if media_type.startswith("image/"):
                return Document("", media_type, content)
            return Document(content.decode(), None, data)
    for signature, reason in _REFUSALS.items():
        if re.match(signature, data, re.DOTALL):
            raise UnreadableError(reason)
    return Document(await asyncio.to_thread(read_text, data), None, data)
