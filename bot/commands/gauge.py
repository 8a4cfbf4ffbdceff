"""/context: what the next prompt holds, and what the last one cost."""

import asyncio

from bot.commands.registry import Call, Family
from bot.context import tokens
from bot.context.layout import Window
from bot.context.metering import bar
from bot.context.prices import listed_rates
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.models.interface import Usage
from bot.session import rights
from bot.session.prompting import budget_of, read_window
from bot.session.scene import Scene
from storage import messages, sessions, usage
from storage.records import UsageRow

family = Family("Context")

_LORE_SHOWN = 15


async def measure(scene: Scene, window: Window, last: UsageRow | None) -> tuple[int, dict[str, int]]:
    """The next prompt's size and that of each part, in the provider's tokens."""
    pinned = sum(tokens.count(pin.text) for pin in await sessions.pins_of(scene.db, scene.session.id))
    troupe, budget = window.troupe, budget_of(scene)
    constant = sum(map(tokens.count, troupe.constant(budget.lore, secret=False)))
    triggered = sum(map(tokens.count, window.lore.values()))
    system = tokens.of_message("", window.system)
    cast = min(tokens.count(troupe.sheet(system)), max(0, system - pinned - constant))
    parts = {
        "Rules": max(0, system - pinned - constant - cast) + budget.total - window.budget.total,
        "Pins": pinned,
        "Cast": cast,
        "Lore": constant + triggered,
        "Summaries": tokens.of_message("", window.story_so_far) if window.story_so_far else 0,
        "History": window.history_tokens - triggered,
        "Recall, last turn": scene.room.recalled_tokens,
        "Tools": window.tool_tokens,
    }
    estimate = sum(parts.values())
    total = await _anchored(scene, window, estimate, last)
    return total, {name: round(size * total / estimate) for name, size in parts.items()}


@family.command(
    "context", "Show how full the context is, which lore fired, and the last turn's cost.", private_too=True
)
async def context(scene: Scene, _: Call) -> Answer | None:
    window, backend = await read_window(scene), scene.backend
    last = await usage.of_latest_reply(scene.db, scene.session.id)
    total, parts = await measure(scene, window, last)
    lines = [
        f"**Context** of {escape(backend.name)}",
        bar(total, backend.limit(scene.policy.context_tokens)),
        *(f"{name}: {size:,}" for name, size in parts.items()),
    ]
    if "characters left out" in window.system:
        lines.append("The rules and cast are too long for this context, so their middle is cut.")
    lines += _lore_lines(scene, window)
    if last and last.input_tokens:
        cost = last.cost if last.cost is not None else await asyncio.to_thread(_listed_cost, last)
        lines.append(
            f"Last turn: {last.input_tokens:,} in ({last.cache_read_tokens / last.input_tokens:.0%} cached), "
            f"{last.output_tokens:,} out, {'price unknown' if cost is None else f'${cost:.4f}'}"
        )
    return Answer("\n".join(lines))


def _listed_cost(call: UsageRow) -> float | None:
    used = Usage(call.input_tokens, call.output_tokens, call.cache_read_tokens, call.cache_write_tokens)
    rates = listed_rates(call.provider, call.model, call.input_tokens)
    return rates.cost(used) if rates else None


def _lore_lines(scene: Scene, window: Window) -> list[str]:
    """Which entries the last scan found, and why."""
    scan = next((message.lore for message in reversed(window.messages) if message.lore), None) or {}
    known, lines = window.troupe.lore, []
    for part, verb in (("fired", "Fired"), ("skipped", "Left out")):
        found = [(known[key], why) for key, why in scan.get(part, ()) if key in known]
        if not rights.may_see_secrets(scene):
            # A key found in a secret entry's text would be a word of the secret.
            found = [
                (lore, "another entry" if why.endswith("another entry") else why)
                for lore, why in found
                if not lore.entry.secret
            ]
        lines += [f"{verb}: {excerpt(lore.title, 40)} ({escape(why)})" for lore, why in found[:_LORE_SHOWN]]
    return lines


async def _anchored(scene: Scene, window: Window, estimate: int, last: UsageRow | None) -> int:
    """In the provider's tokens. What it has counted itself is not estimated again."""
    if last is None or last.model != scene.backend.settings.model or not last.input_tokens:
        return round(estimate * scene.session.token_scale)
    scale = last.input_tokens / last.estimate
    reply = next((message for message in window.messages[-1:] if message.id == last.message_id), None)
    if (
        reply is None
        or reply.tool_rounds
        or last.action == "continue"
        or await messages.reasoning(scene.db, reply.id)
    ):
        return round(estimate * scale)
    # Thinking that a provider keeps to itself is billed as output, but is not sent again.
    plausible = last.output_tokens < reply.tokens * max(scale, 1) * 1.5
    written = last.output_tokens + tokens.FRAME if plausible else reply.tokens * scale
    return round((estimate - reply.tokens) * scale + written)
