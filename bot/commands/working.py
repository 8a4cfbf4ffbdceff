"""Work mode's commands: the queue, steering, decisions, the soul and the workspace."""

import posixpath
from collections.abc import Sequence

from bot.commands.asking import ask_for_text, reply_of, require_unchanged
from bot.commands.buttons import button
from bot.commands.registry import Call, Family, Later, Option, first_word, fixed, numbered
from bot.context import system, tokens
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.events import UNPOSTED
from bot.moderation import audit
from bot.session import casting, forks, questions, queueing, replies, rights
from bot.session.asides import in_character
from bot.session.intake import spoken_by
from bot.session.policy import MAX_PROMPT_CHARACTERS
from bot.session.rules import Action, Mode, Role
from bot.session.scene import Scene
from storage import queue, spaces
from storage.records import Queued

family = Family("Work")

_LISTED = 50
_HOW = "/queue edit N TEXT, /queue remove N, /queue clear and /steer N change it."


@family.command(
    "queue",
    "List the messages that wait for a run to end, or change them.",
    Option("change", "edit N TEXT, remove N, clear or resume", fixed("edit", "remove", "clear", "resume")),
)
async def queue_(scene: Scene, call: Call) -> Answer | None:
    waiting = await queueing.items(scene)
    if not waiting:
        raise Refusal("Nothing is queued. In work mode, a message that is sent during a run waits here.")
    word, rest = first_word(call.text)
    if not word:
        return _listing(scene, waiting)
    if word == "resume":
        if scene.session.queue not in queueing.PAUSES:
            raise Refusal("The queue is not paused.")
        if not any(_may_manage(scene, item) for item in waiting):
            raise Refusal("Only someone with a message in the queue, the host or a moderator can resume it.")
        await queueing.resume(scene)
        replies.await_due_reply(scene)
        return None
    if word == "clear":
        gone = [item for item in waiting if _may_manage(scene, item)]
        if not gone:
            raise Refusal("None of them is yours. Only the host or a moderator can remove other people's.")
        await queueing.remove(scene, gone)
        return Answer(f"Removed {len(gone)} of {len(waiting)} from the queue.")
    if word not in ("edit", "remove"):
        raise Refusal(_HOW)
    number, text = first_word(rest)
    if (index := numbered(number, len(waiting))) is None:
        raise Refusal(f"Choose a number from 1 to {len(waiting)}. /queue lists them.")
    return await _change(scene, call, waiting[index], word, text)


@family.button_action
async def queued(scene: Scene, call: Call) -> Answer | None:
    """A button on an item's notice, or the form that one opened."""
    item = next(
        (each for each in await queueing.items(scene) if f"{each.id:x}" == (call.about or call.text)), None
    )
    if item is None:
        raise Refusal("That message is no longer in this story's queue.")
    if not call.about:
        return await _change(scene, call, item, call.seal)
    require_unchanged(call, item.text)
    return await _change(scene, call, item, "edit", call.text)


@family.command(
    "steer",
    "Give the running job a message at its next step.",
    Option("text", "What to say, or the number of a queued message"),
)
async def steer(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.STEER)
    waiting = await queueing.items(scene)
    if (index := numbered(call.text, len(waiting))) is not None:
        return await _change(scene, call, waiting[index], "steer")
    if call.text.isdecimal():
        raise Refusal("No queued message has that number; /queue lists them. To say a number, add a word.")
    if not call.text:
        if own := [item for item in waiting if item.author_id == scene.person.id]:
            return await _change(scene, call, own[-1], "steer")
        raise Refusal("Send /steer with your words after it.")
    if reason := rights.shut_out(scene):
        raise Refusal(reason)
    await forks.begin_story(scene)
    if waiting:
        queueing.require_flowing(scene)
    await queueing.require_room(scene)
    rights.spend_request(scene)
    message = spoken_by(scene.person, _wording(scene, call.text), name=await casting.name_in_story(scene))
    free = not (queueing.is_next(scene) or scene.session.reply_due)
    steers = bool(scene.generations()) and queueing.can_steer(scene)
    await queueing.add(scene, message, UNPOSTED, steers=steers)
    if free and await queueing.take_next(scene):
        await replies.reply_to_latest(scene)
    replies.await_due_reply(scene)
    return None


@family.button_action
async def decide(scene: Scene, call: Call) -> Answer | None:
    await questions.decide(scene, call.text, yes=call.seal == "y")
    return None


@family.button_action
async def steps(scene: Scene, call: Call) -> Answer | None:
    """Never the results, which may hold what only the operator's credentials can read."""
    uses = [use for uses in (await reply_of(scene, call)).tool_rounds or () for use in uses]
    lines = [
        f"{'✕' if 'failed' in use else '✓'} {number} "
        + escape(tokens.opening(" ".join(f"{use['name']} {use['arguments'][:400]}".split()), 25))
        for number, use in enumerate(uses, 1)
    ]
    return Answer("\n".join(lines[-_LISTED:]) or "That reply used no tools.")


