"""Plain text and Markdown."""

import json
import re
from io import BytesIO, TextIOWrapper
from typing import Final

from bot.formats.limits import MAX_CHARACTERS, UnreadableError, require_length

# Control characters, but for those of white space, coloured logs and the DOS end-of-file mark.
# An escape before "$" is ISO-2022, which would pass for ASCII.
_BINARY: Final = re.compile(r"[\x00-\x06\x0e-\x19]|\x1b\$")


def read_text(data: bytes) -> str:
    try:
        # UTF-8, -16 or -32, strictly. Legacy code pages can only be guessed, and a wrong guess is silent.
        text = TextIOWrapper(BytesIO(data), json.detect_encoding(data)).read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise UnreadableError(
            "it is not DOCX, PDF, a picture or intact Unicode text; if it is text, save it as UTF-8"
        ) from error
    require_length(len(text))
    if _BINARY.search(text):
        raise UnreadableError("it holds binary data; if it is text, save it as UTF-8")
    if not text.strip():
        raise UnreadableError("it is empty")
    return text
