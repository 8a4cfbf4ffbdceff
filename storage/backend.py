"""What `Database` needs from SQLite or PostgreSQL."""

import asyncio
import contextlib
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, TypeVar

from sqlalchemy import Executable, Row

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection

_T = TypeVar("_T")
Parameters: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]]
Rows: TypeAlias = Sequence[Row[*tuple[Any, ...]]]


class CannotOpenError(Exception):
    """The text is one sentence with the cause and the fix."""


class Write(NamedTuple):
    statement: Executable
    parameters: Parameters | None


class Lock(NamedTuple):
    name: str
    shared: bool


Step: TypeAlias = Write | Lock


class Writer(Protocol):
    """One write transaction. It ends with a commit that succeeds, or else with a rollback."""

    async def rows(self, steps: Sequence[Step], statement: Executable, parameters: Parameters) -> Rows:
        """Send these steps first."""

    async def commit(self, steps: Sequence[Step]) -> None:
        """Send these last steps first."""

    async def rollback(self) -> None: ...


class Backend(Protocol):
    name: str
    """For messages. It holds no password."""
    is_postgres: bool

    async def open(self, *, serving: bool) -> None:
        """Migrate, and get ready for transactions. Raises `CannotOpenError`."""

    async def read(self, statement: Executable, parameters: Parameters) -> Rows:
        """As of the latest commit, without waiting for any writer."""

    async def writer(self) -> Writer: ...

    def snapshot(self) -> AbstractAsyncContextManager["AsyncConnection"]: ...

    def as_it_is(self) -> AbstractAsyncContextManager["AsyncConnection"]:
        """In place of `open`: a snapshot that creates and migrates nothing."""

    def alone(self) -> AbstractAsyncContextManager["AsyncConnection"]:
        """In place of `open`: one write transaction. Raises `CannotOpenError` if a bot is using it."""

    async def empty_log(self, patience: float, *, insist: bool) -> bool: ...

    async def aclose(self) -> None: ...


async def whole(work: Awaitable[_T]) -> _T:
    """Put off a cancellation until `work` has ended, since it would break the connection."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():  # However often it is cancelled.
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        raise