@family.command(
    "soul", "Show or set this space's persona in work mode.", Option("text", "The persona, or reset")
)
async def soul(scene: Scene, call: Call) -> Answer | None:
    now, may_set = scene.policy.soul, rights.role(scene) >= Role.MODERATOR or scene.place.private
    if not call.text:
        if not rights.may_see_system_prompt(scene):
            raise Refusal("The soul is hidden from members here, so I won't show it in this chat.")
        if may_set and len(now) < scene.abilities.form_length:
            return ask_for_text(scene, call, "Soul", now)
        return Answer(f"**Soul**\n{now or system.DEFAULT_SOUL}")
    if not may_set:
        raise Refusal("Only a moderator can change the soul, as it holds for the whole space.")
    if len(call.text) > MAX_PROMPT_CHARACTERS:
        raise Refusal(f"A soul holds at most {MAX_PROMPT_CHARACTERS:,} characters.")
    require_unchanged(call, now)
    value = None if call.text.lower() == "reset" else call.text
    audit.record(scene, "changed a setting for the space", "soul", before=now)
    spaces.set_setting(scene.db, scene.place.space, spaces.WHOLE_SPACE, "soul", value)
    scene.after(lambda: scene.space.set(spaces.WHOLE_SPACE, "soul", value))
    frozen = " This story keeps the one that it began with; /new starts another."
    return Answer(
        f"The soul is {'set' if value else 'reset'}.{frozen * bool(scene.current and scene.current.soul)}"
    )


@family.command("files", "List the workspace's files, or get one.", Option("name", "The file to get"))
async def files(scene: Scene, call: Call) -> Later:
    if scene.mode is not Mode.WORK:
        raise Refusal("Only a story in work mode has a workspace.")
    from bot.agent.workspace import ToolError, size_text

    core, session, most = scene.core, scene.session, scene.abilities.file_bytes
    workspace = core.workshop.workspace(core.database, session.id, session.topic_id)
    if call.text:
        rights.spend_request(scene, calls_model=False)

    async def work() -> Answer:
        listing = await workspace.listing()
        if not call.text:
            lines = [f"{escape(path)} ({size_text(entry.size or 0)})" for path, entry in listing.items()]
            more = [f"…and {len(lines) - _LISTED} more."] * (len(lines) > _LISTED)
            shown = [*lines[:_LISTED], *more, "/files and a name gives you that file."]
            return Answer("\n".join(shown) if lines else "The workspace is empty. Attach files to a message.")
        named = [path for path in listing if posixpath.basename(path) == call.text]
        try:
            file = await workspace.file(named[0] if len(named) == 1 else call.text)
        except ToolError as error:
            raise Refusal(str(error)) from None
        if not 0 < len(file.data) <= most:
            why = f"over this chat's limit of {size_text(most)}" if file.data else "empty"
            raise Refusal(f"{file.name} is {why}, so I can't send it.")
        return Answer(escape(file.name), file=file)

    return Later(work)


def _listing(scene: Scene, waiting: Sequence[Queued]) -> Answer:
    lines = [
        f"{number} **{escape(item.author_name)}:** {excerpt(item.text[:400], 80)}"
        + " (with files)" * bool(item.attachments)
        + " (steering)" * item.steers
        for number, item in enumerate(waiting, 1)
    ]
    why = queueing.PAUSES.get(scene.session.queue or "")
    lines += [f"It is paused, as {why}."] * bool(why)
    clear = button("Clear", "queue", 0, "clear")
    return Answer("\n".join([*lines, _HOW]), (queueing.RESUME, clear) if why else (clear,))


async def _change(scene: Scene, call: Call, item: Queued, how: str, text: str = "") -> Answer | None:
    if how == "edit" and item.author_id != scene.person.id:
        raise Refusal("Only its author can edit a person's message.")
    if not _may_manage(scene, item):
        raise Refusal("Only its author, the host or a moderator can do that with a queued message.")
    if how == "steer":
        await queueing.steer(scene, item)
        return None
    if how == "remove":
        await queueing.remove(scene, [item])
        return Answer("Removed from the queue.")
    if text:
        queue.change(scene.db, item, text=_wording(scene, text))
        return Answer("The queued message is changed.")
    if not len(item.text) < scene.abilities.form_length:
        raise Refusal("Send /queue edit, its number and the new text.")
    return ask_for_text(scene, call, "Edit the queued message", item.text, 0, "queued", f"{item.id:x}")


def _may_manage(scene: Scene, item: Queued) -> bool:
    return item.author_id == scene.person.id or rights.may(scene, Action.DELETE_OTHERS)


def _wording(scene: Scene, text: str) -> str:
    if not (kept := in_character(scene, text)).strip():
        raise Refusal("That is all out of character, so there is nothing to send.")
    return kept
