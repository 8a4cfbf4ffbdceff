"""/context: what the next prompt holds, and what the last one cost."""

import asyncio

from bot.commands.registry import Call, Family
from bot.context import tokens
from bot.context.layout import Window
from bot.context.metering import bar
from bot.context.prices import cost_of
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.session.prompting import read_window
from bot.session.scene import Scene
from storage import messages, sessions, usage
from storage.records import UsageRow

family = Family("Context")


@family.command("context", "Show how full the context is, and what the last turn cost.")
async def context(scene: Scene, _: Call) -> Answer | None:
    window, backend = await read_window(scene), scene.backend
    last = await usage.of_latest_reply(scene.db, scene.session.id)
    pinned = sum(tokens.count(pin.text) for pin in await sessions.pins_of(scene.db, scene.session.id))
    parts = {
        "Rules": tokens.of_message("", window.system) - pinned,
        "Pins": pinned,
        "Cast": 0,
        "Lore": 0,
        "Summaries": tokens.of_message("", window.story_so_far) if window.story_so_far else 0,
        "History": window.history_tokens,
        "Recall, last turn": scene.room.recalled_tokens,
        "Tools": 0,
    }
    estimate = sum(parts.values())
    total = await _anchored(scene, window, estimate, last)
    lines = [
        f"**Context** of {escape(backend.name)}",
        bar(total, backend.limit(scene.policy.context_tokens)),
        *(f"{name}: {round(size * total / estimate):,}" for name, size in parts.items()),
    ]
    if last and last.input_tokens:
        cost = await asyncio.to_thread(cost_of, last)
        lines.append(
            f"Last turn: {last.input_tokens:,} in ({last.cache_read_tokens / last.input_tokens:.0%} cached), "
            f"{last.output_tokens:,} out, {'price unknown' if cost is None else f'${cost:.4f}'}"
        )
    return Answer("\n".join(lines))


async def _anchored(scene: Scene, window: Window, estimate: int, last: UsageRow | None) -> int:
    """In the provider's tokens. What it has counted itself is not estimated again."""
    if last is None or last.model != scene.backend.settings.model or not last.input_tokens:
        return round(estimate * scene.session.token_scale)
    scale = last.input_tokens / last.estimate
    reply = next((message for message in window.messages[-1:] if message.id == last.message_id), None)
    if reply is None or last.action == "continue" or await messages.reasoning(scene.db, reply.id):
        return round(estimate * scale)
    # Thinking that a provider keeps to itself is billed as output, but is not sent again.
    plausible = last.output_tokens < reply.tokens * max(scale, 1) * 1.5
    written = last.output_tokens + tokens.FRAME if plausible else reply.tokens * scale
    return round((estimate - reply.tokens) * scale + written)
