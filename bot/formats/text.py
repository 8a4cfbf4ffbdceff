"""Plain text and Markdown."""

import json
import re
from typing import Final

from bot.formats.limits import UnreadableError, require_length

# Control characters, but for those of white space, coloured logs and the DOS end-of-file mark.
# An escape before "$" is ISO-2022, which would pass for ASCII.
_BINARY: Final = re.compile(r"[\x00-\x06\x0e-\x19]|\x1b\$")


def read_text(data: bytes) -> str:
    try:
        # UTF-8, -16 or -32, strictly. Legacy code pages can only be guessed, and a wrong guess is silent.
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise UnreadableError(
            "it is not DOCX, PDF, a picture or intact Unicode text; if it is text, save it as UTF-8"
        ) from error
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    require_length(len(text))
    if _BINARY.search(text):
        raise UnreadableError("it holds binary data; if it is text, save it as UTF-8")
    if not text.strip():
        raise UnreadableError("it is empty")
    return text
