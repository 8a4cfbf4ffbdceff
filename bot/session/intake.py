"""Filter, then store, then answer: what becomes of a post."""

import time

from bot.context import attachments, indexing, layout, tokens
from bot.context.layout import Window
from bot.delivery.excerpts import plain_excerpt
from bot.delivery.job import digest
from bot.errors import Refusal
from bot.events import UNPOSTED, Person, Posted
from bot.moderation import gate
from bot.session import casting, forks, modes, queueing, replies, rights, screen, turns
from bot.session.asides import in_character
from bot.session.changes import text_changed
from bot.session.prompting import empty_window, enriched, latest, read_window
from bot.session.rules import Action, Mode
from bot.session.scene import Scene
from storage import messages, posts, queue
from storage.ids import new_id
from storage.records import Attachment, Message, Post, Queued

MAX_MESSAGE_CHARACTERS = 2_000_000
CLOSED = "This bot is closed to this chat. Its owner can open it by sending /claim here."
_LISTENING = (
    "From now on, every post here joins the story and is sent to an AI model provider. "
    "Out-of-character posts are left out."
)


def storable(text: str) -> str:
    """Without what a database or a provider would choke on."""
    return text.replace("\0", "").encode(errors="replace").decode()


def spoken_by(person: Person, text: str, files: list[Attachment] | None = None, name: str = "") -> Message:
    name = layout.speaker(storable(name or person.name))
    size = tokens.of_message(name, text, files)
    return Message(new_id(), 0, 0, 0, "user", person.id, name, text, size, attachments=files or None)


def tell_listening(scene: Scene) -> None:
    listening = scene.policy.hears_everything and not scene.place.private
    if listening and not scene.channel.told_listening:
        scene.notify(_LISTENING)
    scene.channel = scene.channel._replace(told_listening=listening)


async def receive(scene: Scene, posted: Posted) -> None:
    if scene.abilities.keeps_drafts and (reason := rights.shut_out(scene)):
        raise Refusal(reason)
    earlier = await _earlier_piece(scene, posted)
    waiting = await queueing.holding(scene, posted.continues)
    earlier = queueing.as_message(waiting) if waiting else earlier
    addressed = posted.addressed or (earlier is not None and bool(waiting or scene.session.reply_due))
    if not await _counts(scene, posted, addressed=addressed or earlier is not None):
        return
    text = in_character(scene, storable(posted.text))
    if not text.strip() and not posted.uploads:
        if posted.addressed and not posted.text.strip() and not posted.missed:
            await _answer_bare_mention(scene, posted)
        return
    if len(text) + len(earlier.text if earlier else "") > MAX_MESSAGE_CHARACTERS:
        raise Refusal(f"That message was not stored: the limit is {MAX_MESSAGE_CHARACTERS:,} characters.")
    if scene.abilities.keeps_drafts:
        await rights.require(scene, Action.SEND)
    if scene.current is None:
        await forks.open_channel(scene, posted)

    first = not scene.session.started
    due = await turns.reply_due(scene, posted, addressed=addressed)
    queues = due is not None and not earlier and queueing.is_next(scene)
    if queues:
        await queueing.require_room(scene)
    due = due and _admitted(scene, posted, due, continued=earlier is not None)
    if waiting or (queues and due):
        await _enqueue(scene, posted, text, waiting, due)
        return
    at_once = due is not None and due <= time.time() and not scene.locks() and not scene.core.closing
    # Everything is read before anything is written, so that the model need not wait for the disk.
    window = await (read_window(scene) if not first and (at_once or posted.uploads) else empty_window(scene))
    message = await _compose(scene, posted, text, window)
    replied_to = await _replied_to(scene, posted, window)
    if replied_to and replied_to not in window.messages[-1:]:
        message = message._replace(quotes=replied_to.position, tokens=message.tokens + layout.QUOTE_TOKENS)
    meant = replied_to.character_id if replied_to else None
    speaker = casting.first_to_answer(window.troupe, [*window.messages, message], meant) if at_once else None
    offering = first and due is not None and modes.may_offer_work(scene)
    if earlier:
        message = await _join(scene, earlier, message)
    else:
        large = bool(message.attachments) or message.tokens > window.cut_at
        window = window.ending_with(message)
        if at_once and not large:
            window = await enriched(scene, window, (await scene.tree.tip()).position + 1)
            message = window.messages[-1]
        message = await scene.tree.append(message)
        if large:
            await indexing.index(scene.tree, [message])

    _remember_post(scene, posted, message, size=len(message.text) - len(earlier.text if earlier else ""))
    if posted.post == UNPOSTED:
        await screen.draw(scene, message, place=True)
    if offering:
        modes.consider_work(scene, message)
    elif at_once and (earlier or large):
        await replies.reply_to_latest(scene, "", speaker)
    elif at_once:
        await replies.reply_at_end(scene, window, posted.post, "", speaker)
    elif due is not None:
        scene.session = scene.session._replace(reply_due=due)
        replies.await_due_reply(scene)


async def _enqueue(
    scene: Scene, posted: Posted, text: str, waiting: Queued | None, due: float | None
) -> None:
    """`waiting` is the item that this is a later piece of."""
    window = await (read_window(scene) if posted.uploads else empty_window(scene))
    message = await _compose(scene, posted, text, window)
    if waiting:
        text, files = _joined(queueing.as_message(waiting), message)
        steers = waiting.steers and not files
        message = queueing.as_message(
            queue.change(scene.db, waiting, text=text, attachments=files, steers=steers)
        )
    else:
        replied_to = await _replied_to(scene, posted, window)
        await queueing.add(
            scene, message._replace(quotes=replied_to.position if replied_to else None), posted.post
        )
    _remember_post(scene, posted, message, size=len(message.text) - len(waiting.text if waiting else ""))
    if posted.unfinished:
        scene.session = scene.session._replace(reply_due=due)  # The queue waits for the other pieces too.
    replies.await_due_reply(scene)


