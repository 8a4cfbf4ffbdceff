"""The `[telegram]` table of the config. It imports no SDK, so that reading a config stays quick."""

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class TelegramSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TELEGRAM_", env_ignore_empty=True, extra="forbid")

    token: SecretStr | None = None
    api_url: str = "https://api.telegram.org"
    reactions: dict[str, str] = {"👎": "regen", "✍": "below", "👀": "branch next"}
