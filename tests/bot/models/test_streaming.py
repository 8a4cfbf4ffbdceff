"""What every HTTP back end does when all goes well."""

import asyncio

import pytest

from bot.models.interface import Ending, Prompt, Usage
from tests.bot.models.helpers import ask, story, stream_until
from tests.emulators.models import Script


async def test_a_reply_has_text_reasoning_and_usage(server, model):
    server.will_say(Script("A dragon wakes. 🐉 龍", reasoning="Raise the stakes.", cached_tokens=3))

    reply = await ask(model, Prompt("You narrate.", story("We enter.", "It is dark.", "I light a match.")))

    call = server.requests[0]
    assert call.system == "You narrate."
    assert call.turns == [("user", "We enter."), ("assistant", "It is dark."), ("user", "I light a match.")]
    assert (reply.text, reply.reasoning) == ("A dragon wakes. 🐉 龍", "Raise the stakes.")
    assert reply.ending is Ending.DONE
    assert reply.usage == Usage(input_tokens=call.input_tokens, output_tokens=5, cache_read_tokens=3)


@pytest.mark.parametrize("ending", [Ending.LENGTH, Ending.REFUSED])
async def test_the_reason_for_stopping_is_kept(server, model, ending):
    server.will_say(Script("The door", ending=ending.value))

    assert (await ask(model)).ending is ending


async def test_text_shows_before_the_stream_ends(server, model):
    server.will_say(script := Script("The door opens slowly.", hold_after=2))

    task, reply = await stream_until(model, "The door")
    assert reply.ending is None
    script.release()
    await task

    assert reply.text == "The door opens slowly."


async def test_cancelling_hangs_up_and_keeps_the_text(server, model):
    server.will_say(Script("The door opens slowly.", hold_after=2))
    task, reply = await stream_until(model, "The door")

    task.cancel()
    await server.requests[0].finished.wait()

    assert server.requests[0].cancelled
    assert (reply.text, reply.ending) == ("The door", None)
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_turns_share_a_connection(server, model):
    for _ in range(3):
        await ask(model)
        await server.requests[-1].finished.wait()

    assert len({call.connection for call in server.requests}) == 1
    assert not any(call.cancelled for call in server.requests)


async def test_streams_do_not_wait_for_a_free_connection(server, connect):
    model = await connect("custom")
    scripts = [Script(f"Take {number}", hold_after=1) for number in range(250)]
    server.will_say(*scripts)

    replies = asyncio.gather(*(ask(model) for _ in scripts))
    await server.wait_for_requests(len(scripts))
    for script in scripts:
        script.release()

    assert {reply.text for reply in await replies} == {script.text for script in scripts}


async def test_inline_reasoning_is_never_shown(server, model):
    server.will_say(Script(["<thi", "nk>hide the twist<fi", "nal>The door", " opens.</fin", "al>"]))

    reply = await ask(model)

    assert (reply.text, reply.reasoning) == ("The door opens.", "hide the twist")


async def test_a_template_may_open_the_reasoning_itself(server, connect):
    server.will_say("hide the twist</think>\n\nThe door opens.")

    reply = await ask(await connect("custom", starts_in_reasoning=True))

    assert (reply.text, reply.reasoning) == ("The door opens.", "hide the twist")


async def test_broken_unicode_passes_in_neither_direction(server, model):
    server.will_say(Script(["Half \ud83d", "\udc09 a\0 dragon \ud83d", "."]))

    reply = await ask(model, Prompt("\udfff", story("\0", "A \\u0000 code", "lone \ud800 half")))

    assert reply.text == "Half 🐉 a dragon \ufffd."
    assert server.last_prompt == "\ufffd\n\ufffd\nA \\u0000 code\nlone \ufffd half"


async def test_a_blank_system_prompt_is_left_out(server, model):
    await ask(model, Prompt(" \n", story("Hello")))

    assert server.requests[0].system == ""
