"""Channel policy: the config's defaults, overridden by a space, then by a channel, then by a thread."""

import copy
import difflib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Annotated, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bot.errors import Refusal
from bot.events import Place
from storage.records import Standing
from storage.spaces import WHOLE_SPACE

MAX_PROMPT_CHARACTERS = 16_000
_Prose = Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS)]
_Seconds = Annotated[float, Field(gt=0, le=86_400)]


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    model: str = ""
    """The model that stories use, by its name in the config. Empty means the first one."""
    allowed_models: Annotated[str, Field(max_length=1000)] = ""
    """The models that stories may use, with spaces between. Empty allows them all."""
    mode: Literal["chat", "work", "auto"] = "chat"
    """The mode of a new story. `auto` may offer work mode at the first message."""
    mode_choice: Literal["host", "fixed"] = "host"
    """Whether a host may choose another mode with /mode."""
    classifier_model: str = ""
    """The model that `auto` asks. Empty means the story's own."""
    reply: Literal["mention", "always", "pause", "round", "manual"] = "mention"
    """When the bot replies: if addressed, to every post, after a quiet spell, to a round, or on /continue."""
    pause_seconds: _Seconds = 8
    """The quiet spell of `pause`."""
    round_seconds: _Seconds = 120
    """How long `round` waits for the other players."""
    listen: Literal["addressed", "all"] = "addressed"
    """Which posts join the story. Any `reply` but `mention` implies `all`."""
    busy: Literal["catch_up", "block"] = "catch_up"
    """Whether posts made during a reply get one reply afterwards, or only a notice."""
    control: Literal["anyone", "participants", "host"] = "participants"
    """Who may rewrite replies. `anyone` also opens the host's commands to every member."""
    importing: Literal["control", "anyone", "host", "moderators"] = "control"
    """Who may import files. `control` follows that setting."""
    rules: Annotated[str, Field(max_length=2000)] = ""
    """Content rules for the whole space, on top of the config's. No card or prompt replaces them."""
    rating: Literal["unrated", "general", "mature"] = "unrated"
    """What the model is told about its audience. `mature` holds only in age-restricted channels."""
    ooc: Annotated[str, Field(max_length=100)] = "((...)) //"
    """Out-of-character marks, with spaces between: `open...close`, or the start of a line."""
    system: _Prose = ""
    """The system prompt of a chat story that has none of its own."""
    soul: _Prose = ""
    """The whole space's persona in work mode. A story keeps the one that it had at its first reply."""
    system_visible: bool = True
    """Whether members may read the system prompt and the soul."""
    context_tokens: Annotated[int, Field(ge=500)] = 24_000
    """The most that one prompt may hold. The model's window lowers it."""
    compact_instructions: Annotated[str, Field(max_length=2000)] = ""
    """What summaries should take care to keep."""
    summary_seconds: _Seconds = 15
    """How long a reply may wait for a summary before a mechanical one stands in."""
    character_turns: Annotated[int, Field(ge=1, le=10)] = 3
    """The most replies in a row that characters give by naming each other or being named."""
    guard_players: bool = True
    """Whether a character's reply is cut where it starts a line as someone else."""
    meter: bool = False
    """Whether each reply shows how full the context is."""
    retention_days: Annotated[int, Field(ge=0, le=36_500)] = 0
    """A story that nobody has touched for this many days is erased. 0 keeps it."""

    @property
    def hears_everything(self) -> bool:
        return self.listen == "all" or self.reply != "mention"


def choices(name: str, models: Collection[str]) -> list[str]:
    """The values that a setting takes, where they can be listed."""
    kind = Policy.model_fields[name].annotation
    if name.endswith(("model", "models")):
        return list(models)
    return list(get_args(kind)) if get_origin(kind) is Literal else ["true", "false"] * (kind is bool)


def setting_name(typed: str) -> str:
    name = typed.lower().replace("-", "_")
    if name in Policy.model_fields:
        return name
    near = difflib.get_close_matches(name, Policy.model_fields, cutoff=0.5)
    hint = f"Did you mean {' or '.join(near)}?" if near else "/mod show lists them all."
    raise Refusal(f"There is no setting called {typed[:40]}. {hint}")


def setting_value(name: str, typed: str, models: Collection[str]) -> str:
    """The value as it is stored, or a refusal that says what the setting takes."""
    allowed = choices(name, models)
    spelled = {value.lower().replace("-", "_"): value for value in allowed}
    words = [] if typed == '""' else typed.replace(",", " ").split() if name == "allowed_models" else [typed]
    words = [spelled.get(word.lower().replace("-", "_"), word) for word in words]
    value = " ".join(words)
    try:
        Policy.model_validate({name: value})
        if allowed and not set(words) <= set(allowed) and name.endswith(("model", "models")):
            raise ValueError
    except ValueError as error:
        if not allowed and isinstance(error, ValidationError):
            raise Refusal(f"That does not suit {name}: {error.errors()[0]['msg'].lower()}.") from None
        raise Refusal(f"{name} takes one of: {', '.join(allowed)}.") from None
    return value


@dataclass(eq=False)
class Space:
    allowed: bool
    settings: dict[str, dict[str, str]]
    defaults: Policy
    standings: defaultdict[str, dict[str, Standing]] = field(default_factory=lambda: defaultdict(dict))
    """By kind and subject."""
    library_version: int = 0
    _resolved: dict[str, Policy] = field(default_factory=dict)

    def policy(self, place: Place) -> Policy:
        if not self.settings:
            return self.defaults
        if place.channel not in self._resolved:
            values = {name: value for name, (value, _) in self.overrides(place).items()}
            self._resolved[place.channel] = Policy.model_validate(self.defaults.model_dump() | values)
        return self._resolved[place.channel]

    def overrides(self, place: Place) -> dict[str, tuple[str, str]]:
        """Each setting that was changed from chat, with its value and where it was set."""
        layers = (
            (WHOLE_SPACE, "this space"),
            (place.parent, "the parent channel"),
            (place.channel, "this channel"),
        )
        return {
            name: (value, source)
            for scope, source in layers
            if scope is not None
            for name, value in self.settings.get(scope, {}).items()
        }

    def with_setting(self, scope: str, name: str, value: str | None) -> "Space":
        changed = Space(self.allowed, copy.deepcopy(self.settings), self.defaults)
        changed.set(scope, name, value)
        return changed

    def set(self, scope: str, name: str, value: str | None) -> None:
        if value is None:
            self.settings.get(scope, {}).pop(name, None)
        else:
            self.settings.setdefault(scope, {})[name] = value
        self._resolved.clear()
