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

# Imports. A chat app refuses a file long before the first of these does.
MAX_IMPORT_BYTES: Final = 256 * MB
MAX_IMPORT_UNPACKED_BYTES: Final = 512 * MB
# Anyone in a chat can send a small file that unpacks to this, while the bot serves everyone else.
MAX_CHAT_UNPACKED_BYTES: Final = 128 * MB
MAX_CARD_BYTES: Final = 64 * MB
MAX_MEMBERS: Final = 20_000
MAX_CHUNKS: Final = 200_000
MAX_ENTRIES: Final = 50_000
MAX_KEYS: Final = 500_000
MAX_DECORATORS: Final = 100
MAX_MESSAGES: Final = 1_000_000
MAX_LINES: Final = 3_000_000
MAX_CHAPTERS: Final = 10_000
MAX_VALUES: Final = 25_000_000
# Parsed, an object takes up to 200 bytes, however short it is as text.
MAX_CONTAINERS: Final = 5_000_000
MAX_NESTING: Final = 100
AVATAR_SIDE: Final = 256

# A child process answers with this in place of a media type.
REFUSED: Final = "refused"


class UnreadableError(Exception):
    """The text is a clause, with the cause and any fix, that completes "I couldn't read NAME: "."""


def require_length(characters: int) -> None:
    require_count(characters, MAX_CHARACTERS, "characters")


def require_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise UnreadableError(f"it has more than {limit:,} {things}; split it into smaller files")
