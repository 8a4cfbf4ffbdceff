"""How calls reach Telegram. This is the only place that knows the token."""

import io
import urllib.request
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import orjson
from telegram import Bot
from telegram.error import NetworkError, TimedOut
from telegram.request import BaseRequest, RequestData

# The library writes its token into debug lines, errors and file paths, so it only gets a stand-in.
STAND_IN = "TOKEN"
# A send that times out may have arrived, and sending it again would show it twice.
PATIENCE = 60.0
CONNECT_SECONDS = 10.0


class Transport(BaseRequest):
    """JSON over aiohttp, which takes a fraction of the CPU of the library's forms over httpx."""

    def __init__(self, api_url: str, token: str) -> None:
        self._api_url = api_url.rstrip("/")
        self._token = token
        self._secret = token.partition(":")[2]
        self._session: aiohttp.ClientSession | None = None

    @property
    def read_timeout(self) -> float:
        return PATIENCE

    async def initialize(self) -> None:
        # The delivery loop bounds the calls in flight. A pool limit would only make the poll wait.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": self.USER_AGENT},
            proxy=_proxy_for(self._api_url),
        )

    async def shutdown(self) -> None:
        if session := self._session:
            self._session = None
            await session.close()

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: object = None,
        write_timeout: object = None,
        connect_timeout: object = None,
        pool_timeout: object = None,
    ) -> tuple[int, bytes]:
        if self._session is None:
            raise NetworkError("The connection is closed")
        seconds = read_timeout if isinstance(read_timeout, int | float) else PATIENCE
        try:
            async with self._session.request(
                method,
                self._api_url + url.replace(STAND_IN, self._token, 1),
                data=_body(request_data) if request_data else None,
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=CONNECT_SECONDS),
            ) as response:
                body = await response.read()
        except TimeoutError:
            raise TimedOut from None
        except aiohttp.ClientError as error:
            raise NetworkError(f"{type(error).__name__}: {error}".replace(self._secret, STAND_IN)) from None
        if response.status >= 300:
            if response.content_type != "application/json":
                # A proxy's page, not Telegram's word: its 404 must not pass for a wrong token.
                raise NetworkError(f"HTTP {response.status}")
            body = body.replace(self._secret.encode(), STAND_IN.encode())
        return response.status, body

    @staticmethod
    def parse_json_payload(payload: bytes) -> dict[str, Any]:
        try:
            parsed = orjson.loads(payload)
        except orjson.JSONDecodeError:
            parsed = None
        if not isinstance(parsed, dict) or "ok" not in parsed:
            raise NetworkError("The answer did not come from a Bot API server")
        return parsed


class Api(Bot):
    """A `Bot` that can also make a call without building objects from its result."""

    __slots__ = ()

    def __init__(self, api_url: str, token: str) -> None:
        transport = Transport(api_url, token)
        super().__init__(STAND_IN, "/bot", "/file/bot", request=transport, get_updates_request=transport)

    async def call(self, method: str, parameters: dict[str, Any], seconds: float = PATIENCE) -> Any:
        """Like `do_api_request`, which warns about every method that the library also wraps."""
        return await self._post(method, api_kwargs=parameters, read_timeout=seconds)


def _body(request: RequestData) -> aiohttp.FormData | aiohttp.BytesPayload:
    if not request.contains_files:
        return aiohttp.BytesPayload(orjson.dumps(request.parameters), content_type="application/json")
    # Quoting would show a file's name with its spaces and accents as percent signs.
    form = aiohttp.FormData(request.json_parameters, quote_fields=False)
    for field, (name, content, kind) in request.multipart_data.items():
        stream = io.BytesIO(content) if isinstance(content, bytes) else content
        form.add_field(field, stream, filename=name, content_type=kind)
    return form


def _proxy_for(url: str) -> str | None:
    """Read HTTPS_PROXY once. aiohttp's `trust_env` would do it in a thread, for every call."""
    address = urlsplit(url)
    if address.scheme != "https" or urllib.request.proxy_bypass(address.netloc):
        return None
    return urllib.request.getproxies().get("https")
