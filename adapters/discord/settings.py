"""The `[discord]` table of the config. It imports no SDK, so that reading a config stays quick."""

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class DiscordSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DISCORD_", env_ignore_empty=True, extra="forbid")

    token: SecretStr | None = None
    api_url: str | None = None
    gateway_url: str | None = None
    shards: int | None = Field(default=None, ge=1, le=4096)
    proxy_seconds: float = Field(default=2, ge=0, le=10)
    pluralkit_url: str = "https://api.pluralkit.me/v2"
    reactions: dict[str, str] = {
        "🔄": "regen",
        "⬇": "below",
        "◀": "branch prev",
        "▶": "branch next",
        "⏹": "stop",
        "⏩": "continue",
        "🗑": "delete",
    }
