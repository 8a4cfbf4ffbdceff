"""Tool calls, out of a reply and back into the next prompt."""

import json
import re
from dataclasses import replace
from itertools import pairwise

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


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
async def test_another_servers_ids_are_made_acceptable_and_stay_the_same(server, model):
    turns = list(ATTACK.turns)
    for ids in (["call_0", "functions.roll:1"], ["call_0", "call_0"], ["renamed_1", "x" * 65]):
        turns.append(Turn("assistant", "", tuple(ToolCall(each, "roll", "{}") for each in ids)))
        turns += [Turn("tool", "4", answers=each) for each in ids]
        await ask(model, replace(ATTACK, turns=list(turns)))

    sent = [re.findall(r'"(?:id|call_id)": "(.*?)"', json.dumps(call.body)) for call in server.requests]
    assert (len(set(sent[-1])), sent[-1][0]) == (6, "call_0")
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))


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


@pytest.mark.parametrize(("text", "sent"), [("No dice.", "Error: No dice."), ("Error: none", "Error: none")])
async def test_a_failed_call_is_marked(server, model, provider, text, sent):
    called = Turn("assistant", "", tuple(CALLS))
    results = [Turn("tool", "4", answers="call_a"), Turn("tool", text, answers="call_b", is_error=True)]

    await ask(model, replace(ATTACK, turns=[*ATTACK.turns, called, *results]))

    (request,) = server.requests
    if provider == "anthropic":
        blocks = request.body["messages"][-1]["content"]
        assert [(b["content"], b.get("is_error")) for b in blocks] == [("4", None), (text, True)]
    else:
        assert request.turns[-2:] == [("tool", "4"), ("tool", sent)]


async def run_rounds(server, model, count: int) -> None:
    turns = list(ATTACK.turns)
    for number in range(count):
        calls = [replace(call, id=f"{call.id}{number}") for call in CALLS]
        server.will_say(Script("Again." * (number % 2), reasoning=f"Thought {number}.", tool_calls=calls))
        reply = await ask(model, replace(ATTACK, turns=turns))
        turns.append(Turn("assistant", reply.text, tuple(reply.tool_calls), native=reply.native))
        turns += [Turn("tool", call.id, answers=call.id, is_error=number % 7 == 3) for call in calls]


def unmarked(part):
    if isinstance(part, dict):
        marks = ("cache_control", "prompt_cache_breakpoint")
        return {key: unmarked(value) for key, value in part.items() if key not in marks}
    return [unmarked(item) for item in part] if isinstance(part, list) else part


async def test_a_hundred_rounds_only_ever_append(server, model, provider):
    await run_rounds(server, model, 101)

    assert (len(server.requests), server.rejected) == (101, [])
    sent = [unmarked(call.body.get("messages") or call.body["input"]) for call in server.requests]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))
    if provider != "custom":
        assert re.findall(r"Thought (\d+)", json.dumps(sent[-1])) == [str(number) for number in range(100)]


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
async def test_cache_breakpoints_advance_with_the_results(server, model):
    await run_rounds(server, model, 4)

    for number, call in enumerate(server.requests[2:], 1):
        if call.provider == "anthropic":
            blocks = [block for message in call.body["messages"] for block in message["content"]]
            marked = [block.get("tool_use_id") for block in blocks if "cache_control" in block]
        else:
            marked = [item["call_id"] for item in call.body["input"][1:] if "breakpoint" in json.dumps(item)]
        assert marked == [f"call_b{number - 1}", f"call_b{number}"]


@pytest.mark.parametrize("provider", ["anthropic"])
async def test_steering_keeps_the_thinking_of_its_run(server, model):
    server.will_say(Script(reasoning="A d20 fits.", tool_calls=CALLS))
    prompt = with_results(await ask(model, ATTACK))

    await ask(model, replace(prompt, turns=[*prompt.turns, Turn("user", "Use a d6.")]))

    assert "A d20 fits." in json.dumps(server.requests[1].body)
    assert server.rejected == []


@pytest.mark.parametrize("provider", ["anthropic"])
async def test_stale_thinking_is_refused_only_once(server, model):
    server.will_say(Script(reasoning="Stale.", tool_calls=CALLS[:1]))
    server.will_say(Script(reasoning="Fresh.", tool_calls=CALLS[1:]))
    prompt = replace(with_results(await ask(model, ATTACK)), system="You narrate grimly.")
    second_round = with_results(await ask(model, prompt)).turns[1:]

    await ask(model, replace(prompt, turns=[*prompt.turns, *second_round]))

    assert len(server.rejected) == 1
    assert re.findall("Stale|Fresh", json.dumps(server.requests[-1].body)) == ["Fresh"]
