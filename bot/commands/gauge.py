"""/context: what the next prompt holds, and what the last one cost."""

import asyncio

from bot.commands.registry import Call, Family
from bot.context import tokens
from bot.context.metering import bar
from bot.context.prices import cost_of
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.session.prompting import read_window
from bot.session.scene import Scene
from storage import sessions, usage

family = Family("Context")

_TURNS = ("reply", "regenerate", "below", "continue")


@family.command("context", "Show how full the context is, and what the last turn cost.")
async def context(scene: Scene, _: Call) -> Answer | None:
    window, backend = await read_window(scene), scene.backend
    last = await usage.latest(scene.db, scene.session.id, _TURNS)
    pinned = sum(tokens.count(pin.text) for pin in await sessions.pins_of(scene.db, scene.session.id))
    parts = {
        "Rules": tokens.of_message("", window.system) - pinned,
        "Pins": pinned,
        "Cast": 0,
        "Lore": 0,
        "Summaries": window.story_so_far and tokens.of_message("", window.story_so_far),
        "History": window.history_tokens,
        "Recall, last turn": scene.room.recalled_tokens,
        "Tools": 0,
    }
    # The provider's own count of the last request anchors the estimate.
    same_model = last is not None and last.model == backend.settings.model and last.input_tokens > 0
    scale = last.input_tokens / last.estimate if last and same_model else scene.session.token_scale
    scaled = {name: round((size or 0) * scale) for name, size in parts.items()}
    lines = [
        f"**Context** of {escape(backend.name)}",
        bar(sum(scaled.values()), backend.limit(scene.policy.context_tokens)),
        *(f"{name}: {size:,}" for name, size in scaled.items()),
    ]
    if last and last.input_tokens:
        cost = await asyncio.to_thread(cost_of, last)
        lines.append(
            f"Last turn: {last.input_tokens:,} in ({last.cache_read_tokens / last.input_tokens:.0%} cached), "
            f"{last.output_tokens:,} out, {'price unknown' if cost is None else f'${cost:.4f}'}"
        )
    return Answer("\n".join(lines))
