"""Read what a prompt needs from the path."""

import time
from collections.abc import Sequence
from dataclasses import replace

from bot.context import layout, recall, summaries, system, tokens
from bot.context.budget import Budget
from bot.context.layout import Window
from bot.models.interface import Image
from bot.session import casting
from bot.session.lore_scan import with_lore
from bot.session.rights import trailing_prompts
from bot.session.rules import Mode
from bot.session.scene import Scene
from storage import messages, sessions
from storage import summaries as stored_summaries
from storage.records import Message, Pin, Summary
from storage.tree import Tree

_CARRY_ON = "[Write the story's next passage, in its voice and tense. Do not repeat or discuss the text.]"
_CHEAPEST_MESSAGE = 4
_PAGE = 1000
_PAUSES_KEPT = 20
"""A miss costs so much more than a long-lived write that one long pause in this many makes that pay."""


def note_request(scene: Scene) -> None:
    session, now = scene.session, time.time()
    pause = [round(now - session.requested_at)] if session.requested_at else []
    pauses = [*(session.pauses or ()), *pause][-_PAUSES_KEPT:]
    scene.session = session._replace(requested_at=now, active_at=now, pauses=pauses)


def budget_of(scene: Scene) -> Budget:
    return scene.backend.budget(scene.policy.context_tokens, scene.session.token_scale)


async def empty_window(scene: Scene, pins: Sequence[Pin] = ()) -> Window:
    budget, policy = budget_of(scene), scene.policy
    rating = "general" if policy.rating == "mature" and not scene.is_age_restricted else policy.rating
    house = system.house_rules([scene.space.defaults.rules, policy.rules], rating)
    if scene.mode is Mode.WORK:
        return await _for_work(scene, pins, house, budget)
    troupe, personas = await casting.troupe_of(scene), await casting.personas_of(scene)
    prompt = system.for_chat(own_system_prompt(scene), troupe, personas, pins, house, budget)
    # Room for the part of the tail that every request has.
    always = [scene.session.note, *troupe.constant(budget.lore, secret=True)]
    reserved = min(troupe.closing_tokens + sum(map(tokens.count, always)), budget.lore)
    return Window(budget=Budget(budget.total - reserved), system=prompt, messages=[], troupe=troupe)


async def _for_work(scene: Scene, pins: Sequence[Pin], house: str, budget: Budget) -> Window:
    from bot.agent import offering  # The tools are loaded only once there is work.

    soul = scene.session.soul or system.soul_of(scene.policy.soul, await casting.troupe_of(scene))
    window = Window(budget=budget, system=system.for_work(soul, pins, house, budget), messages=[], soul=soul)
    if scene.backend.settings.provider == "acp" or not scene.backend.takes_tools:
        return window
    return offering.equipped(window, await offering.expected(scene))


async def summaries_before(scene: Scene, upto: int) -> tuple[Summary | None, Summary | None]:
    """The live summary, which is never stale, and a later one that is prepared."""
    live, prepared = await stored_summaries.applying(scene.db, scene.session.topic_id, upto)
    if live and live.state == "stale":
        live, scene.room.needs_repair = await summaries.mend(scene.tree, budget_of(scene), live), True
    return live, prepared


async def read_window(scene: Scene, upto: int | None = None) -> Window:
    """The path up to a position, or all of it. Only what follows the latest summary is read."""
    tree, budget = scene.tree, budget_of(scene)
    if upto is None:
        upto = (await tree.tip()).position + 1
    live, prepared = await summaries_before(scene, upto)
    recent = await _enough_to_fill(tree, budget, live.last if live else 0, upto)
    return replace(
        await empty_window(scene, await sessions.pins_of(scene.db, scene.session.id)),
        messages=recent,
        summary=live,
        prepared=prepared,
        story_so_far=tokens.clip(live.text, budget.summary) if live else "",
    )


async def _enough_to_fill(tree: Tree, budget: Budget, after: int, upto: int) -> list[Message]:
    """The latest messages. Any before them cannot fit, and are then summarised from the database."""
    recent, room = list[Message](), budget.total
    while room >= 0:
        page = await tree.last(_PAGE, after, recent[0].position - 1 if recent else upto)
        recent = page + recent
        if len(page) < _PAGE:
            break
        # A file may shrink to its changes.
        sizes = (0 if message.attachments else min(message.tokens, budget.one_message) for message in page)
        room -= sum(max(size, _CHEAPEST_MESSAGE) for size in sizes)
    return recent


async def enriched(scene: Scene, window: Window, upto: int) -> Window:
    """Add what the latest posts call for: pictures, passages from beyond the summary, and lore."""
    window = await _with_recall(scene, await with_pictures(scene, window), upto)
    continuing = any(m.role == "assistant" and m.position == upto for m in window.messages[-1:])
    return window if continuing else with_lore(scene, window, budget_of(scene).lore)


async def with_pictures(scene: Scene, window: Window) -> Window:
    files = [file for message in window.messages for file in message.attachments or ()]
    if files and scene.backend.settings.vision:
        pictures = {file["digest"]: file["image"] for file in files if "image" in file}
        images = {key: Image(kind, await messages.file_data(scene.db, key)) for key, kind in pictures.items()}
        window = replace(window, images=images)
    return window


async def _with_recall(scene: Scene, window: Window, upto: int) -> Window:
    files = [file for message in window.messages for file in message.attachments or ()]
    whole = {m.id for m in window.messages if m.tokens <= window.cut_at}
    # Work mode has no tail: a provider may bind a reply's thinking to all that came before it.
    if scene.mode is Mode.WORK or not (window.summary or files or len(whole) < len(window.messages)):
        return window
    asked = trailing_prompts(window.messages)
    asking = "\n".join(message.text for message in asked)
    excerpts = "".join(file["shown"] for file in files)
    quote, position = "", asked[-1].quotes if asked else None
    if position and position < window.messages[0].position:
        for earlier in await scene.tree.first(1, position - 1, position):
            quote = f"[The last post replies to {layout.quoted(earlier, window.budget.recall // 3)}]"
    size = window.budget.recall - tokens.count(quote)
    found = await recall.recall(scene.tree, asking, upto, whole, excerpts, size)
    return replace(window, recalled="\n".join(filter(None, [found, quote])))


def steering(scene: Scene, window: Window, reply: Message) -> str:
    """What players never see. In the tail it is never summarised, so it cannot come out that way."""
    troupe = window.troupe
    scan = next((message.lore for message in reversed(window.messages[-2:]) if message.lore), None)
    fired = [key for key, _ in scan["fired"]] if scan else []
    secrets = [*troupe.constant(budget_of(scene).lore, secret=True), *troupe.texts(fired, secret=True)]
    note = scene.session.note if scene.mode is Mode.CHAT else ""
    speaker = troupe.characters.get(reply.character_id or 0)
    parts = [
        secrets and "\n".join(["[Secret lore. Let it shape the story, and do not give it away.]", *secrets]),
        note and f"[Author's note, which players cannot see: {note}]",
        speaker and troupe.closing(speaker),
        _CARRY_ON * any(last.kind in ("prose", "chapter") for last in window.messages[-1:]),
    ]
    return tokens.clip("\n\n".join(part for part in parts if part), window.budget.lore)


def own_system_prompt(scene: Scene) -> str:
    own = scene.current.system if scene.current else None
    return scene.policy.system if own is None else own


async def latest(tree: Tree, role: str = "") -> Message | None:
    return next(iter(await tree.last(1, role=role)), None)
