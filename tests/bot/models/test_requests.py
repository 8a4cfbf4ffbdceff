"""How settings shape a request."""

import json
from dataclasses import replace

import pytest

from bot.models.interface import Image, Prompt, ToolCall, Turn
from tests.bot.models.helpers import ask, story

LONG_STORY = Prompt("Rules.", story("One", "Two", "Three", "Four", "Five"), cache_key="story:7")


async def test_only_what_is_needed_is_sent_by_default(server, model, provider):
    await ask(model, LONG_STORY)

    assert (
        server.requests[0].body.keys() - {"model", "stream"}
        == {
            "anthropic": {"system", "messages", "max_tokens"},
            "openai": {"instructions", "input", "store", "max_output_tokens", "prompt_cache_key"},
            "deepseek": {"messages", "stream_options", "max_tokens"},
            "custom": {"messages", "stream_options"},
        }[provider]
    )


@pytest.mark.parametrize(
    ("provider", "settings", "fields"),
    [
        ("anthropic", {}, {"max_tokens": 16_384}),
        ("anthropic", {"effort": "low"}, {"output_config": {"effort": "low"}}),
        (
            "anthropic",
            {"reasoning_summary": True},
            {"thinking": {"type": "adaptive", "display": "summarized"}},
        ),
        ("openai", {"temperature": 0, "top_p": 0.9}, {"temperature": 0, "top_p": 0.9, "store": False}),
        ("openai", {"effort": "low"}, {"reasoning": {"effort": "low"}}),
        ("openai", {"reasoning_summary": True}, {"reasoning": {"summary": "auto"}}),
        ("openai", {"long_cache": True}, {"prompt_cache_options": {"ttl": "12h"}}),
        (
            "openai",
            {"cache": False},
            {"prompt_cache_options": {"mode": "explicit"}, "prompt_cache_key": None},
        ),
        ("custom", {"temperature": 0, "effort": "high"}, {"temperature": 0, "reasoning_effort": "high"}),
        ("custom", {"context_window": 4096}, {"max_tokens": 1024}),
        ("custom", {"max_output_tokens": 50, "extra_body": {"top_k": 5}}, {"max_tokens": 50, "top_k": 5}),
        ("deepseek", {"extra_body": {"max_tokens": 9}}, {"max_tokens": 9}),
        (
            "custom",
            {"context_window": 4096, "extra_body": {"max_completion_tokens": 9}},
            {"max_tokens": None},
        ),
    ],
)
async def test_settings_reach_the_request(server, connect, provider, settings, fields):
    await ask(await connect(provider, **settings), LONG_STORY)

    assert {name: server.requests[0].body.get(name) for name in fields} == fields


@pytest.mark.parametrize(
    ("settings", "marker"),
    [({}, {"type": "ephemeral"}), ({"long_cache": True}, {"type": "ephemeral", "ttl": "1h"})],
)
async def test_anthropic_caches_the_rules_the_previous_request_and_this_one(
    server, connect, settings, marker
):
    await ask(await connect("anthropic", **settings), LONG_STORY)

    body = server.requests[0].body
    blocks = body["system"] + [block for message in body["messages"] for block in message["content"]]
    marked = {block["text"]: block["cache_control"] for block in blocks if "cache_control" in block}
    assert marked == dict.fromkeys(["Rules.", "Three", "Five"], marker)


async def test_anthropic_caching_can_be_turned_off(server, connect):
    await ask(await connect("anthropic", cache=False), LONG_STORY)

    assert "cache_control" not in json.dumps(server.requests[0].body)


async def test_branches_of_a_story_share_an_openai_cache_key(server, connect):
    model = await connect("openai")

    for text, key in [("Left", "a" * 100), ("Right", "a" * 100), ("Left", "b")]:
        await ask(model, Prompt("", story(text), cache_key=key))

    left, right, other = (call.body["prompt_cache_key"] for call in server.requests)
    assert left == right != other


async def test_the_tail_ends_the_last_turn(server, model):
    await ask(model, replace(LONG_STORY, tail="Be brief."))

    assert server.requests[0].turns[-2:] == [("assistant", "Four"), ("user", "Five\n\nBe brief.")]


async def test_the_tail_may_follow_a_tool_result(server, model):
    called = Turn("assistant", "", (ToolCall("a", "roll", "{}"),))

    await ask(model, Prompt("", [*story("Roll."), called, Turn("tool", "4", answers="a")], tail="Be brief."))

    result, (role, text) = server.requests[0].turns[-2:]
    assert (result, role, text.strip()) == (("tool", "4"), "user", "Be brief.")


@pytest.mark.parametrize(
    ("provider", "history", "marker"),
    [("anthropic", "messages", "cache_control"), ("openai", "input", "prompt_cache_breakpoint")],
)
async def test_the_tail_is_behind_the_last_breakpoint(server, model, history, marker):
    await ask(model, replace(LONG_STORY, tail="Be brief."))

    parts = [part for turn in server.requests[0].body[history][::2] for part in turn["content"]]
    assert [part["text"] for part in parts if marker in part] == ["Three", "Five"]


async def test_older_openai_models_get_no_cache_options(server, connect):
    server.models.add("gpt-5.4-mini")

    await ask(await connect("openai", model="gpt-5.4-mini", long_cache=True), LONG_STORY)

    assert json.dumps(server.requests[0].body).count("prompt_cache") == 1
    assert "prompt_cache_key" in server.requests[0].body


async def test_a_slow_story_is_cached_for_longer(server, connect):
    await ask(await connect("anthropic"), replace(LONG_STORY, pauses=[20, 600]))

    assert server.requests[0].body["system"][0]["cache_control"]["ttl"] == "1h"


@pytest.mark.parametrize(("asked", "sent"), [(10, 10), (900, 100)])
async def test_a_prompt_can_only_lower_the_output_cap(server, connect, provider, asked, sent):
    await ask(await connect(provider, max_output_tokens=100), replace(LONG_STORY, max_output_tokens=asked))

    assert server.requests[0].body["max_output_tokens" if provider == "openai" else "max_tokens"] == sent


async def test_a_picture_goes_with_its_turn(server, model, provider):
    await ask(
        model, Prompt("", [Turn("user", "A map.", images=(Image("image/png", b"map"),))], tail="Go on.")
    )

    call, url = server.requests[0], "data:image/png;base64,bWFw"
    assert call.turns == [("user", "A map.\n\nGo on.")]
    assert call.body["input" if provider == "openai" else "messages"][0]["content"][0] == {
        "anthropic": {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/png", "data": "bWFw"},
        },
        "openai": {"type": "input_image", "image_url": url, "detail": "auto"},
    }.get(provider, {"type": "image_url", "image_url": {"url": url}})
