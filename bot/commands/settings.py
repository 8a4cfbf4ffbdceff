"""The moderators' commands over settings."""

from collections.abc import Sequence

from bot.commands.registry import Call, Family, Option, first_word, fixed
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.moderation import audit
from bot.session import policy
from bot.session.intake import tell_listening
from bot.session.policy import Policy
from bot.session.scene import Scene
from storage import spaces

family = Family("Moderation")

_SCOPES = ("channel", "space")
_MARKED_SCOPES = {f"({scope})": scope for scope in _SCOPES}
_PROSE_SETTINGS = ("system", "compact_instructions", "rules", "soul")
_RESET = "default"


async def _settings(_scene: Scene, _typed: Sequence[str]) -> Sequence[str]:
    return list(Policy.model_fields)


async def _values(scene: Scene, typed: Sequence[str]) -> Sequence[str]:
    return [*policy.choices(policy.setting_name(typed[0]), scene.core.backends), _RESET]


@family.command(
    "mod set",
    "Change a setting for this channel or the whole space.",
    Option("setting", "Its name", _settings),
    Option("value", f"The new value, or {_RESET}", _values),
    Option("scope", "(channel), if left out, or (space)", fixed(*_MARKED_SCOPES)),
    moderators_only=True,
)
async def mod_set(scene: Scene, call: Call) -> Answer | None:
    name, typed, scope = _read_setting(call.text)
    value = None if typed.lower() == _RESET else policy.setting_value(name, typed, scene.core.backends)
    if name in ("rules", "soul"):
        scope = "space"
    if (name, value, scope) == ("rating", "mature", "channel") and not scene.is_age_restricted:
        raise Refusal("The mature rating is only for channels that the platform marks as age-restricted.")
    shown = "" if name in _PROSE_SETTINGS else f" to {typed}"
    audit.record(
        scene, f"changed a setting for the {scope}", name + shown, before=str(getattr(scene.policy, name))
    )
    key, space = spaces.WHOLE_SPACE if scope == "space" else scene.place.channel, scene.space
    spaces.set_setting(scene.db, scene.place.space, key, name, value)
    scene.after(lambda: space.set(key, name, value))
    changed = space.with_setting(key, name, value)
    scene.policy = changed.policy(scene.place)
    tell_listening(scene)
    return Answer(f"Set for this {scope}. Here it now stands at:\n{_line(scene, changed, name)}")


@family.command(
    "mod show",
    "Show the settings here and where each comes from, or explain one.",
    Option("setting", "Its name", _settings),
    moderators_only=True,
)
async def mod_show(scene: Scene, call: Call) -> Answer | None:
    if not call.text:
        lines = [_line(scene, scene.space, name) for name in Policy.model_fields]
        return Answer("\n".join([*lines, "/mod show and a setting's name explains it."]))
    name = policy.setting_name(call.text)
    choices = ", ".join(policy.choices(name, scene.core.backends))
    lines = [_line(scene, scene.space, name), Policy.model_fields[name].description or ""]
    return Answer("\n".join([*lines, choices and f"It takes: {escape(choices)}."]).strip())


def _read_setting(text: str) -> tuple[str, str, str]:
    """The scope may come first, or last after a value."""
    scope, rest = first_word(text)
    if scope not in _SCOPES:
        scope, rest = "", text
    name, value = first_word(rest)
    if "=" in name or value.startswith("= "):
        name, value = (part.strip() for part in rest.split("=", 1))
    if not name or not value:
        raise Refusal("Send /mod set, a setting and its value, as in /mod set reply always.")
    name, (*before, last) = policy.setting_name(name), value.rsplit(maxsplit=1)
    # A prompt may well end in the word "space", so after prose the scope needs its brackets.
    if before and not scope and (last in _MARKED_SCOPES or (last in _SCOPES and name not in _PROSE_SETTINGS)):
        return name, before[0], _MARKED_SCOPES.get(last, last)
    return name, value, scope or "channel"


def _line(scene: Scene, space: policy.Space, name: str) -> str:
    resolved = space.policy(scene.place)
    value = scene.core.backend(scene.place, resolved).name if name == "model" else getattr(resolved, name)
    text = f"{value:g}" if isinstance(value, float) else str(value)
    text = text.lower() if isinstance(value, bool) else text
    if name in ("system", "soul") and text and not (resolved.system_visible or scene.is_discreet):
        text = "(hidden)"
    source = space.overrides(scene.place).get(name, ("", "the config"))[1]
    shown = " ".join(text.split())
    return f"**{escape(name)}**: {escape(shown[:80] + '…' * (len(shown) > 80)) or '(none)'}, from {source}"
