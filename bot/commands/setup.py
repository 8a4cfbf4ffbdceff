"""Commands that shape a story: its model, mode and system prompt."""

import time
from collections.abc import Sequence

from bot.commands.asking import ask_for_text, confirm_cache_loss, require_unchanged, target_of
from bot.commands.buttons import button
from bot.commands.registry import Call, Family, Option, fixed
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.moderation import audit
from bot.session import forks, replies, rights
from bot.session.policy import MAX_PROMPT_CHARACTERS
from bot.session.prompting import own_system_prompt
from bot.session.rules import Action, Role
from bot.session.scene import Scene
from storage.records import SessionMode

family = Family("Context")

_MODES: dict[str, SessionMode] = {"chat": "chat", "work": "work", "auto": "auto"}


async def _model_names(scene: Scene, _: Sequence[str]) -> Sequence[str]:
    return scene.core.models_for(scene.place, scene.policy)


@family.command(
    "model", "Show the models, or switch this story to one.", Option("name", "A model", _model_names)
)
async def model(scene: Scene, call: Call) -> Answer | None:
    names = scene.core.models_for(scene.place, scene.policy)
    backends = [scene.core.backend(scene.place, scene.policy, name) for name in names]
    if not call.text:
        lines = [
            f"{'●' if each is scene.backend else '○'} {escape(each.name)}: "
            f"{escape(each.settings.model or each.settings.provider)}"
            for each in backends
        ]
        others = [
            each.name
            for each in backends
            if each is not scene.backend and rights.may(scene, Action.SWITCH_MODEL)
        ]
        return Answer("\n".join(lines), tuple(button(name, "model", 0, name) for name in others[:10]))
    await rights.require(scene, Action.SWITCH_MODEL)
    chosen = next((each for each in backends if each.name.casefold() == call.text.casefold()), None)
    if chosen is None:
        raise Refusal(f"Choose one of the models allowed here: {', '.join(names)}.")
    if chosen is scene.backend:
        return Answer(f"This story already uses {escape(chosen.name)}.")
    await forks.ensure_story(scene)
    if question := await confirm_cache_loss(scene, call, "Switching model"):
        return question
    audit.record(scene, "switched the model", chosen.name, before=scene.backend.name)
    scene.session = scene.session._replace(model=chosen.name, token_scale=1.0)
    scene.notify(note=f"{scene.person.name} switched the model to {chosen.name}.")
    return None


@family.command(
    "mode",
    "Show the mode, or choose it before the first message.",
    Option("mode", "chat, work or auto", fixed(*_MODES)),
)
async def mode(scene: Scene, call: Call) -> Answer | None:
    started = scene.current is not None and scene.current.started
    if not call.text:
        current = (scene.current and scene.current.mode) or scene.policy.mode
        if current == "auto":
            return Answer("The mode is auto: the story is a chat unless an offer of work mode is accepted.")
        if started:
            return Answer(f"The mode is {current}, locked since this story's first message.")
        fixed_by = ", fixed by the moderators" if scene.policy.mode_choice == "fixed" else ""
        return Answer(f"The mode is {current}{fixed_by}.")
    if call.text.lower() not in _MODES:
        raise Refusal("Choose chat, work or auto.")
    await rights.require(scene, Action.CHOOSE_MODE)
    if scene.policy.mode_choice == "fixed":
        raise Refusal(f"The moderators have fixed this channel's mode at {scene.policy.mode}.")
    if started:
        raise Refusal("The mode is locked once a story has its first message. /new starts another story.")
    await forks.ensure_story(scene)
    scene.session = scene.session._replace(mode=_MODES[call.text.lower()])
    scene.notify(note=f"{scene.person.name} chose {scene.session.mode} mode for this story.")
    return None


@family.button_action
async def settle_mode(scene: Scene, call: Call) -> Answer | None:
    """Answer the offer of work mode."""
    if scene.session.mode != "auto":
        raise Refusal(f"This story is already in {scene.session.mode} mode.")
    await rights.require(scene, Action.ASK_FOR_REPLY, await target_of(scene, call))
    scene.session = scene.session._replace(
        mode="work" if call.text == "work" else "chat", reply_due=time.time()
    )
    scene.notify(note=f"{scene.person.name} chose {scene.session.mode} mode for this story.")
    replies.await_due_reply(scene)
    return None


@family.command("system", "Show or set this story's system prompt.", Option("text", "The prompt, or reset"))
async def system(scene: Scene, call: Call) -> Answer | None:
    prompt = own_system_prompt(scene)
    if call.text or not rights.may(scene, Action.SYSTEM_PROMPT, Role.OWNER):
        await rights.require(scene, Action.SYSTEM_PROMPT)
    if not call.text:
        return _show_system(scene, call, prompt)
    if len(call.text) > MAX_PROMPT_CHARACTERS:
        raise Refusal(f"A system prompt holds at most {MAX_PROMPT_CHARACTERS:,} characters.")
    require_unchanged(call, prompt)
    await forks.ensure_story(scene)
    reset = call.text.lower() == "reset"
    audit.record(scene, "changed the system prompt", before=prompt)
    scene.session = scene.session._replace(system=None if reset else call.text)
    scene.notify(note=f"{scene.person.name} {'reset' if reset else 'changed'} the system prompt.")
    return None


def _show_system(scene: Scene, call: Call, prompt: str) -> Answer:
    if not rights.may_see_system_prompt(scene):
        raise Refusal("The system prompt is hidden from members here, so I won't show it in this chat.")
    if rights.may(scene, Action.SYSTEM_PROMPT) and len(prompt) < scene.abilities.form_length:
        return ask_for_text(scene, call, "System prompt", prompt)
    return Answer(f"**System prompt**\n{prompt}" if prompt else "This story has no system prompt of its own.")
