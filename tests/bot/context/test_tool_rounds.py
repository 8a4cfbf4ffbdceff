import contextlib

import pytest

from bot.context import tool_rounds
from bot.context.budget import Budget
from bot.context.layout import Window
from bot.models.factory import open_model
from bot.models.interface import Reply, Tool
from bot.models.settings import ModelSettings
from storage.records import Message
from tests.storyteller import prose

READ = Tool("read", "Read.", {"type": "object"})


def story():
    rounds = [
        [{"id": f"call_{n}{m}", "name": "read", "arguments": "{}", "result": prose(400, n)} for m in "ab"]
        for n in range(3)
    ]
    size = tool_rounds.size_of(rounds) + 10
    return [
        Message(1, 0, 0, 1, "user", "", "Mira", "Check the draft.", 10),
        Message(2, 0, 0, 2, "assistant", "", "", "It holds together.", size, tool_rounds=rounds),
        Message(3, 0, 0, 3, "user", "", "Mira", "Thanks.", 10),
    ]


@pytest.mark.parametrize("provider", ["anthropic", "openai", "deepseek", "custom"])
async def test_wherever_the_cut_falls_results_shrink_first_and_pairs_stay_whole(model, provider):
    backend = await open_model("main", ModelSettings(**model.config(provider)))
    seen = []
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(backend.close)
        for total in (20_000, 3000, 1500, 1100, 300):
            window = Window(
                budget=Budget(total), system="Be brief.", messages=story(), tools=[READ]
            ).squeezed()
            await backend.stream(window.prompt(""), Reply())
            call = model.requests[-1]
            assert call.input_tokens <= total
            seen.append((sum(role == "tool" for role, _ in call.turns), "…]" in call.text))

    assert model.rejected == []  # The emulator refuses a call or a result that stands alone.
    assert seen == [(6, False), (6, True), (6, True), (2, True), (0, False)]
