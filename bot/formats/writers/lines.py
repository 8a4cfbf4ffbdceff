"""JSON Lines, and SillyTavern's chat file, which is made of them."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from bot.formats.imported import Chat, Line

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def json_lines(records: Iterable[dict[str, Any]]) -> bytes:
    # A card may hold half of a surrogate pair, which this writes as its JSON escape.
    return b"".join(_ENCODER.encode(record).encode(errors="backslashreplace") + b"\n" for record in records)


def tavern_chat(chat: Chat, times: Sequence[float]) -> bytes:
    """`times` says when each line was written."""
    names = {line.by_person: line.name for line in reversed(chat.lines)}
    header = {
        "user_name": names.get(True, "unused"),
        "character_name": names.get(False, "unused"),
        "chat_metadata": {"note_prompt": chat.note} if chat.note else {},
    }
    return json_lines([header]) + json_lines(map(_message, chat.lines, times))


def _message(line: Line, time: float) -> dict[str, Any]:
    date = datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    extra = {"reasoning": line.reasoning} if line.reasoning else {}
    message = {"name": line.name, "is_user": line.by_person, "is_system": line.hidden, "send_date": date}
    message |= {"mes": line.takes[line.chosen], "extra": extra}
    if len(line.takes) == 1:
        return message
    about = [{"send_date": date, "extra": extra if n == line.chosen else {}} for n in range(len(line.takes))]
    return message | {"swipes": line.takes, "swipe_id": line.chosen, "swipe_info": about}
