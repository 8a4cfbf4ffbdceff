"""What Telegram refuses, and what it finds in a text by itself."""

import math
import re
import time
from collections import defaultdict, deque

MAX_TEXT = 4096
MAX_ENTITIES = 100
MAX_DOWNLOAD = 20 * 2**20
STYLES = {"bold", "italic", "underline", "strikethrough", "spoiler", "blockquote", "code", "pre", "text_link"}
DETECTED = {
    "mention": re.compile(r"(?<!\w)@[A-Za-z0-9_]{2,32}(?!\w)"),
    "bot_command": re.compile(r"(?<![\w/<>])/[A-Za-z0-9_]{1,64}(@[A-Za-z0-9_]{3,32})?(?![\w/<>])"),
}
ADDRESS = re.compile(r"https?://[\w-]+(\.[\w-]+)+\S*")


class ApiError(Exception):
    def __init__(self, status: int, description: str, **parameters: int) -> None:
        super().__init__(description)
        self.status, self.description, self.parameters = status, description, parameters


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise ApiError(400, f"Bad Request: {complaint}")


def width(text: str) -> int:
    return sum(2 if ord(character) > 0xFFFF else 1 for character in text)


def entity(kind: str, text: str, start: int, end: int, **extra: object) -> dict:
    return {"type": kind, "offset": width(text[:start]), "length": width(text[start:end]), **extra}


def covered(text: str, mark: dict) -> str:
    """Raises `UnicodeDecodeError` if the entity cuts a character in half."""
    start = 2 * mark["offset"]
    return text.encode("utf-16-le")[start : start + 2 * mark["length"]].decode("utf-16-le")


def with_detected(text: str, given: list[dict]) -> list[dict]:
    """Add addresses, mentions and commands, which Telegram marks anywhere but in code and addresses."""
    found: list[dict] = []
    taken = [mark for mark in given if mark["type"] in ("code", "pre")]
    for kind, pattern in {"url": ADDRESS, **DETECTED}.items():
        for match in pattern.finditer(text):
            mark = entity(kind, text, *match.span())
            if not any(0 <= mark["offset"] - other["offset"] < other["length"] for other in taken + found):
                found.append(mark)
    return sorted(given + found, key=lambda mark: (mark["offset"], -mark["length"]))


def check_text(call: dict) -> None:
    """Stricter than Telegram wherever Telegram would silently drop something."""
    text, entities = call.get("text", ""), call.get("entities", [])
    require("parse_mode" not in call, "can't parse entities: this emulator takes entities only")
    require(text.strip(), "message text is empty")
    require(width(text) <= MAX_TEXT, "message is too long")
    require(len(entities) <= MAX_ENTITIES, "ENTITIES_TOO_LONG")
    for mark in entities:
        require(mark["type"] in STYLES, "can't parse entities: unsupported type")
        inside = mark["offset"] >= 0 and 0 < mark["length"] <= width(text) - mark["offset"]
        require(inside, "can't parse entities: entity is outside the text")
        try:
            covered(text, mark)
        except UnicodeDecodeError:
            require(False, "can't parse entities: entity ends in a middle of a UTF-16 symbol")
        if mark["type"] == "text_link":
            require(mark.get("url", "").startswith(("http://", "https://")), "entity URL is invalid")


def check_keyboard(call: dict) -> None:
    rows = call.get("reply_markup", {}).get("inline_keyboard", [])
    require(all(0 < len(row) <= 8 for row in rows) and sum(map(len, rows)) <= 100, "REPLY_MARKUP_TOO_LONG")
    for row in rows:
        for button in row:
            require(button["text"], "text buttons are unallowed in the inline keyboard")
            require(1 <= len(button["callback_data"].encode()) <= 64, "BUTTON_DATA_INVALID")


def check_commands(commands: list[dict]) -> None:
    require(len(commands) <= 100, "BOT_COMMANDS_TOO_MUCH")
    for command in commands:
        require(re.fullmatch(r"[a-z0-9_]{1,32}", command["command"]), "BOT_COMMAND_INVALID")
        require(1 <= len(command["description"]) <= 256, "BOT_COMMAND_DESCRIPTION_INVALID")


class FloodControl:
    """Sends and edits share 10 in 10 s for a chat, 20 a minute for a group and 30 a second overall."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.armed: dict[int, int] = {}
        self._silent_until: dict[int, float] = {}
        self._recent: defaultdict[tuple[int, int, int], deque[float]] = defaultdict(deque)

    def admit(self, chat: int, counted: bool) -> None:
        now = time.monotonic()
        if chat in self.armed:
            self._silent_until[chat] = now + self.armed.pop(chat)
        wait = self._silent_until.get(chat, now) - now
        windows = [(0, 30, 1), (chat, 10, 10), *([(chat, 20, 60)] if chat < 0 else [])]
        windows = windows if self.enabled and counted else []
        for window in windows:
            _, calls, seconds = window
            if len(recent := self._recent[window]) >= calls:
                wait = max(wait, recent[-calls] + seconds - now)
        if wait > 0:
            seconds = math.ceil(round(wait, 6)) or 1
            raise ApiError(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)
        for window in windows:
            self._recent[window].append(now)
