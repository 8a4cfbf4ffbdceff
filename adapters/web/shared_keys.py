"""Links that open on every worker. The database holds their digests until they expire."""

import secrets

from pydantic import TypeAdapter

from adapters.web.keys import LINKS_A_PERSON, Key, Keys, digest_of
from bot.atlas.visits import Visit
from bot.workers.notes import Notes

_VISIT = TypeAdapter(Visit)


class SharedKeys(Keys):
    def __init__(self, token: str, link_seconds: float, notes: Notes) -> None:
        super().__init__(token, link_seconds)
        self._notes, self._operator = notes, digest_of(token)
        notes.listeners["link"].append(self._changed)

    def issue(self, visit: Visit) -> str:
        own = sorted(
            (key.until, name) for name, key, each in self._links() if each.person.id == visit.person.id
        )
        for _, oldest in own[: 1 - LINKS_A_PERSON]:
            self._notes.drop("link", oldest)
        secret = secrets.token_hex(24)
        self._notes.put("link", digest_of(secret).hex(), _VISIT.dump_json(visit).decode(), self._link_seconds)
        return secret

    def withdraw(self, space: str, person: str) -> None:
        for name, _, visit in self._links():
            if (visit.place.space, visit.person.id) == (space, person):
                self._notes.drop("link", name)

    def describe(self, key: Key) -> str | None:
        """For another worker. None stands for the operator, whose token need not be the same there."""
        return next((name for name, each, _ in self._links() if each is key), "") if key.visit else None

    def described(self, name: str | None) -> Key | None:
        key = self._keys.get(self._operator if name is None else bytes.fromhex(name))
        return None if key is None or key.expired else key

    def _links(self) -> list[tuple[str, Key, Visit]]:
        return [(digest.hex(), key, key.visit) for digest, key in self._keys.items() if key.visit]

    def _changed(self, name: str, visit: str | None) -> None:
        if old := self._keys.pop(bytes.fromhex(name), None):
            old.until = 0  # Its open streams end.
        if visit and (note := self._notes.get("link", name)):
            self._keys[bytes.fromhex(name)] = Key(_VISIT.validate_json(visit), note[1])
