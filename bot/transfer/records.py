"""What a backup's records are: the rows of a session, less what means nothing in another place."""

from typing import Final

VERSION: Final = 1
HEADER_KEY: Final = "forktale_backup"
KIND_KEY: Final = "record"
END: Final = "end"

LEFT_OUT: Final[dict[str, tuple[str, ...]]] = {
    "session": (
        *("id", "channel_id", "host_id", "started", "active_at", "reply_due", "last_deletion"),
        *("token_scale", "requested_at", "pauses", "canon", "soul", "queue", "agent"),
    ),
    "item": ("space_id",),
    "topic": ("session_id",),
    "run": ("on_path",),
    "message": ("tokens", "indexed", "origin_id"),
    "pin": ("session_id",),
    "persona": ("session_id",),
}
"""Any other column is carried as it is."""

IDS: Final[dict[str, dict[str, str]]] = {
    "session": {"topic_id": "run"},
    "item": {"id": "item"},
    "topic": {"id": "run"},  # A topic shares its id with its root run.
    "run": {"id": "run", "topic_id": "run", "parent_id": "run"},
    "message": {"id": "message", "topic_id": "run", "run_id": "run", "character_id": "item"},
    "revision": {"id": "revision", "message_id": "message"},
    "summary": {"id": "summary", "topic_id": "run", "end_id": "message", "anchor_id": "message"},
    "pin": {"id": "pin", "message_id": "message"},
}
"""The columns that hold an id, and the kind of row that each one names."""

NUMBERED: Final = [kind for kind, columns in IDS.items() if columns.get("id") == kind]
