"""What must follow whenever a stored message comes to say something else."""

from bot.context import indexing
from bot.session.prompting import summaries_before
from bot.session.scene import Scene
from storage import search, summaries
from storage.records import Message


def outdate_summaries(scene: Scene, message: Message, words: list[str] | None = None) -> None:
    summaries.spoil(scene.db, message, words or ())
    work = scene.room.summarising
    if work and work.root.topic_id == message.topic_id and message.position <= work.root.last:
        scene.room.rewrites += 1


async def stand_in(scene: Scene) -> None:
    """Mend the live summary now, so that the next turn need not."""
    await summaries_before(scene, (await scene.tree.tip()).position + 1)


async def text_changed(scene: Scene, before: Message, after: Message) -> None:
    """The old text leaves summaries and search at once, and the new text can be found."""
    tree = scene.tree_of(after.topic_id)
    # A later summary was written with this text in view, and may have repeated it.
    remaining = "" if after.deleted_at else after.text.casefold()
    gone = [] if before.deleted_at else await indexing.unique_words(tree, before.text)
    outdate_summaries(scene, after, [word for word in gone if word not in remaining])
    await stand_in(scene)
    search.remove(scene.db, after.id)
    if not after.deleted_at:
        await indexing.index(tree, [after])
