"""Have a model improve mechanical summaries, one call at a time, outside the writer."""

import asyncio
from dataclasses import replace

from bot.context import instructions, summaries, tokens
from bot.context.layout import Window
from bot.events import Person
from bot.models.interface import ContextOverflowError, Ending, ModelError, Reply
from bot.session.calls import Call
from bot.session.core import Core
from bot.session.prompting import budget_of, read_window, with_pictures
from bot.session.room import Room
from bot.session.rules import Mode
from bot.session.scene import Scene, writing
from storage import summaries as stored
from storage.records import Message, Summary

_MOST_CALLS = 8
"""For one pass. What is left keeps its mechanical text until the next."""
_CALL_SECONDS = 180


async def improve(core: Core, room: Room, person: Person, root: Summary, focus: str = "") -> None:
    """Raises `ModelError` if a call fails, which leaves the mechanical text in place."""
    for _ in range(_MOST_CALLS):
        async with writing(core, room.place, person) as scene:
            node = await _next_to_write(scene, root)
            if node is None:
                return
            window, instruction = await _request(scene, node, focus)
            call, rewrites = Call.within(scene, "summary", Reply()), room.rewrites
        try:
            await _ask(call, window, instruction)
        except ContextOverflowError as overflow:
            async with writing(core, room.place, person) as scene:
                call.learn_from(scene, overflow)
        finally:
            await asyncio.shield(room.spawn(_save(core, room, call, node, window, rewrites)))
    async with writing(core, room.place, person) as scene:
        await _next_to_write(scene, root)


async def _ask(call: Call, window: Window, instruction: str) -> None:
    try:
        async with asyncio.timeout(_CALL_SECONDS):
            await call.send(window, instruction)
    except TimeoutError:
        raise ModelError("The model took too long over the summary.") from None
    if not _usable(call.reply):
        raise ModelError("The model wrote no summary.")


def _usable(reply: Reply) -> bool:
    return reply.ending in (Ending.DONE, Ending.LENGTH) and bool(reply.text.strip())


async def _save(core: Core, room: Room, call: Call, node: Summary, window: Window, rewrites: int) -> None:
    async with writing(core, room.place) as scene:
        call.record(scene)
        if _usable(call.reply) and room.rewrites == rewrites:
            text = tokens.clip(call.reply.text.strip(), summaries.size_of(node, window.budget))
            stored.change(scene.db, node, text=text, state="written")


async def _next_to_write(scene: Scene, root: Summary) -> Summary | None:
    """Bring the root up to date with its parts, and find the next summary that needs a model."""
    tree, budget = scene.tree, budget_of(scene)
    applying = await stored.applying(scene.db, tree.topic_id, root.last + 1)
    current = next((summary for summary in applying if summary and summary.id == root.id), None)
    if current is None:
        return None  # It was deleted, or its branch is no longer the path.
    current = await summaries.mend(tree, budget, current)
    if current.state != "mechanical":
        return None
    parts = await stored.get(scene.db, current.children)
    composed = summaries.compose(current, parts, budget)
    if composed != current:
        stored.change(scene.db, current, text=composed.text, state=composed.state)
    node = next((part for part in reversed(parts) if part.state == "mechanical"), None)
    if node is None:
        return composed if composed.state == "mechanical" else None
    while unwritten := [
        part for part in await stored.get(scene.db, node.children) if part.state == "mechanical"
    ]:
        if len(unwritten) > 2:
            break  # A long story that was never summarised. Going through it all would cost too much.
        node = unwritten[-1]
    return node


async def _request(scene: Scene, node: Summary, focus: str) -> tuple[Window, str]:
    size = summaries.size_of(node, budget_of(scene))
    window = await read_window(scene, node.last)
    if node.children:
        notes = "\n\n".join(part.text for part in await stored.get(scene.db, node.children))
        shown = Message(0, 0, 0, 0, "user", "", "Notes", notes, tokens.of_message("Notes", notes))
        window = replace(window, messages=[shown], story_so_far="", most_each=window.budget.total * 3 // 4)
        window = replace(window, tools=())
        what = "Merge these notes on the story into one summary"
    elif (window.summary.last if window.summary else 0) + 1 == node.first:
        # The same prefix as the story's own requests, so nearly all of it is read from the cache.
        window = await with_pictures(scene, window)
        what = "Summarise the conversation above"
        what += ", leaving out what the story so far already says" if window.story_so_far else ""
    else:
        window = replace(window, messages=await summaries.stretch_of(scene.tree, node), story_so_far="")
        what = "Summarise the conversation above"
    standing = await instructions.from_files(scene.tree) if scene.mode is Mode.WORK else ""
    wishes = " ".join(filter(None, [scene.policy.compact_instructions, standing, focus]))
    wishes = tokens.clip(wishes, window.budget.summary)
    instruction = (
        f"[Step out of the story. {what}, in its language and at most {size * 3 // 5} words. Keep names, who "
        "did what, facts, promises and open threads. Write only the summary."
        f"{' Call no tool.' * bool(window.tools)}"
        f"{wishes and f' Take special care over this: {wishes}'}]"
    )
    room = replace(window.budget, total=window.budget.total - tokens.count(instruction))
    return replace(window, budget=room, most_each=window.most_each or window.budget.one_message), instruction
