"""The `[web]` table of the config. It imports no server, so that reading a config stays quick."""

from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class WebSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FORKTALE_WEB_", env_ignore_empty=True, extra="forbid")

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8377, ge=0, le=65_535)
    """0 takes any free port."""
    token: SecretStr | None = None
    public_url: str | None = None
    link_minutes: float = Field(default=60, gt=0, le=1440)

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not is_token(token.get_secret_value()):
            raise ValueError("a token is made of ASCII letters, digits and punctuation, with no spaces")
        return token

    @field_validator("public_url")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or set(url) & set("?#@ "):
            raise ValueError("it is written as in https://tales.example or https://example.org/tales")
        return url.rstrip("/")


def is_token(text: str) -> bool:
    return bool(text) and all("!" <= character <= "~" for character in text)
