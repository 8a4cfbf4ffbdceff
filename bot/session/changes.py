"""What must follow whenever a stored message comes to say something else."""

from bot.context import indexing, striking
from bot.context.terms import terms
from bot.session.prompting import summaries_before
from bot.session.scene import Scene
from storage import messages, summaries
from storage.records import Message

_FILE_CHARACTERS = 20_000


def outdate_summaries(scene: Scene, message: Message) -> None:
    summaries.spoil(scene.db, message)
    work = scene.room.summarising
    if work and work.root.topic_id == message.topic_id and message.position <= work.root.last:
        scene.room.rewrites += 1


async def stand_in(scene: Scene) -> None:
    """Mend the live summary now, so that the next turn need not."""
    await summaries_before(scene, (await scene.tree.tip()).position + 1)


async def text_changed(scene: Scene, after: Message) -> None:
    """The old text leaves summaries and search at once, and the new text can be found."""
    tree = scene.tree_of(after.topic_id)
    gone = await striking.telling_terms(tree, after.id)
    outdate_summaries(scene, after)
    if gone and not after.deleted_at:
        files = [await messages.file_text(scene.db, file["digest"]) for file in after.attachments or ()]
        gone -= terms(after.text).union(*(terms(text[:_FILE_CHARACTERS]) for text in files))
    # A later summary was written with this text in view, and may have repeated it.
    for summary in await summaries.written_after(scene.db, after) if gone else ():
        theirs_to_keep = summary.state == "edited" and not after.deleted_at
        if not theirs_to_keep and (text := striking.strike(summary.text, gone)) != summary.text:
            summaries.change(scene.db, summary, text=text)
    await stand_in(scene)
    await indexing.unindex(tree, after.id)
    if not after.deleted_at:
        await indexing.index(tree, [after])
