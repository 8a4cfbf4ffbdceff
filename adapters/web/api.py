"""The routes under /api. Their docstrings are the OpenAPI document's."""

import asyncio
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.security import HTTPBearer

from adapters.web import shapes
from adapters.web.bodies import SmallBodies
from adapters.web.keys import Key
from adapters.web.shapes import ID, Answered, Refused
from adapters.web.streams import Stream
from bot.atlas import sights
from bot.atlas.reading import Atlas
from bot.atlas.visits import Forbidden, Visit
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.transfer.exporting import Format, Style

_STREAMS_A_LINK = 8
_REFUSALS = {
    400: "The body could not be read",
    401: "No token, a wrong one or an expired link",
    403: "A foreign origin, or more than a link may do",
    404: "No such session or message",
    409: "The story's rules refuse it: it is busy, or the asker lacks the right",
    413: "The body is too large",
    422: "The request is malformed",
}
_EVENTS: dict[int | str, dict[str, Any]] = {
    200: {"description": "Events whose data is JSON with a `type`", "content": {"text/event-stream": {}}}
}

router = APIRouter(
    prefix="/api/sessions",
    route_class=SmallBodies,
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # For the document. The gate does the checking.
    responses={status: {"model": Refused, "description": text} for status, text in _REFUSALS.items()},
)


async def _atlas(request: Request) -> Atlas:
    """A worker has one for each partition, and puts the right one into the request."""
    return getattr(request.state, "atlas", request.app.state.atlas)  # type: ignore[no-any-return]


def _closing(request: Request) -> asyncio.Event:
    return getattr(request.state, "closing", request.app.state.closing)  # type: ignore[no-any-return]


async def _key(request: Request) -> Key:
    return request.state.key  # type: ignore[no-any-return]


TheAtlas = Annotated[Atlas, Depends(_atlas)]
TheKey = Annotated[Key, Depends(_key)]


def _number(text: str) -> int:
    """Whatever is not an id names nothing."""
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 20 and int(text) >> 63 == 0 else 0


async def _visit(session_id: Annotated[str, Path()], key: TheKey, atlas: TheAtlas) -> Visit:
    if key.visit is None:
        return await atlas.as_operator(_number(session_id))
    if session_id != str(key.visit.session_id):
        raise Forbidden("This link is for another story.")
    return key.visit


TheVisit = Annotated[Visit, Depends(_visit)]
SomeId = Annotated[str | None, Query(pattern=ID)]
Position = Annotated[int | None, Query(ge=0, lt=1 << 53)]


@router.post("")
async def create_session(
    key: TheKey, atlas: TheAtlas, body: shapes.NewSession | None = None
) -> shapes.Created:
    """Start a session in a channel of its own."""
    if key.visit:
        raise Forbidden("A link is for one story, and cannot start another.")
    body = body or shapes.NewSession()
    return shapes.Created(session_id=str(await atlas.create(body.title or "", body.mode, body.model)))


