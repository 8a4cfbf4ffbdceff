"""The `[discord]` table of the config. It imports no SDK, so that reading a config stays quick."""

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class DiscordSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DISCORD_", env_ignore_empty=True, extra="forbid")

    token: SecretStr | None = None
    api_url: str | None = None
    gateway_url: str | None = None
    reactions: dict[str, str] = {
        "🔄": "regen",
        "⬇": "below",
        "◀": "branch prev",
        "▶": "branch next",
        "⏹": "stop",
        "⏩": "continue",
        "🗑": "delete",
    }
