"""Read a session."""

from bot.session.core import Core


class Atlas:
    def __init__(self, core: Core) -> None:
        self._core = core
