"""What every request passes before its body is read, and the headers that every response gets."""

from typing import Final
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adapters.web.keys import Keys

MAX_BODY_BYTES: Final = 8_000_000
TOO_LARGE: Final = f"A request holds at most {MAX_BODY_BYTES // 1_000_000} MB."
EXPIRED: Final = "That token is wrong, or that link has expired. Send /web in the chat for a new link."

_HEADERS: Final = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Gate:
    def __init__(self, app: ASGIApp, keys: Keys, public_url: str | None) -> None:
        self._app, self._keys = app, keys
        self._public = "://".join(urlsplit(public_url)[:2]).lower() if public_url else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["path"].startswith("/api/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "no-store" if guarded else "no-cache"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        refusal = self._admit(Request(scope)) if guarded else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _admit(self, request: Request) -> JSONResponse | None:
        headers = request.headers
        own = [f"{scheme}://{headers.get('host', '').lower()}" for scheme in ("http", "https")]
        if "origin" in headers and headers["origin"].lower() not in (*own, self._public):
            return _refuse(403, "Pages from other sites may not call this API. Check web.public_url.")
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        secret = secret.strip() if scheme.lower() == "bearer" else ""
        if not secret and request.method == "GET" and request.scope["path"].endswith("/chat"):
            secret = request.query_params.get("token", "")  # An EventSource cannot send a header.
        request.state.key = self._keys.find(secret)
        if request.state.key is None:
            reason = EXPIRED if secret else "Send the token in the header Authorization: Bearer TOKEN."
            return _refuse(401, reason, {"WWW-Authenticate": "Bearer"})
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > MAX_BODY_BYTES:
            return _refuse(413, TOO_LARGE)
        return None


def _refuse(status: int, reason: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": reason}, status, headers)
