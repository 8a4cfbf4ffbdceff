"""One `[models.NAME]` table of the config."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, SecretStr


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    provider: Literal["anthropic", "openai", "deepseek", "custom", "local", "mock"]
    model: str = ""
    base_url: str | None = None
    api_key: SecretStr | None = None
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
