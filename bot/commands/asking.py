"""What commands have in common: finding their target, and asking for long text or for a yes."""

import time
from collections.abc import Callable

from bot.commands.buttons import Press, button
from bot.commands.registry import Call
from bot.delivery.job import digest
from bot.delivery.platform import Answer, Form
from bot.errors import Refusal
from bot.session.prompting import read_window
from bot.session.rules import Mode
from bot.session.scene import Scene
from storage import spaces
from storage.records import Message

_LOOK_BACK = 200
_PRIVATE_MINUTES = 10
_WORTH_ASKING_TOKENS = 1000
_YES, _ALWAYS = "y", "a"


async def target_of(scene: Scene, call: Call, fits: Callable[[Message], bool] = lambda _: True) -> Message:
    """The message pointed at, which must be on the path, or else the latest that fits."""
    if call.target is None:
        # Nearly always among the last few, so the longer read is seldom made.
        for reach in (4, _LOOK_BACK):
            if found := [m for m in await scene.tree.last(reach) if m.kind != "hidden" and fits(m)]:
                return found[-1]
        raise Refusal(f"There is no recent message for /{call.name} to act on.")
    if call.target.deleted_at:
        raise Refusal("That message was deleted.")
    if not (await scene.tree.standing(call.target)).run.on_path:
        raise Refusal("The story has moved to another take or branch since then. /branch shows them all.")
    return call.target


async def reply_of(scene: Scene, call: Call) -> Message:
    """The reply pointed at, or the one that answers the post pointed at, or the latest."""
    target = await target_of(scene, call, lambda message: message.role == "assistant")
    if target.role == "assistant":
        return target
    if answers := await scene.tree.first(1, after=target.position, role="assistant"):
        return answers[0]
    raise Refusal("That post has no reply yet. /continue asks for one.")


def ask_for_text(
    scene: Scene, call: Call, title: str, text: str, target: int = 0, command: str = "", about: str = ""
) -> Answer:
    """A filled-in form where the platform has them, and otherwise how to type it."""
    command = command or call.name
    if len(text) > scene.abilities.form_length or not scene.abilities.form_length:
        how = (
            ", as a reply to the message"
            if target and scene.abilities.reactions and not scene.abilities.form_length
            else ""
        )
        raise Refusal(f"Send {f'/{call.name} {call.text}'.strip()} with the new text after it{how}.")
    return Answer(form=Form(title, text, Press(command, target, about, digest(text)).action))


def continue_in_private(scene: Scene, what: str) -> Answer:
    entry = time.monotonic() + _PRIVATE_MINUTES * 60, scene.place, scene.person
    entries = scene.core.private_entries
    for lapsed in [person for person, (until, *_) in entries.items() if until < time.monotonic()]:
        del entries[lapsed]
    scene.after(lambda: entries.update({scene.person.id: entry}))
    return Answer(
        f"To keep it from the players, open a private chat with me and send {what}. "
        f"For {_PRIVATE_MINUTES} minutes, such commands there apply to this chat."
    )


def require_unchanged(call: Call, text: str) -> None:
    if call.seal and call.seal != digest(text):
        raise Refusal(
            f"It was changed while you were editing, so yours was not saved. You wrote:\n\n{call.text}"
        )


async def confirm_cache_loss(scene: Scene, call: Call, what: str, target: int = 0) -> Answer | None:
    """The question to put before a change to what a work session has cached, or None to go ahead."""
    preference = f"skip confirming {call.name}"
    if call.seal == _ALWAYS:
        spaces.prefer(scene.db, scene.person.id, preference)
    if scene.mode is not Mode.WORK or call.seal in (_YES, _ALWAYS) or not scene.session.requested_at:
        return None
    window = await read_window(scene)
    settled = sum(window.cost(message) for message in window.messages if message.status != "streaming")
    used_tools = any(message.tool_rounds for message in window.messages)
    if not (window.summary or used_tools) and settled < _WORTH_ASKING_TOKENS:
        return None
    if await spaces.prefers(scene.db, scene.person.id, preference):
        return None
    text = "" if target else call.text
    return Answer(
        f"{what} breaks the cached context, so the next reply will be slower and cost more. Go ahead?",
        (
            button("Yes", call.name, target, text, _YES),
            button("Yes, and don't ask again", call.name, target, text, _ALWAYS),
        ),
    )
