"""How long data is kept."""

from bot.session.core import Core


async def note_departure(core: Core, space: str) -> None:
    raise NotImplementedError


async def note_return(core: Core, space: str) -> None:
    raise NotImplementedError


async def enforce(core: Core) -> None:
    """Run once a day."""
