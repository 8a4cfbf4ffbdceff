"""A limit on what an MCP server sends over HTTP. The SDK has one for events, but reads other bodies whole."""

from collections.abc import AsyncIterator

from httpx2 import AsyncByteStream, Response, StreamError

from bot.agent.workspace import MB

LARGEST = 16 * MB
UNCOMPRESSED = {"Accept-Encoding": "identity"}
"""So that what is counted is what is kept."""


async def limit(response: Response) -> None:
    events = response.headers.get("content-type", "").lower().startswith("text/event-stream")
    if not events and isinstance(response.stream, AsyncByteStream):
        response.stream = _Limited(response.stream)


class _Limited(AsyncByteStream):
    def __init__(self, stream: AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > LARGEST:
                raise StreamError(f"it is over the limit of {LARGEST // MB} MB; ask for less.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
