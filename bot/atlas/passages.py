"""Read the messages of any branch, without moving the story."""

import itertools
from collections.abc import Sequence

from bot.atlas.sights import Passage, Passages, Prose
from bot.atlas.visits import Missing
from bot.delivery.excerpts import plain_excerpt
from bot.session.discretion import why_no_reasoning
from bot.session.scene import Scene
from storage import atlas, messages
from storage.records import TURN, Message, Run
from storage.tree import END

_LONGEST_IN_A_PAGE = 20_000
_MOST_TAKES = 40


def opening_of(start: str, length: int) -> str:
    """One plain line, from the start of a text."""
    if start.count("||") % 2:
        start = start.rpartition("||")[0] + "…"  # A spoiler that the cut left open.
    return plain_excerpt(start, length)


async def way_to(scene: Scene, message: Message) -> list[Run] | None:
    """The hidden runs that lead to a message, or None if it or its branch was deleted."""
    tree = scene.tree_of(message.topic_id)
    if message.deleted_at or (run := await tree.run(message.run_id)) is None:
        return None
    way = [] if run.on_path else await tree.way_to(run)
    return None if any(step.deleted_at for step in way) else way


async def find(scene: Scene, message_id: int) -> tuple[Message, list[Run]]:
    message = await messages.get(scene.db, message_id)
    way = await way_to(scene, message) if message and message.topic_id == scene.session.topic_id else None
    if message is None or way is None:
        raise Missing("That message is not in this story.")
    return message, way


async def page(
    scene: Scene, through: int | None, after: int | None, before: int | None, limit: int
) -> Passages:
    """The first messages after a position, or else the last before one, on the branch `through` a message."""
    way = (await find(scene, through))[1] if through else []
    chosen = [run for run in await scene.tree.children(way[0].parent_id) if run.on_path] if way else []
    shared = chosen[0].start - 1 if chosen else END

    async def read(low: int, high: int, count: int, *, from_end: bool) -> list[Message]:
        found = await (scene.tree.last if from_end else scene.tree.first)(count, low, min(high, shared))
        if way:
            found += await atlas.aside_from(scene.db, way, low, high, count, from_end=from_end)
        return found[-count:] if from_end else found[:count]

    low, high = after or 0, (before or END) - 1
    shown = await read(low, high, limit, from_end=after is None)
    earlier = await read(0, shown[0].position - 1 if shown else low, 1, from_end=True)
    later = await read(shown[-1].position if shown else high, END, 1, from_end=False)
    return Passages(await _describe(scene, shown), bool(earlier), bool(later))


async def takes(scene: Scene, message_id: int) -> list[Passage]:
    """The message and the alternatives nearest to it, oldest first."""
    message, _ = await find(scene, message_id)
    standing = await scene.tree.standing(message)
    if not standing.opens_run:
        return await _describe(scene, [message])
    start = max(0, min(standing.number - _MOST_TAKES // 2, len(standing.takes) - _MOST_TAKES))
    heads = [await scene.tree.head(run) for run in standing.takes[start : start + _MOST_TAKES]]
    return await _describe(scene, [head for head in heads if head])


async def whole(scene: Scene, message_id: int) -> Passage:
    message, _ = await find(scene, message_id)
    (passage,) = await _describe(scene, [message], longest=None)
    if passage.has_reasoning:
        generation = scene.room.generations.get(message.id)
        live = generation.reply.reasoning if generation else ""
        passage.reasoning = live or await messages.reasoning(scene.db, message.id)
    return passage


async def _describe(
    scene: Scene, found: Sequence[Message], longest: int | None = _LONGEST_IN_A_PAGE
) -> list[Passage]:
    generations, reasoned = scene.room.generations, set[int]()
    if not await why_no_reasoning(scene):
        reasoned = await atlas.with_reasoning(scene.db, [message.id for message in found])
        reasoned |= {key for key, generation in generations.items() if generation.reply.reasoning}
    described = []
    for _, of_run in itertools.groupby(found, lambda message: message.run_id):
        first, *rest = of_run
        standing = await scene.tree.standing(first)
        for message in (first, *rest):
            generation = generations.get(message.id)
            text = generation.text() if generation else message.text
            passage = Passage(
                id=str(message.id),
                branch=str(message.run_id),
                position=message.position,
                turn=message.position // TURN,
                role=message.role,
                kind=message.kind,
                author=message.author_name,
                mine=message.role == "user" and message.author_id == scene.person.id,
                character=str(message.character_id) if message.character_id else None,
                text=text[:longest],
                prose=Prose.of(text[:longest], streaming=generation is not None),
                cut=longest is not None and len(text) > longest,
                status=message.status,
                note=generation.progress() if generation else message.note,
                on_path=standing.run.on_path,
                take=standing.number if message is first else 1,
                takes=len(standing.takes) if message is first else 1,
                files=[file["name"] for file in message.attachments or ()],
                tools=[use["name"] for uses in message.tool_rounds or () for use in uses],
                has_reasoning=message.id in reasoned,
            )
            described.append(passage)
    return described
