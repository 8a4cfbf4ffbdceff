"""Compatible servers that frame their streams in their own ways."""

import asyncio
import gzip
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from bot.models.interface import Ending, ModelError, ToolCall
from bot.models.streaming import LONGEST_EVENT
from tests.bot.models.helpers import ask

TEXT = 'data: {"choices": [{"delta": {"content": "龍 wakes"}}]}\n\n'.encode()
STOP = b'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\n'
DONE = b"data: [DONE]\n\n"


@pytest.fixture
def answer_with(connect):
    async def answer_with(*chunks, headers=None, linger=False):
        async def serve(request):
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"} | (headers or {}))
            await response.prepare(request)
            for chunk in chunks:
                await response.write(chunk)
                await asyncio.sleep(0)
            if linger:
                await asyncio.Event().wait()
            return response

        app = web.Application()
        app.router.add_post("/chat/completions", serve)
        async with TestServer(app) as site:
            model = await connect("custom", base_url=str(site.make_url("")), retries=0)
            try:
                return await ask(model)
            finally:
                await model.close()

    return answer_with


@pytest.mark.parametrize(
    "chunks",
    [
        pytest.param([bytes([byte]) for byte in TEXT + STOP + DONE], id="byte by byte"),
        pytest.param([(TEXT + STOP + DONE).replace(b"\n", b"\r\n")], id="CRLF"),
        pytest.param([(TEXT + STOP + DONE).replace(b"data: ", b"data:")], id="no space"),
        pytest.param([b": keep-alive\n\ndata:\n\n", TEXT, STOP, DONE], id="keep-alives"),
        pytest.param([TEXT, STOP], id="no DONE"),
        pytest.param([TEXT, DONE], id="no finish reason"),
    ],
)
async def test_framing_does_not_matter(answer_with, chunks):
    reply = await answer_with(*chunks)

    assert (reply.text, reply.ending) == ("龍 wakes", Ending.DONE)


async def test_a_proxy_may_compress_unasked(answer_with):
    reply = await answer_with(gzip.compress(TEXT + STOP + DONE), headers={"Content-Encoding": "gzip"})

    assert reply.text == "龍 wakes"


async def test_the_reply_does_not_wait_for_the_server_to_hang_up(answer_with):
    assert (await answer_with(TEXT, STOP, DONE, linger=True)).ending is Ending.DONE


@pytest.mark.parametrize("index", [{}, {"index": None}, {"index": 0}], ids=str)
async def test_tool_calls_may_differ_only_by_id_and_end_as_a_plain_stop(answer_with, index):
    pieces = [
        {"id": "a", "function": {"name": "roll"}},
        {"id": "b", "function": {"name": "roll", "arguments": '{"sides"'}},
        {"function": {"arguments": ": 6}"}},
    ]
    events = [{"choices": [{"delta": {"tool_calls": [piece | index]}}]} for piece in pieces]

    reply = await answer_with(*(f"data: {json.dumps(event)}\n\n".encode() for event in events), STOP)

    assert reply.tool_calls == [ToolCall("a", "roll", "{}"), ToolCall("b", "roll", '{"sides": 6}')]
    assert reply.ending is Ending.TOOL_CALLS


@pytest.mark.parametrize(
    "event", [b"{oops", b"[1]", b'{"choices": [7]}', b'{"choices": [{"finish_reason": "error"}]}']
)
async def test_nonsense_is_a_model_error(answer_with, event):
    with pytest.raises(ModelError, match="failing"):
        await answer_with(b"data: " + event + b"\n\n", STOP)


async def test_a_line_without_end_is_not_kept(answer_with):
    with pytest.raises(ModelError, match="check base_url"):
        await answer_with(b"x" * (LONGEST_EVENT + 1), linger=True)


async def test_a_web_page_points_to_the_base_url(answer_with):
    with pytest.raises(ModelError, match="check base_url"):
        await answer_with(b"<html>Welcome</html>", headers={"Content-Type": "text/html"})
