"""What people are told when a call fails, and when it is tried again."""

import asyncio
import logging
import socket

import pytest

from bot.models.failures import Cause, Failure
from bot.models.interface import ContextOverflowError, Ending, Image, ModelError, Prompt, Reply, Turn
from tests.bot.models.helpers import OPENING, ask, story
from tests.emulators.models import Script

FAULTS = ["early_end", "error", "drop"]


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_broken_stream_keeps_its_text_and_is_not_retried(server, model, fault):
    server.will_say(Script("The door opens", fault=fault))
    reply = Reply()

    with pytest.raises(ModelError, match="try again"):
        await model.stream(OPENING, reply)

    assert (reply.text, reply.ending, len(server.requests)) == ("The door opens", None, 1)


@pytest.mark.parametrize(
    ("provider", "fault"), list(zip(["anthropic", "openai", "custom"], FAULTS, strict=True))
)
async def test_a_stream_that_breaks_before_any_text_is_retried(server, model, fault):
    server.will_say(Script("<think>First idea.", fault=fault), Script("It opens.", reasoning="Second idea."))

    reply = await ask(model)

    assert (reply.text, reply.reasoning, reply.ending) == ("It opens.", "Second idea.", Ending.DONE)


async def test_passing_errors_are_retried_twice(server, model):
    server.will_say(Script(status=429, retry_after=0), Script(status=529, retry_after=0), "It opens.")
    assert (await ask(model)).text == "It opens."

    server.will_say(*(Script(status=503, retry_after=0) for _ in range(4)))
    with pytest.raises(ModelError, match="overloaded or failing"):
        await ask(model)
    assert len(server.requests) == 6


async def test_a_long_wait_is_reported_instead_of_sat_out(server, model):
    server.will_say(Script(status=429, retry_after=3600))

    with pytest.raises(ModelError, match=r"rate limiting.*about 3600 seconds"):
        await ask(model)


async def test_the_wait_for_a_retry_can_be_cancelled(server, connect, caplog):
    caplog.set_level(logging.INFO, "bot.models")
    server.will_say(Script(status=429, retry_after=19))
    task = asyncio.create_task(ask(await connect("custom")))
    while "again in 19" not in caplog.text:  # noqa: ASYNC110 - The log is the only sign of the wait.
        await asyncio.sleep(0)

    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task
    assert len(server.requests) == 1


@pytest.mark.parametrize("script", [{"hold_after": 1}, {"hold_after": 0, "status": 500}])
async def test_silence_ends_the_call(server, connect, script):
    server.will_say(Script("The door opens.", **script))

    with pytest.raises(ModelError, match="idle_timeout"):
        await ask(await connect("custom", idle_timeout=0.2))


async def test_a_wrong_key_is_named_but_not_shown(server, connect, provider, caplog):
    caplog.set_level(logging.INFO)

    with pytest.raises(ModelError, match="refused the API key") as raised:
        await ask(await connect(provider, api_key="wrong-secret-key"))

    assert "wrong-secret-key" not in f"{raised.value} {caplog.text}"
    assert server.url not in caplog.text
    assert len(server.requests) == 1


async def test_an_unknown_model_is_named(connect, provider):
    with pytest.raises(ModelError, match='does not know the model "main"'):
        await ask(await connect(provider, model="no-such-model"))


async def test_an_unreachable_server_is_named(connect, provider):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = await connect(provider, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}", retries=1)

        with pytest.raises(ModelError, match="could not be reached") as raised:
            await ask(model)

    assert "127.0.0.1" not in str(raised.value)


async def test_a_providers_reason_is_passed_on_without_secrets(server, model):
    reason = f"Bad top_k for {server.api_key}\nat 10.1.2.3:80, see https://docs.example/x?key=1."
    server.will_say(Script(status=400, error=reason))

    with pytest.raises(ModelError) as raised:
        await ask(model)

    assert "(Bad top_k for … at …, see …)" in str(raised.value)


async def test_overflow_has_its_own_error(server, model, provider):
    server.context_window = 2000

    with pytest.raises(ContextOverflowError) as raised:
        await ask(model, Prompt("", story("word " * 2000)))

    assert raised.value.window == (None if provider == "openai" else 2000)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (400, {"message": "input length and `max_tokens` exceed context limit: 9 + 9 > 10"}, Cause.OVERFLOW),
        (400, {"message": "The prompt is longer than the maximum model length of 4096"}, Cause.OVERFLOW),
        (413, "<html>Too large</html>", Cause.OVERFLOW),
        (429, {"code": "insufficient_quota", "message": "You exceeded your quota"}, Cause.CREDIT),
        (400, {"error": {"message": "Your credit balance is too low"}}, Cause.CREDIT),
        (400, {"error": "Model Not Exist"}, Cause.UNKNOWN_MODEL),
        (None, {"error": {"code": 429, "message": "Slow down"}}, Cause.RATE_LIMIT),
        (None, {"error": {"type": "invalid_request_error", "message": "No"}}, Cause.REJECTED),
        (301, None, Cause.NOT_A_STREAM),
        (502, [], Cause.SERVER),
    ],
)
def test_other_servers_wordings_are_understood(status, body, cause):
    assert Failure.reported(body, status).cause is cause


@pytest.mark.parametrize(
    ("header", "seconds"), [("1.5", 1.5), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("nan", None), ("-1", None)]
)
def test_retry_after_is_a_number_or_a_date(header, seconds):
    assert Failure.reported({}, 429, {"retry-after": header}).retry_after == seconds


async def test_the_headers_that_the_providers_clients_obey_are_obeyed(server, model):
    server.will_say(
        Script(status=429, retry_after=3600, headers={"retry-after-ms": "1"}),
        Script(status=400, retry_after=0, headers={"x-should-retry": "true"}),
        "It opens.",
        Script(status=500, headers={"x-should-retry": "false"}),
    )

    assert (await ask(model)).text == "It opens."
    with pytest.raises(ModelError, match="failing"):
        await ask(model)


@pytest.mark.parametrize(
    ("provider", "script", "words"),
    [
        ("anthropic", {"status": 429, "code": "enforced_spend_limit_reached"}, "spending limit"),
        ("anthropic", {"fault": "error", "code": "permission_error"}, "rejected"),
        ("openai", {"status": 429, "code": "project_spend_limit_exceeded"}, "spending limit"),
        ("openai", {"fault": "error", "code": "bio_policy"}, "blocked the request"),
        ("openai", {"fault": "error", "code": "data_residency_mismatch"}, "rejected"),
    ],
)
async def test_what_no_wait_can_mend_is_not_tried_again(server, model, script, words):
    server.will_say(Script(**script))

    with pytest.raises(ModelError, match=words):
        await ask(model)


@pytest.mark.parametrize(
    ("status", "error", "sent_again", "sent_later"),
    [
        (400, "image_url is only supported by certain models.", False, False),
        (404, "No endpoints found that support image input", False, False),
        (400, "You uploaded an unsupported image.", False, True),
        (400, "Your input image may contain content that is not allowed.", False, True),
        (429, "Limit reached on input-images per min.", True, True),
        (503, "Capacity is being provisioned.", True, True),
    ],
)
async def test_only_a_model_that_sees_nothing_is_sent_no_more_pictures(
    server, connect, status, error, sent_again, sent_later
):
    model = await connect("custom")
    prompt = Prompt("", [Turn("user", "A map.", images=(Image("image/png", b"map"),))])
    server.will_say(Script(status=status, error=error, retry_after=0))

    await ask(model, prompt)
    await ask(model, prompt)

    assert ["image_url" in str(call.body) for call in server.requests] == [True, sent_again, sent_later]
