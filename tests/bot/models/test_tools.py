"""Tool calls, out of a reply and back into the next prompt."""

import json
from dataclasses import replace

import pytest

from bot.models.interface import Ending, Prompt, Reply, Tool, ToolCall, Turn
from tests.bot.models.helpers import ask
from tests.emulators.models import Script

ROLL = Tool("roll", "Roll a die.", {"type": "object", "properties": {"sides": {"type": "integer"}}})
ATTACK = Prompt("You narrate.", [Turn("user", "I attack.")], [ROLL])
CALLS = [ToolCall("call_a", "roll", '{"sides": 20}'), ToolCall("call_b", "roll", '{"sides": 6}')]


def with_results(reply: Reply) -> Prompt:
    called = Turn("assistant", reply.text, tuple(reply.tool_calls), native=reply.native)
    results = [Turn("tool", "4", answers=call.id) for call in reply.tool_calls]
    return replace(ATTACK, turns=[*ATTACK.turns, called, *results])


@pytest.mark.parametrize("text", ["", "Rolling."])
async def test_calls_come_out_and_results_go_back(server, model, text):
    server.will_say(Script(text, tool_calls=CALLS), "You miss.")

    reply = await ask(model, ATTACK)
    assert (reply.text, reply.tool_calls, reply.ending) == (text, CALLS, Ending.TOOL_CALLS)
    assert "Roll a die." in json.dumps(server.requests[0].body["tools"])

    assert (await ask(model, with_results(reply))).text == "You miss."
    assert server.requests[1].turns[-2:] == [("tool", "4"), ("tool", "4")]


@pytest.mark.parametrize("provider", ["anthropic", "openai", "deepseek"])
async def test_reasoning_goes_back_with_the_results(server, model):
    server.will_say(Script(reasoning="A d20 fits.", tool_calls=CALLS))

    await ask(model, with_results(await ask(model, ATTACK)))

    assert "A d20 fits." in json.dumps(server.requests[1].body)
    assert server.rejected == []


async def test_another_models_calls_go_back_without_its_reasoning(server, connect, model):
    server.models.add("other-model")
    server.will_say(Script("Rolling.", reasoning="A d20 fits.", tool_calls=[ToolCall("a", "roll", "{oops")]))
    reply = await ask(await connect("anthropic", model="other-model"), ATTACK)

    await ask(model, with_results(reply))

    assert server.requests[1].turns[1:] == [("assistant", "Rolling."), ("tool", "4")]
    assert "A d20 fits." not in json.dumps(server.requests[1].body)


@pytest.mark.parametrize("provider", ["anthropic"])
async def test_thinking_is_dropped_when_what_came_before_it_changed(server, model):
    server.will_say(Script(reasoning="A d20 fits.", tool_calls=CALLS), "You miss.")
    prompt = replace(with_results(await ask(model, ATTACK)), system="You narrate grimly.")

    assert (await ask(model, prompt)).text == "You miss."
    assert len(server.rejected) == 1


@pytest.mark.parametrize("provider", ["anthropic"])
async def test_thinking_of_earlier_turns_is_not_sent(server, model):
    server.will_say(Script(reasoning="A d20 fits.", tool_calls=CALLS))
    prompt = with_results(await ask(model, ATTACK))

    await ask(
        model, replace(prompt, turns=[*prompt.turns, Turn("assistant", "Miss."), Turn("user", "Again.")])
    )

    assert "A d20 fits." not in json.dumps(server.requests[1].body)


async def test_a_call_that_was_cut_short_is_not_offered(server, model):
    server.will_say(Script(tool_calls=[ToolCall("a", "roll", '{"sid')], ending="length"))

    reply = await ask(model, ATTACK)

    assert (reply.tool_calls, reply.ending) == ([], Ending.LENGTH)