@router.get("")
async def list_sessions(
    key: TheKey, atlas: TheAtlas, before: SomeId = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> shapes.Sessions:
    """Every session, the newest first. A link lists only its own."""
    if key.visit:
        return shapes.Sessions(sessions=[await atlas.listing(key.visit)], by_link=True, next=None)
    found = await atlas.sessions(int(before or 0), limit + 1)
    return shapes.Sessions(
        sessions=found[:limit], by_link=False, next=found[-2].session_id if len(found) > limit else None
    )


@router.get("/{session_id}/info")
async def info(visit: TheVisit, atlas: TheAtlas) -> sights.Info:
    """The session's state, its counts along the path, and its context use."""
    return await atlas.info(visit)


@router.get("/{session_id}/overview")
async def overview(visit: TheVisit, atlas: TheAtlas) -> sights.Overview:
    """What the asker may do, the context, the summary, any vote and what waits."""
    return await atlas.overview(visit)


@router.get("/{session_id}/usage")
async def usage(
    visit: TheVisit, atlas: TheAtlas, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> sights.Spending:
    """For moderators: what the session's space has used, by day, person, model and action."""
    return await atlas.spending(visit, days)


@router.post("/{session_id}/chat", response_class=Response, responses=_EVENTS)
async def chat(
    body: shapes.Said, visit: TheVisit, key: TheKey, atlas: TheAtlas, request: Request
) -> Response:
    """Send a message and stream its answer: `thinking` and `chunk`, then `done` or `error`."""
    return Stream(await atlas.sender.chat(visit, body.message), key, _closing(request))


@router.get("/{session_id}/chat", response_class=Response, responses=_EVENTS)
async def follow(
    visit: TheVisit,
    key: TheKey,
    atlas: TheAtlas,
    request: Request,
    last_event_id: Annotated[str | None, Header()] = None,
    styled: bool = False,
) -> Response:
    """Follow every reply, with `changed` and `notice` events too. An EventSource passes `?token=`."""
    if key.visit and key.streams >= _STREAMS_A_LINK:
        raise Refusal(f"This link is open in {_STREAMS_A_LINK} places already. Close one of them.")
    return Stream(await atlas.follow(visit, last_event_id, styled=styled), key, _closing(request))


@router.post("/{session_id}/messages", status_code=204)
async def send(body: shapes.Said, visit: TheVisit, atlas: TheAtlas) -> None:
    """Send a message without waiting for its answer."""
    await atlas.sender.send(visit, body.message)


@router.get("/{session_id}/messages")
async def messages(
    visit: TheVisit,
    atlas: TheAtlas,
    through: SomeId = None,
    after: Position = None,
    before: Position = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> sights.Passages:
    """The first messages `after` a position, or the last `before` one. `through` picks the branch."""
    return await atlas.messages(visit, int(through or 0), after, before, limit)


@router.get("/{session_id}/messages/{message_id}")
async def message(message_id: str, visit: TheVisit, atlas: TheAtlas) -> sights.Passage:
    """One message, however long, with its reasoning if the asker may read that."""
    return await atlas.message(visit, _number(message_id))


@router.get("/{session_id}/messages/{message_id}/takes")
async def takes(message_id: str, visit: TheVisit, atlas: TheAtlas) -> list[sights.Passage]:
    """A message and its alternatives, the nearest 40 at most."""
    return await atlas.takes(visit, _number(message_id))


@router.get("/{session_id}/tree")
async def tree(
    visit: TheVisit,
    atlas: TheAtlas,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,19}-[0-9]{1,19}$")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
) -> sights.Branches:
    """The branches from the story's end backwards, each before its parent. `cursor` takes a page's `next`."""
    return await atlas.tree(visit, cursor, limit)


@router.get("/{session_id}/commands")
async def commands(visit: TheVisit, atlas: TheAtlas) -> list[shapes.Usable]:
    """The commands that the asker can give here."""
    return [shapes.Usable(name=c.name, usage=c.usage, help=c.help) for c in await atlas.commands(visit)]


@router.post("/{session_id}/commands")
async def command(body: shapes.Typed, visit: TheVisit, atlas: TheAtlas) -> Answered:
    """Give a command as it is typed in chat, on `message_id` or else on the latest message that fits."""
    return _answered(await atlas.command(visit, body.command, int(body.message_id or 0)))


@router.post("/{session_id}/presses")
async def press(body: shapes.Pressed, visit: TheVisit, atlas: TheAtlas) -> Answered:
    """Press a button, or submit a form with its `text`."""
    return _answered(await atlas.press(visit, body.action, body.text))


@router.get("/{session_id}/export", response_class=Response, responses={200: {"content": {"*/*": {}}}})
async def export(
    visit: TheVisit, atlas: TheAtlas, format: Format = Format.MD, style: Style | None = None
) -> Response:
    """The story as a file."""
    file = await atlas.export(visit, format, style)
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name)}"}
    return Response(file.data, headers=headers, media_type="application/octet-stream")


@router.get(
    "/{session_id}/avatars/{character_id}",
    response_class=Response,
    responses={200: {"content": {"image/png": {}}}},
)
async def avatar(character_id: str, visit: TheVisit, atlas: TheAtlas) -> Response:
    """A character's picture, or an empty body if it has none."""
    return Response(await atlas.avatar(visit, _number(character_id)), media_type="image/png")


def _answered(answer: Answer | None) -> Answered:
    if answer and answer.refused:
        raise Refusal(sights.Prose.of(answer.text).text, *answer.buttons)
    return Answered.of(answer or Answer())
