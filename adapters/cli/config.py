"""Read the config file, and say in one sentence what is wrong with it."""

import difflib
import re
import tomllib
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails

from adapters.discord.settings import DiscordSettings
from adapters.telegram.settings import TelegramSettings
from adapters.web.settings import WebSettings
from bot.config import Access, CoreConfig, Table, shaped
from bot.errors import SetupError

DEFAULT_FILE = Path("config.toml")

_MOST_CHARACTERS = 1_000_000
# The parser's memory grows with the square of a dotted key's length.
_DEEP_KEY = re.compile(r"(?:\.[\w-]++){100}")

_Owner = Annotated[
    str, shaped(r"(discord|telegram):[0-9]+", 'an owner is written as "discord:123" or "telegram:456"')
]


class PlatformAccess(Access):
    """The core takes any id. Only here is it known what the platforms' ids look like."""

    owners: tuple[_Owner, ...] = ()


class Storage(Table):
    url: str = "sqlite:///data/forktale.db"


class Operations(Table):
    shutdown_seconds: float = Field(default=4, ge=0, le=3600)
    log_format: Literal["text", "json"] = "text"


class Metrics(Table):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=9377, ge=0, le=65_535)


class Config(CoreConfig):
    access: PlatformAccess = PlatformAccess()
    storage: Storage = Storage()
    discord: DiscordSettings = Field(default_factory=DiscordSettings)
    telegram: TelegramSettings = Field(default_factory=TelegramSettings)
    web: WebSettings | None = None
    operations: Operations = Operations()
    metrics: Metrics | None = None


def load(file: Path | None) -> Config:
    if file is None and not DEFAULT_FILE.exists():
        return Config()
    file = file or DEFAULT_FILE
    try:
        return Config.model_validate(_parsed(file))
    except OSError as error:
        raise SetupError(f"Cannot read {file} ({error.strerror}); check the path after --config.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{file} is not UTF-8 text; save it again with the encoding UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{file} is not valid TOML: {error}; config.example.toml shows the form.") from None
    except ValidationError as error:
        raise SetupError(f"In {file}, {explain(error.errors()[0])}.") from None


def _parsed(file: Path) -> dict[str, Any]:
    with file.open(encoding="utf-8-sig") as opened:
        text = opened.read(_MOST_CHARACTERS + 1)
    if len(text) > _MOST_CHARACTERS:
        raise SetupError(f"{file} is too large to be a config; check the path after --config.")
    too_deep = SetupError(f"{file} is nested too deeply; config.example.toml shows the form.")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except tomllib.TOMLDecodeError:
        raise
    except ValueError:
        raise SetupError(
            f"{file} has a number with too many digits; put it in quotes if it is text."
        ) from None


def explain(error: ErrorDetails) -> str:
    """Never with the value, which may be a secret."""
    *table, key = [str(part) for part in error["loc"] if part != "[key]"] or [""]
    name = ".".join([*table, key])
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(key.lower(), _keys_of(table), n=1)
        fix = f"did you mean {near[0]}" if near else "config.example.toml lists the keys"
        return f"{name} is not a known key; {fix}"
    if error["type"] == "missing":
        return f"{name} is missing; config.example.toml shows what it takes"
    cause = error["msg"].removeprefix("Value error, ")
    return f"{name} is wrong: {cause[0].lower()}{cause[1:]}" if name else cause


def _keys_of(table: list[str]) -> list[str]:
    kind: Any = Config
    for part in table:
        is_table = isinstance(kind, type) and issubclass(kind, BaseModel)
        kind = kind.model_fields[part].annotation if is_table else get_args(kind)[-1]
        if isinstance(kind, UnionType):  # A table that may be absent.
            kind = get_args(kind)[0]
    return list(kind.model_fields)
