"""The web application: the API, the page's files, and how errors are worded."""

import asyncio
import mimetypes
from pathlib import Path

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from adapters.web import api
from adapters.web.gate import MAX_BODY_BYTES, TOO_LARGE, Gate
from adapters.web.keys import Keys
from bot.atlas.reading import Atlas
from bot.atlas.visits import Forbidden, Missing, Unsuitable
from bot.errors import Refusal
from bot.models.text import storable
from bot.workers.share import MovingError

_STATIC = Path(__file__).parent / "static"
_STATUS: dict[type[Refusal], int] = {Forbidden: 403, Missing: 404, Unsuitable: 422}

# The Windows registry may call a script plain text, which a browser will not run as a module.
mimetypes.add_type("text/javascript", ".js")


def build(atlas: Atlas, keys: Keys, public_url: str | None, closing: asyncio.Event) -> Gate:
    """Setting `closing` ends the open streams."""
    return Gate(routes(atlas, closing), keys, public_url)


def routes(atlas: Atlas | None, closing: asyncio.Event) -> FastAPI:
    app = FastAPI(
        title="Forktale",
        summary="Stories that branch: read them, follow them live and write in them.",
        version="1",
        docs_url=None,  # Those pages load scripts from other sites.
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY_BYTES,
        strict_content_type=False,  # It guards against forged requests, which cannot carry a token.
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.atlas, app.state.closing = atlas, closing
    app.exception_handler(Refusal)(_refused)
    app.exception_handler(MovingError)(_moving)
    app.exception_handler(RequestValidationError)(_malformed)
    app.exception_handler(413)(_too_large)
    app.include_router(api.router)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Needs no token."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    return app


async def _moving(_: Request, __: MovingError) -> Response:
    return _json(503, detail="This story is moving to another worker. Try again in a moment.")


async def _refused(_: Request, refusal: Refusal) -> Response:
    return _json(_STATUS.get(type(refusal), 409), detail=storable(str(refusal)), buttons=refusal.offers)


async def _too_large(_: Request, __: Exception) -> Response:
    """A body of no stated length gets past the gate, and is stopped as it is read."""
    return _json(413, detail=TOO_LARGE)


async def _malformed(_: Request, invalid: RequestValidationError) -> Response:
    """One sentence, and never the input again, which may be megabytes."""
    error = invalid.errors()[0]
    name = next((part for part in reversed(error["loc"]) if isinstance(part, str)), "request")
    if name == "body":
        return _json(422, detail="The body must be a JSON object, sent with Content-Type: application/json.")
    status = 413 if error["type"] == "string_too_long" and name == "message" else 422
    return _json(
        status, detail=storable(f"The {name} is wrong: {error['msg'][0].lower()}{error['msg'][1:]}.")
    )


def _json(status: int, **body: object) -> Response:
    return Response(orjson.dumps(body), status, media_type="application/json")
