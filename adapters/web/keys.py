"""What opens the API: the operator's token, and the keys in the links that /web gives."""

import hashlib
import logging
import math
import secrets
import time
from dataclasses import dataclass
from pathlib import Path

from adapters.web.settings import is_token
from bot.atlas.visits import Visit
from bot.errors import SetupError

log = logging.getLogger(__name__)

LINKS_A_PERSON = 10


@dataclass(slots=True)
class Key:
    visit: Visit | None = None
    """None for the operator, who reaches every session."""
    until: float = math.inf
    streams: int = 0

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self.until


class Keys:
    """Links live in memory alone, so a restart withdraws them all."""

    def __init__(self, token: str, link_seconds: float) -> None:
        self._link_seconds = link_seconds
        self._keys = {digest_of(token): Key()}

    def find(self, secret: str) -> Key | None:
        key = self._keys.get(digest_of(secret))
        return None if key is None or key.expired else key

    def issue(self, visit: Visit) -> str:
        own = [key for key in self._keys.values() if key.visit and key.visit.person.id == visit.person.id]
        for oldest in own[: 1 - LINKS_A_PERSON]:
            oldest.until = 0
        self._keys = {digest: key for digest, key in self._keys.items() if not key.expired}
        secret = secrets.token_hex(24)  # Hex, since a chat app may read an underscore as markup.
        self._keys[digest_of(secret)] = Key(visit, time.monotonic() + self._link_seconds)
        return secret

    def withdraw(self, space: str, person: str) -> None:
        for key in self._keys.values():
            if key.visit and (key.visit.place.space, key.visit.person.id) == (space, person):
                key.until = 0


def digest_of(secret: str) -> bytes:
    """Looked up by digest, so that the time a look-up takes says nothing of the secret."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def token_kept_in(file: Path) -> str:
    """Made on first use. The log names only the file, which only this user can read."""
    try:
        if not file.exists():
            file.parent.mkdir(mode=0o700, exist_ok=True)
            file.touch(mode=0o600, exist_ok=False)
            file.write_text(f"{secrets.token_urlsafe(32)}\n")
        token = file.read_text(errors="replace").strip()
    except OSError as error:
        raise SetupError(f"Cannot keep a token in {file} ({error.strerror}); set web.token.") from None
    if not is_token(token):
        raise SetupError(f"{file} does not hold a token; delete it to have a new one made.")
    log.warning("web.token is not set, so the page and the API take the token in %s", file.resolve())
    return token
