"""The `[telegram]` table of the config. It imports no SDK, so that reading a config stays quick."""

import re
from typing import Self

from pydantic import Field, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class TelegramSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TELEGRAM_", env_ignore_empty=True, extra="forbid")

    token: SecretStr | None = None
    api_url: str = "https://api.telegram.org"
    reactions: dict[str, str] = {"👎": "regen", "✍": "below", "👀": "branch next"}
    webhook_url: str | None = None
    webhook_secret: SecretStr | None = None
    webhook_host: str = Field(default="127.0.0.1", min_length=1)
    webhook_port: int = Field(default=8378, ge=0, le=65_535)

    @model_validator(mode="after")
    def _webhook_has_a_secret(self) -> Self:
        secret = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        if self.webhook_url and not re.fullmatch(r"[A-Za-z0-9_-]{16,256}", secret):
            raise ValueError("webhook_url needs a webhook_secret of 16 to 256 letters, digits, _ and -")
        return self
