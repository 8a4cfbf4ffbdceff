"""Which spaces a core writes to, and how it reaches the others."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from bot.delivery.pacing import Meter
from bot.delivery.platform import Rate
from bot.workers.handover import Handover, Take
from storage.database import UnavailableError as UnavailableError

if TYPE_CHECKING:
    from bot.session.core import Core

P = ParamSpec("P")
R = TypeVar("R")
Errand: TypeAlias = Callable[Concatenate["Core", P], Awaitable[R]]

EVENTS = "events"
"""The address of a lone process's events."""
ERRANDS: dict[str, Callable[..., Awaitable[Any]]] = {}


def errand(work: Errand[P, R]) -> Errand[P, R]:
    """Let other workers ask for it. Its arguments and its result travel as JSON, by their type hints."""
    ERRANDS[work.__name__] = work
    return work


class MovingError(UnavailableError):
    """The space is between two workers, or is no longer this one's. Its next owner can do the same work."""

    def __init__(self, cause: str = "this space is moving to another worker") -> None:
        super().__init__(None, None, Exception(cause))


class Share:
    """Every space. A worker's cores each have a `Tenure` instead."""

    number, total = 0, 1
    is_partition = False
    sweeps = True
    """It does the daily work that belongs to no space."""
    _handover: Handover | None = None

    def owns(self, space: str, private: bool = False) -> bool:
        return True

    def may_be_replaced(self) -> bool:
        """Another worker may be serving its spaces, so it must not poll or answer for them."""
        return False

    def meter(self, rate: Rate) -> Meter:
        """For the rate that a platform allows the whole bot."""
        return Meter(rate)

    def common(self, name: str, make: Callable[[], R]) -> R:
        """What a process has only one of."""
        return make()

    def handover(self, core: "Core") -> Handover:
        if self._handover is None:
            self._handover = Handover(core.database)
        return self._handover

    async def take_events(self, core: "Core", take: Take) -> None:
        """Those that were handed over for its spaces, until cancelled."""
        await self.handover(core).serve(EVENTS, take)

    async def turn(self, name: str, seconds: float) -> None:
        """Wait until no other worker has had a turn at this for so long."""

    def prolong_turn(self, name: str, seconds: float) -> None:
        """Count from now instead."""

    def forget(self, person: str) -> None:
        """Drop what workers have noted about them, such as their links."""

    def attached(self) -> None:
        """Its platform can send, and recovery is done."""

    def set_served(self, space: str, served: bool) -> None:
        """Tell other cores that an owner has allowed or removed a space."""

    async def at(self, core: "Core", space: str, work: Errand[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Run it in the core that owns a group or server. Raises `MovingError` if none answers."""
        return await work(core, *args, **kwargs)

    async def everywhere(
        self, core: "Core", work: Errand[P, R], *args: P.args, **kwargs: P.kwargs
    ) -> list[R]:
        """Run it in every core of this one's platform."""
        return [await work(core, *args, **kwargs)]


class OnePlatform(Share):
    """For the terminal's chat on a database that workers may be serving."""

    sweeps = False

    def __init__(self, platform: str) -> None:
        self._prefix = f"{platform}:"

    def owns(self, space: str, private: bool = False) -> bool:
        return space.startswith(self._prefix)