async def would_keep(scene: Scene, posted: Posted) -> bool:
    """Whether the post would be stored, if there were more to its text."""
    in_story = in_character(scene, f"{posted.text}\n…")
    return bool(in_story) and await _counts(scene, posted, addressed=posted.addressed)


async def _counts(scene: Scene, posted: Posted, *, addressed: bool) -> bool:
    if not scene.served:
        if addressed and scene.room.first_in(600, "closed"):
            scene.notify(CLOSED, quote=posted.post)
        return False
    # What was said while we were away counts only if people knew that we were listening.
    overheard = scene.policy.hears_everything and (scene.channel.told_listening or not posted.missed)
    if not addressed and not overheard:
        return False
    if posted.post <= scene.room.newest_post and await posts.find(scene.db, scene.place.space, posted.post):
        return False
    if reason := rights.shut_out(scene):
        _pass_over(scene, posted, reason if addressed else "")
    return not reason


def _pass_over(scene: Scene, posted: Posted, reason: str) -> None:
    if scene.room.channel:
        # Only its id, so that no read-back brings it in once the bar is lifted.
        posts.add(scene.db, Post(scene.place.space, posted.post, scene.place.channel))
        scene.room.newest_post = max(scene.room.newest_post, posted.post)
    # One notice covers everyone in a pause, and a moderator's reason is for the blocked person alone.
    paused = reason == gate.pause_of(scene.space, scene.place)
    if reason and scene.room.first_in(600, "paused" if paused else f"shut out {posted.author.id}"):
        scene.notify(note=f"{reason.partition(gate.REASON)[0]} That post was not kept.", quote=posted.post)


async def _earlier_piece(scene: Scene, posted: Posted) -> Message | None:
    """The message that this piece of a long paste or album belongs to, if the path still ends with it."""
    if posted.continues is None or scene.current is None:
        return None
    found = await posts.find(scene.db, scene.place.space, posted.continues)
    return next((last for last in await scene.tree.last(1) if found and last.id == found[2]), None)


def _admitted(scene: Scene, posted: Posted, due: float, *, continued: bool) -> float | None:
    """`due`, unless a rule denies the reply. The post is public already, so it is kept either way."""
    busy = scene.policy.busy == "block" and scene.mode is Mode.CHAT and scene.locks()
    try:
        if busy:
            raise Refusal("I'm still busy with the last reply. That post is in the story, but gets no reply.")
        if not continued and not scene.session.reply_due:
            rights.spend_request(scene)
    except Refusal as refusal:
        if posted.post == UNPOSTED:
            raise
        if scene.room.first_in(10 if busy else 60, posted.author.id):
            scene.notify(note=str(refusal), quote=posted.post)
        return None
    return due


async def _compose(scene: Scene, posted: Posted, text: str, window: Window) -> Message:
    files: list[Attachment] = []
    if posted.uploads:
        files, problems = await attachments.receive(scene.db, posted.uploads, window)
        for problem in problems:
            scene.notify(note=problem, quote=posted.post)
    if not text.strip() and not files:
        text = "(sent a file that could not be read)"
    return spoken_by(posted.author, text, files, "" if posted.proxied else await casting.name_in_story(scene))


async def _replied_to(scene: Scene, posted: Posted, window: Window) -> Message | None:
    """The message of the path that the post quotes."""
    found = await posts.find(scene.db, scene.place.space, posted.reply_to) if posted.reply_to else None
    if not found or not found[2]:
        return None
    if recent := [message for message in window.messages if message.id == found[2]]:
        return recent[0]
    old = await messages.get(scene.db, found[2])
    return old if old and old in await scene.tree.first(1, old.position - 1, old.position) else None


async def _answer_bare_mention(scene: Scene, posted: Posted) -> None:
    last = await latest(scene.tree) if scene.current else None
    if last and last.role == "user" and (due := _admitted(scene, posted, time.time(), continued=False)):
        scene.session = scene.session._replace(reply_due=due)
        replies.await_due_reply(scene)
    elif scene.room.first_in(30, "bare mention"):
        scene.notify(note="Write your words in the same post, or send /help.", quote=posted.post)


def _joined(earlier: Message, piece: Message) -> tuple[str, list[Attachment] | None]:
    # Clients cut at a line break or a space where they can, and drop it.
    text = "\n".join(filter(None, [earlier.text, piece.text]))
    return text, [*(earlier.attachments or ()), *(piece.attachments or ())] or None


async def _join(scene: Scene, earlier: Message, piece: Message) -> Message:
    text, files = _joined(earlier, piece)
    size = tokens.of_message(earlier.author_name, text, files)
    joined = messages.change(scene.db, earlier, text=text, attachments=files, tokens=size)
    await text_changed(scene, joined)
    return joined


def _remember_post(scene: Scene, posted: Posted, message: Message, size: int) -> None:
    place, session = scene.place, scene.session
    post = Post(place.space, posted.post, place.channel, message.id, size=size, digest=digest(posted.text))
    if posted.post != UNPOSTED:
        posts.add(scene.db, post)
    scene.room.newest_post = max(scene.room.newest_post, posted.post)
    scene.session = session._replace(
        started=True,
        mode=session.mode or scene.policy.mode,
        title=session.title or plain_excerpt(message.text[:400], 48),
        active_at=time.time(),
        last_deletion=None,
    )
    tell_listening(scene)
