"""Where the program reports figures. Nothing is kept unless a `Sink` that counts is put in `sink`.

No argument that becomes a label may hold an id or anyone's text.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from bot.models.interface import Reply
from storage.records import UsageRow

_NOTHING = nullcontext()


class Sink:
    def receiving(self, platform: str) -> AbstractContextManager[object]:
        """Around the storing of a post."""
        return _NOTHING

    def calling(self, model: str, reply: Reply) -> AbstractContextManager[object]:
        """Around a request to a model, with its retries."""
        return _NOTHING

    def model_fault(self, model: str, cause: str) -> None:
        """One try failed."""

    def fell_back(self, model: str) -> None: ...

    def billed(self, model: str, row: UsageRow) -> None: ...

    def delivered(self, platform: str, seconds: float) -> None:
        """A final view is on screen, so long after it was stored."""

    def flood_wait(self, platform: str) -> None: ...

    def overloaded(self, queue: str) -> None: ...

    def watch_queue(self, name: str, depth: Callable[[], int]) -> None: ...

    def database_up(self, is_up: bool) -> None: ...


sink = Sink()
