"""Owners, and the one-time codes that make them."""

import logging
import secrets

from bot.config import Access
from bot.events import Person

log = logging.getLogger(__name__)

_UNMISTAKABLE = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"


def new_code() -> str:
    return "".join(secrets.choice(_UNMISTAKABLE) for _ in range(10))


class Owners:
    def __init__(self, access: Access, claimed: set[str]) -> None:
        self._ids = {*access.owners, *claimed}
        self._codes: dict[str, str] = {}

    def __contains__(self, person: Person) -> bool:
        return person.id in self._ids

    def invite(self, platform: str) -> None:
        """Print a code, if this platform has no owner yet."""
        if not self.has_one_on(platform):
            self.offer(platform, new_code())

    def has_one_on(self, platform: str) -> bool:
        return any(owner.startswith(f"{platform}:") for owner in self._ids)

    def offer(self, platform: str, code: str) -> None:
        self._codes[platform] = code
        log.warning("To become the bot's owner on %s, send it: /claim %s", platform.title(), code)

    def accepts(self, platform: str, typed: str) -> bool:
        code = self._codes.get(platform)
        return code is not None and secrets.compare_digest(code.encode(), typed.upper().encode())

    def add(self, platform: str, person: Person) -> None:
        self._ids.add(person.id)
        self._codes.pop(platform, None)
