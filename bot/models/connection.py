"""An SDK client, set up to send prepared bodies and hand back raw response streams."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import ModuleType
from typing import Any, Final

import aiohttp
import httpx2
import orjson

from bot.models.failures import Cause, Failure
from bot.models.providers import Endpoint
from bot.models.text import storable

DRAIN_SECONDS: Final = 5
LOOK_UP_SECONDS: Final = 2

# Reading the system's certificates again for each model would slow the start.
_trust = cache(httpx2.create_ssl_context)


class Connection:
    def __init__(self, sdk: ModuleType, endpoint: Endpoint) -> None:
        """`sdk` is `anthropic` or `openai`, whose clients are alike in all that is used here."""
        self._sdk = sdk
        # Each layer translates only some of the errors of the one below, and the SDKs differ in which.
        self.network_errors = (sdk.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError)
        self._draining: dict[asyncio.Task[None], httpx2.Response] = {}
        # Its line for every request costs time and holds the server's address.
        logging.getLogger("httpx2").setLevel(logging.WARNING)
        http_client = sdk.DefaultAioHttpClient(
            # To aiohttp, 0 means no cap; None would give its default of 100.
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=75),
            follow_redirects=False,
            verify=_trust(),
        )
        with _hidden_variables(() if endpoint.official else ("OPENAI_", "ANTHROPIC_")):
            self._client = sdk.AsyncClient(
                base_url=endpoint.base_url,
                api_key=endpoint.api_key,
                http_client=http_client,
                max_retries=0,
                # A read time-out would re-arm a timer on every chunk; the caller watches for silence.
                timeout=httpx2.Timeout(None, connect=10),
                default_headers={"Accept-Encoding": "identity"},
            )

    async def warm_up(self) -> None:
        """Run the SDK's lazy set-up now, not in the first turn. The scheme is refused before any I/O."""
        with suppress(Failure):
            await self.post("warm-up://nowhere", {})

    async def post(self, path: str, body: dict[str, Any]) -> httpx2.Response:
        """Return once the headers are in. The caller must `drain` or close the response."""
        try:
            # The typed methods walk every message in Python, which blocks the loop on a long story.
            response: httpx2.Response = await self._client.post(
                path, cast_to=httpx2.Response, content=_encode(body), stream=True
            )
        except self._sdk.APIStatusError as error:
            raise Failure.reported(error.body, error.status_code, error.response.headers) from None
        except self.network_errors:
            raise Failure(Cause.UNREACHABLE) from None
        return response

    async def look_up(self, path: str) -> Any:
        """The JSON at `path`, or None if the server does not give it promptly."""
        with suppress(self._sdk.APIError, ValueError, *self.network_errors):
            async with asyncio.timeout(LOOK_UP_SECONDS):
                return (await self._client.get(path, cast_to=httpx2.Response)).json()
        return None

    def drain(self, response: httpx2.Response, chunks: AsyncIterator[bytes]) -> None:
        """Read the rest in the background, since a connection with unread bytes is not reused."""
        task = asyncio.create_task(self._read_to_end(response, chunks))
        self._draining[task] = response
        task.add_done_callback(self._draining.pop)

    async def close(self) -> None:
        for task, response in list(self._draining.items()):
            task.cancel()
            await response.aclose()
        await asyncio.gather(*self._draining, return_exceptions=True)
        await self._client.close()

    async def _read_to_end(self, response: httpx2.Response, chunks: AsyncIterator[bytes]) -> None:
        try:
            with suppress(*self.network_errors):
                async with asyncio.timeout(DRAIN_SECONDS):
                    async for _ in chunks:
                        pass
        finally:
            await response.aclose()


def body_chunks(response: httpx2.Response) -> AsyncIterator[bytes]:
    """Iterate over the body, past httpx's decoding layer unless the server compressed it anyway."""
    if "content-encoding" in response.headers or not isinstance(response.stream, httpx2.AsyncByteStream):
        return response.aiter_bytes()
    return aiter(response.stream)


def _encode(body: dict[str, Any]) -> bytes:
    with suppress(orjson.JSONEncodeError):
        encoded = orjson.dumps(body)
        if b"\\u0000" not in encoded:
            return encoded
    return orjson.dumps(_cleaned(body))


def _cleaned(value: Any) -> Any:
    if isinstance(value, str):
        # Dropping NULs could leave a blank message, which providers refuse.
        return storable(value, nul="\ufffd")
    if isinstance(value, dict):
        return {_cleaned(key): _cleaned(item) for key, item in value.items()}
    return [_cleaned(item) for item in value] if isinstance(value, list) else value


@contextmanager
def _hidden_variables(prefixes: tuple[str, ...]) -> Iterator[None]:
    """A new client takes account ids and extra headers from the environment, and no option stops it."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefixes)}
    try:
        yield
    finally:
        os.environ.update(hidden)
