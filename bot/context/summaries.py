"""The tree of summaries over one path.

Leaves cover stretches of messages, and every four of a level merge into one of the next, so a change
spoils only a few. An anchored summary joins the tops of these trees into the text that a prompt holds.
Every summary is first written mechanically, so there is always one to send; a model then improves it.
"""

from collections.abc import Sequence

from bot.context import tokens
from bot.context.budget import Budget
from bot.context.digest import digest_of, digest_of_summaries
from storage import summaries
from storage.ids import new_id
from storage.records import Message, Summary
from storage.tree import Tree

_FAN_IN = 4
_PAGE = 1000
_NEVER_MERGED = 99


async def plan(tree: Tree, budget: Budget, live: Summary | None, through: Message) -> Summary:
    """Prepare a summary of the path up to and including `through`."""
    forest = await summaries.get(tree.db, live.children) if live else []
    new: list[Summary] = []
    after = live.last if live else 0
    while stretch := await _next_stretch(tree, budget, after, through.position):
        leaf = Summary(new_id(), tree.topic_id, after + 1, stretch[-1].position, stretch[-1].id, 0, [])
        new.append(leaf._replace(text=digest_of(stretch, budget.summary_part), state="mechanical"))
        forest.append(new[-1])
        while len(forest) >= _FAN_IN and len({part.level for part in forest[-_FAN_IN:]}) == 1:
            new.append(_over(forest[-_FAN_IN:], budget))
            forest[-_FAN_IN:] = new[-1:]
        after = leaf.last
    root = Summary(new_id(), tree.topic_id, 0, through.position, through.id, 0, [part.id for part in forest])
    root = compose(root._replace(anchor_id=through.id), forest, budget)
    summaries.drop_prepared(tree.db, tree.topic_id)
    summaries.add(tree.db, [*new, root])
    return root


async def mend(tree: Tree, budget: Budget, summary: Summary) -> Summary:
    """Give a stale summary on the path, and all that it needs, a mechanical text."""
    if summary.state != "stale":
        return summary
    if summary.children:
        parts = [await mend(tree, budget, part) for part in await summaries.get(tree.db, summary.children)]
        summary = compose(summary, parts, budget)
    else:
        text = digest_of(await stretch_of(tree, summary), budget.summary_part)
        summary = summary._replace(text=text, state="mechanical" if text else "written")
    return summaries.change(tree.db, summary, text=summary.text, state=summary.state)


def compose(summary: Summary, parts: Sequence[Summary], budget: Budget) -> Summary:
    """Fill in a summary from its parts. An anchored one that can hold them whole needs no model."""
    texts = [part.text for part in parts if part.text]
    if any(part.state == "stale" for part in parts):
        return summary._replace(text="", state="stale")
    if summary.anchor_id and holds_whole(parts, budget):
        finished = all(part.state != "mechanical" for part in parts)
        return summary._replace(text="\n\n".join(texts), state="written" if finished else "mechanical")
    return summary._replace(text=digest_of_summaries(texts, size_of(summary, budget)), state="mechanical")


def holds_whole(parts: Sequence[Summary], budget: Budget) -> bool:
    return sum(tokens.count(part.text) for part in parts) <= budget.summary


def size_of(summary: Summary, budget: Budget) -> int:
    return budget.summary if summary.anchor_id else budget.summary_part


async def stretch_of(tree: Tree, leaf: Summary) -> list[Message]:
    return await tree.last(_PAGE, leaf.first - 1, leaf.last)


def rewrite(tree: Tree, root: Summary, text: str) -> None:
    """Put a person's own text in place of the story so far. Later summaries build on it."""
    own = root._replace(
        id=new_id(), level=_NEVER_MERGED, text=text, state="edited", anchor_id=None, live=False
    )
    summaries.add(tree.db, [own])
    summaries.change(tree.db, root, text=text, state="written", children=[own.id])
    summaries.drop_prepared(tree.db, tree.topic_id)


def carry_over(tree: Tree, source: Summary, anchor: Message) -> None:
    """Start a copied path from the summary of its original."""
    part = Summary(
        new_id(), tree.topic_id, 0, anchor.position, anchor.id, _NEVER_MERGED, [], source.text, "written"
    )
    summaries.add(
        tree.db, [part, part._replace(id=new_id(), children=[part.id], anchor_id=anchor.id, live=True)]
    )


async def _next_stretch(tree: Tree, budget: Budget, after: int, upto: int) -> list[Message]:
    """As many messages as a summariser can be shown at once."""
    stretch, room = list[Message](), budget.total
    while page := await tree.first(_PAGE // 5, after, upto):
        for message in page:
            room -= min(message.tokens, budget.one_message)
            if stretch and (room < 0 or len(stretch) >= _PAGE):
                return stretch
            stretch.append(message)
        after = page[-1].position
    return stretch


def _over(parts: Sequence[Summary], budget: Budget) -> Summary:
    first, last = parts[0], parts[-1]
    merged = Summary(
        new_id(), first.topic_id, first.first, last.last, last.end_id, first.level + 1, [p.id for p in parts]
    )
    return compose(merged, parts, budget)
