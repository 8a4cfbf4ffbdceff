"""What Discord refuses, and how it counts calls."""

import re
import time

VIEW_CHANNEL, SEND_MESSAGES, MANAGE_MESSAGES, READ_HISTORY = 1 << 10, 1 << 11, 1 << 13, 1 << 16
MANAGE_SERVER, CREATE_THREADS, SEND_IN_THREADS = 1 << 5, 1 << 35, 1 << 38
MANAGE_WEBHOOKS = 1 << 29
SUPPRESS_EMBEDS, EPHEMERAL = 1 << 2, 1 << 6
_COMMAND_NAME = re.compile(r"[-_a-z0-9]{1,32}")
_CODE_OR_ESCAPE = re.compile(r"\\([^\w\s]|_)|(`+).*?\2", re.DOTALL)


class ApiError(Exception):
    def __init__(self, status: int, code: int, text: str) -> None:
        super().__init__(f"{status} {text} ({code})")
        self.status, self.body = status, {"code": code, "message": text}


class TooFastError(ApiError):
    def __init__(self, seconds: float, *, overall: bool = False) -> None:
        super().__init__(429, 0, "You are being rate limited.")
        self.body |= {"retry_after": round(seconds + 0.001, 3), "global": overall}


class Window:
    """A budget that refills all at once, `seconds` after the call that opened it."""

    def __init__(self, calls: int, seconds: float) -> None:
        self.calls, self.seconds = calls, seconds
        self.left, self.closes = calls, 0.0

    @property
    def wait(self) -> float:
        return max(self.closes - time.monotonic(), 0)

    def spend(self) -> bool:
        if not self.wait:
            self.left, self.closes = self.calls, time.monotonic() + self.seconds
        if not self.left:
            return False
        self.left -= 1
        return True


def require(holds: object, field: str) -> None:
    if not holds:
        raise ApiError(400, 50035, f"Invalid Form Body: {field}")


def as_seen(content: str) -> str:
    """A client hides the backslash of an escape, except in code."""
    return _CODE_OR_ESCAPE.sub(lambda found: found[1] or found[0], content)


def could_ping(body: dict) -> bool:
    """Whether this write would notify anyone if its text named them. Edits count too."""
    allowed = body.get("allowed_mentions")
    return allowed is None or any(allowed.get(key) for key in ("parse", "users", "roles", "replied_user"))


def check_message(content: str, rows: list[dict], *, attached: bool) -> None:
    require(len(content) <= 2000, "content is over 2000 characters")
    require(len(rows) <= 5, "more than 5 rows")
    require(all(row["type"] == 1 and 1 <= len(row["components"]) <= 5 for row in rows), "row size")
    buttons = [button for row in rows for button in row["components"]]
    for button in buttons:
        require(button["type"] == 2 and button["style"] in (1, 2, 3, 4), "button type or style")
        require(1 <= len(button.get("label", "")) <= 80, "button label")
        require(1 <= len(button["custom_id"]) <= 100, "custom_id length")
    require(len({button["custom_id"] for button in buttons}) == len(buttons), "custom_id is repeated")
    if not content and not buttons and not attached:
        raise ApiError(400, 50006, "Cannot send an empty message")


def check_modal(modal: dict) -> None:
    require(1 <= len(modal["title"]) <= 45, "modal title")
    require(1 <= len(modal["custom_id"]) <= 100, "custom_id length")
    require(1 <= len(modal["components"]) <= 5, "modal size")
    for label in modal["components"]:
        require(label["type"] == 18 and 1 <= len(label["label"]) <= 45, "field label")
        box = label["component"]
        require(len(box.get("value") or "") <= box.get("max_length", 4000) <= 4000, "field length")


def check_choices(choices: list[dict]) -> None:
    require(len(choices) <= 25, "more than 25 choices")
    require(all(1 <= len(choice[key]) <= 100 for choice in choices for key in ("name", "value")), "choice")


def check_commands(commands: list[dict]) -> None:
    slash = [command for command in commands if command.get("type", 1) == 1]
    menus = [command for command in commands if command.get("type") == 3]
    require(len(slash) <= 100 and len(menus) <= 15, "too many commands")
    require(all(1 <= len(menu["name"]) <= 32 and not menu.get("description") for menu in menus), "menu")
    require(len({menu["name"] for menu in menus}) == len(menus), "a menu name is repeated")
    _check_siblings(slash)
    require(all(_size(command) <= 8000 for command in slash), "a command is over 8000 characters")


def _size(entry: dict) -> int:
    return len(entry["name"]) + len(entry["description"]) + sum(map(_size, entry.get("options", [])))


def _check_siblings(siblings: list[dict]) -> None:
    require(len({each["name"] for each in siblings}) == len(siblings), "a name is repeated")
    for each in siblings:
        require(_COMMAND_NAME.fullmatch(each["name"]), f"name {each['name']!r}")
        require(1 <= len(each["description"]) <= 100, f"description of {each['name']}")
        require(each["type"] in (3, 4, 10) or "autocomplete" not in each, "autocomplete on a picker")
        options = each.get("options", [])
        require(len(options) <= 25, "more than 25 options")
        require(len({option["type"] == 1 for option in options}) < 2, "sub-commands mixed with options")
        _check_siblings(options)
