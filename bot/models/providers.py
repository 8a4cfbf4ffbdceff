"""The hosted providers, and which address and key a model's settings come to."""

import os
from dataclasses import dataclass, field
from typing import Final
from urllib.parse import urlsplit

from bot.errors import SetupError
from bot.models.settings import ModelSettings


@dataclass(frozen=True, slots=True)
class Provider:
    base_url: str
    key_variable: str
    default_model: str


HOSTED: Final = {
    "anthropic": Provider("https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-sonnet-5-6"),
    "openai": Provider("https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.1-terra"),
    "deepseek": Provider("https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-flash"),
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    base_url: str
    api_key: str = field(repr=False)
    official: bool = False
    """The provider's own server: the only one that may see anything from the environment."""


def find_endpoint(name: str, settings: ModelSettings) -> Endpoint:
    """Check the settings of a model that is reached over the network, or raise `SetupError`."""
    table, provider = f"[models.{name}]", HOSTED.get(settings.provider)
    base_url = settings.base_url or (provider.base_url if provider else "")
    if not _is_web_address(base_url):
        raise SetupError(
            f"{table} has no usable base_url; give the server's address without a user name or password, "
            'such as "http://localhost:11434/v1".'
        )
    key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
    official = provider is not None and urlsplit(base_url)[:2] == urlsplit(provider.base_url)[:2]
    if provider:
        if not settings.model:
            raise SetupError(f'{table} names no model; add one, such as model = "{provider.default_model}".')
        if not key and not official:
            raise SetupError(
                f"{table} has a base_url but no api_key; add one, "
                f"because {provider.key_variable} is only ever sent to the provider's own server."
            )
        key = key or os.environ.get(provider.key_variable, "").strip()
        if not key:
            raise SetupError(f"{table} has no API key; set {provider.key_variable} or add api_key.")
    if not (key.isascii() and key.isprintable()):
        raise SetupError(
            f"The API key of {table} has a line break or another stray character; copy it again."
        )
    # Without a key the SDK would look for one in the environment.
    return Endpoint(base_url, key or "no-key-needed", official)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return usable and parts.username is None and url.isprintable() and " " not in url
