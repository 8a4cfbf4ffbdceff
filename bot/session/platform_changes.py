"""Edits and deletions that people make to posts in their chat app. They have happened already."""

from bot.commands.buttons import button
from bot.delivery.job import digest
from bot.events import Person
from bot.session import history, queueing, rights
from bot.session.asides import in_character
from bot.session.intake import storable
from bot.session.rules import Mode
from bot.session.scene import Scene
from storage import messages, posts, queue
from storage.records import Message, Post, Queued

_OFFERED = "An edit that is not in use yet."


async def edited(scene: Scene, post: Post, message: Message, text: str) -> None:
    # Link previews and pins arrive as edits too.
    if post.message_id is None or post.digest == digest(text):
        return
    scene.person = Person(message.author_id, message.author_name)
    if rights.shut_out(scene) or _keeps_canon(scene, message):
        return
    posts.change(scene.db, post, digest=digest(text))
    whole, sizes = await _with_piece(scene, message, post, in_character(scene, storable(text)))
    if whole == message.text:
        return
    if not whole.strip() and not message.attachments:
        await history.remove(scene, message)
        return
    tree = scene.tree_of(message.topic_id)
    current = message.topic_id == scene.session.topic_id and (await tree.standing(message)).run.on_path
    answers = await tree.first(1, after=message.position, role="assistant") if current else []
    if answers and scene.mode is Mode.WORK:
        version = await history.add_version(scene, message, whole)
        messages.change(scene.db, version, note=_OFFERED)
        number = [piece.id for piece in sizes].index(post.id) + 1
        offer = button("Save and resend", "resend_version", message.id, f"{version.id:x}", str(number))
        scene.notify("", offer, note="In work mode an edit counts only once it is resent.", quote=post.id)
        return
    await _save(scene, message, whole, sizes)
    if answers and scene.room.first_in(30, f"edit {message.id} {answers[0].id}"):
        offer = button("🔄 Fresh take", "regen", answers[0].id)
        scene.notify("", offer, note="Edit saved. The reply still answers the old wording.", quote=post.id)


async def queued_changed(scene: Scene, post: Post, item: Queued, text: str | None) -> None:
    """A post of a message that still waits was edited, or with None, deleted."""
    scene.person = Person(item.author_id, item.author_name)
    if text is not None and (post.digest == digest(text) or rights.shut_out(scene)):
        return
    wording = in_character(scene, storable(text or ""))
    whole, sizes = await _with_piece(scene, queueing.as_message(item), post, wording)
    keeps_files = item.attachments and text is not None
    if not whole.strip() and not keeps_files:
        await queueing.remove(scene, [item])
        return
    queue.change(scene.db, item, text=whole)
    posts.change(scene.db, post, digest=digest(text))
    for piece, size in sizes.items():
        posts.change(scene.db, piece, size=size)


def _keeps_canon(scene: Scene, message: Message) -> bool:
    canon = rights.is_canon(scene, message)
    if canon and scene.room.first_in(60, "canon"):
        scene.notify(note="A post that is canon was changed here, but the story keeps it as it was.")
    return canon


async def deleted(scene: Scene, post: Post, message: Message) -> None:
    if _keeps_canon(scene, message):
        if post.message_id is None:
            posts.forget(scene.db, post)
        return
    if post.message_id is None:
        posts.forget(scene.db, post)
        # A status, or a reply's post that now shows nothing of the story, takes no text with it.
        if any(
            slot.id == post.slot_id and slot.kind != "status"
            for slot in await posts.slots_of(scene.db, message.id)
        ):
            await history.remove(scene, message)
        return
    for offered in await _offered_versions(scene, message):
        await history.remove(scene, offered)
    whole, sizes = await _with_piece(scene, message, post, "")
    if whole.strip() and len(sizes) > 1:
        await _save(scene, message, whole, sizes, keep_revision=False)
    else:
        await history.remove(scene, message)


async def move_pieces(scene: Scene, old: Message, version: Message, edited_piece: str) -> None:
    """Let the posts stand for the version that an edit of one of them made."""
    for number, piece in enumerate(await posts.pieces_of(scene.db, old.id), 1):
        growth = len(version.text) - len(old.text) if str(number) == edited_piece else 0
        posts.change(scene.db, piece, message_id=version.id, size=max(0, piece.size + growth))
    messages.change(scene.db, version, note="")


async def _offered_versions(scene: Scene, message: Message) -> list[Message]:
    """Edits of the post that work mode put aside and nobody took up. They have no post of their own."""
    tree, found = scene.tree_of(message.topic_id), []
    for take in (await tree.standing(message)).takes:
        head = await tree.head(take) if take.id != message.run_id else None
        own = head and (head.position, head.author_id) == (message.position, message.author_id)
        if head and own and head.note == _OFFERED:
            found.append(head)
    return found


async def _with_piece(scene: Scene, message: Message, post: Post, text: str) -> tuple[str, dict[Post, int]]:
    """The message with one of its pieces replaced, and the size that each piece then has."""
    pieces, texts, start = await posts.pieces_of(scene.db, message.id), [], 0
    if sum(piece.size for piece in pieces) != len(message.text):
        # A command has rewritten it since, so this piece now stands for all of it.
        return text, {piece: len(text) if piece.id == post.id else 0 for piece in pieces}
    whole, sizes = "", {}
    for piece in pieces:
        own = message.text[start : start + piece.size]
        texts.append(text if piece.id == post.id else own.removeprefix("\n") if start else own)
        start += piece.size
    for piece, own in zip(pieces, texts, strict=True):
        addition = f"\n{own}" if whole and own else own
        whole, sizes[piece] = whole + addition, len(addition)
    return whole, sizes


async def _save(
    scene: Scene, message: Message, text: str, sizes: dict[Post, int], *, keep_revision: bool = True
) -> None:
    await history.rewrite(scene, message, text)
    if not keep_revision:
        messages.drop_revisions(scene.db, message.id)
    for piece, size in sizes.items():
        posts.change(scene.db, piece, size=size)
