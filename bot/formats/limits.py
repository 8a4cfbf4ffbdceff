"""How much of a file is read, and the refusal that every reader raises."""

from typing import Final

MB: Final = 1024 * 1024

MAX_FILE_BYTES: Final = 20 * MB
MAX_UNPACKED_BYTES: Final = 200 * MB
MAX_CHARACTERS: Final = 4_000_000
MAX_PAGES: Final = 5_000
MAX_PIXELS: Final = 120_000_000
MAX_SECONDS: Final = 30.0
MAX_MEMORY_BYTES: Final = 1536 * MB

# What every model provider accepts without scaling it again.
MAX_PICTURE_SIDE: Final = 1568
MAX_PICTURE_BYTES: Final = 3_500_000

# A child process answers with this in place of a media type.
REFUSED: Final = "refused"


class UnreadableError(Exception):
    """The text is a clause, with the cause and any fix, that completes "I couldn't read NAME: "."""


def require_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise UnreadableError(f"it has more than {MAX_CHARACTERS:,} characters; split it into smaller files")
