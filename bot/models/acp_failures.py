"""What can go wrong with an outside agent, as sentences that hold none of its secrets."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from typing import Final, Self

from pydantic import SecretStr

from bot.models.failures import Cause, Failure, scrubbed
from bot.models.interface import ModelError

_SECRET_KEY: Final = re.compile("key|token|secret|password|authorization", re.IGNORECASE)


class Trouble(Enum):
    NO_START = "{agent} did not start; the bot's owner should check its command and args, and the log."
    VERSION = (
        "{agent} speaks another version of ACP; the bot's owner should install one that speaks version 1."
    )
    NO_CHOICE = "{agent} offers no choice of model; the bot's owner should remove its model setting."
    NO_FOLDER = "{agent} has no working folder{detail}; the bot's owner should check its folder setting."
    LOGIN = "{agent} is not logged in; the bot's owner should log it in or give it a key in env."
    DIED = "{agent} stopped in the middle of its reply; try again, and it will restart with the story so far."
    SILENT = "{agent} was silent for too long; try again, or have the bot's owner raise idle_timeout."
    QUOTA = "{agent} has used up its quota; try again later, or have the bot's owner check its account."
    OVERLOADED = "{agent} is overloaded; try again in a moment."
    FAILED = "{agent} failed{detail}; try again, or have the bot's owner check its settings."


_BY_CODE: Final = {
    -32000: Trouble.LOGIN,
    -32003: Trouble.QUOTA,
    -32004: Trouble.OVERLOADED,
    -32022: Trouble.VERSION,
}


class AgentFailure(Exception):
    def __init__(self, trouble: Trouble, detail: str = "") -> None:
        super().__init__(trouble.name)
        self.trouble, self.detail = trouble, detail

    @classmethod
    def reported(cls, code: int, message: str, data: object) -> Self:
        more = data.get("details") or data.get("message") if isinstance(data, dict) else data
        detail = f"{message}: {more}" if isinstance(more, str) and more not in message else message
        return cls(_BY_CODE.get(code, Trouble.FAILED), detail)

    def explain(self, name: str, hide: Callable[[str], str]) -> ModelError:
        detail = hide(self.detail)
        if (relayed := Failure.reported(detail)).cause is Cause.OVERFLOW:
            return relayed.explain(name, "")
        detail = scrubbed(detail)
        agent = f'The agent "{name}"'
        return ModelError(self.trouble.value.format(agent=agent, detail=f" ({detail})" if detail else ""))


def hider(env: Mapping[str, SecretStr]) -> Callable[[str], str]:
    """A function that puts a variable's name in place of its value, or of a key inside its JSON."""
    names: dict[str, str] = {}
    for name in env.keys() - {"HOME", "PATH"}:
        value = env[name].get_secret_value().strip()
        try:
            inner = list(_keys_in(json.loads(value)))
        except ValueError:
            inner = []
        # A switch such as "1" or "false" is no secret, and hiding it would garble other words.
        names |= {secret: name for secret in (value, *inner) if len(secret) > 5}
    if not names:
        return lambda text: text
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: f"[{names[found[0]]}]", text)


def _keys_in(config: object) -> Iterator[str]:
    for key, value in config.items() if isinstance(config, dict) else ():
        if isinstance(value, str) and _SECRET_KEY.search(key):
            yield value.removeprefix("Bearer ")
        yield from _keys_in(value)
