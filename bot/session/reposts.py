"""A proxy bot's repost of a post that is in the story already. The turn and its reply carry over."""

from bot.delivery.job import digest
from bot.events import Posted
from bot.session import history, rights
from bot.session.asides import in_character
from bot.session.intake import spoken_by, storable
from bot.session.scene import Scene
from storage import messages, posts
from storage.records import Message


async def take_over(scene: Scene, posted: Posted) -> bool:
    """False if the post is to be taken as a new one."""
    if (
        posted.replaces is None
        or rights.shut_out(scene)
        or await posts.find(scene.db, scene.place.space, posted.post)
    ):
        return False
    found = await posts.find(scene.db, scene.place.space, posted.replaces)
    message = await messages.get(scene.db, found[0].message_id) if found and found[0].message_id else None
    if (
        found is None
        or message is None
        or message.author_id != posted.author.id
        or rights.is_canon(scene, message)
    ):
        return False
    posts.forget(scene.db, found[0])
    text = in_character(scene, storable(posted.text))
    if not text.strip() and not message.attachments:
        await history.remove(scene, message)
        return True
    # The original's deletion may have come first. It took an unfinished reply with it.
    if message.deleted_at and not await _answered(scene, message):
        return False
    name = spoken_by(posted.author, "").author_name
    message = messages.change(scene.db, message, author_name=name, deleted_at=None)
    await history.rewrite(scene, message, text, audited=False)
    messages.drop_revisions(scene.db, message.id)
    posts.add(scene.db, found[0]._replace(id=posted.post, size=len(text), digest=digest(posted.text)))
    scene.room.newest_post = max(scene.room.newest_post, posted.post)
    return True


async def _answered(scene: Scene, message: Message) -> bool:
    return bool(await scene.tree_of(message.topic_id).first(1, after=message.position, role="assistant"))
