"""One `[models.NAME]` table of the config."""

from pathlib import Path
from typing import Any, Final, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

# Thinking counts against the cap, so one sized for the visible reply could leave no reply at all.
DEFAULT_OUTPUT_TOKENS: Final = 16_384
# A CPU takes minutes to read a long prompt, and a small model seldom stops by itself.
LOCAL_DEFAULTS: Final = {
    "context_window": 8192,
    "max_output_tokens": 320,
    "idle_timeout": 600,
    "vision": False,
}
# An agent is silent while its tools run, and its own prompt and their results need room beside the story.
ACP_DEFAULTS: Final = {"context_window": 64_000, "idle_timeout": 600}


class Price(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat = 0

    @model_validator(mode="before")
    @classmethod
    def _cache_costs_full_price(cls, table: Any) -> Any:
        given = table.get("input") if isinstance(table, dict) else None
        return {"cached_input": given} | table if isinstance(given, int | float) and given >= 0 else table


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    provider: Literal["anthropic", "openai", "deepseek", "custom", "acp", "local", "mock"]
    model: str = ""
    base_url: str | None = None
    api_key: SecretStr | None = None
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
    price: Price | None = None

    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    reasoning_summary: bool = False
    """Ask Anthropic or OpenAI for readable reasoning."""
    starts_in_reasoning: bool = False
    """The server's chat template opens `<think>` itself, so replies hold only the closing tag."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)

    vision: bool = True
    """Send pictures, until the server refuses one."""
    cache: bool = True
    long_cache: bool = False
    retries: NonNegativeInt = 2
    fallback: str | None = None
    """Another table's name. That model takes over a call that fails before its first text."""
    idle_timeout: PositiveFloat = 180

    command: str = ""
    """The program of an `acp` agent."""
    args: tuple[str, ...] = ()
    env: dict[str, SecretStr] = Field(default_factory=dict)
    folder: Path | None = None
    """Holds the agent's working folder for each story."""
    keep_alive: PositiveFloat = 600
    """Seconds without a turn after which the agent's process is stopped."""

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, table: Any) -> Any:
        if isinstance(table, dict) and table.get("provider") in ("local", "acp"):
            defaults = LOCAL_DEFAULTS if table["provider"] == "local" else ACP_DEFAULTS
            return defaults | {key: value for key, value in table.items() if value is not None}
        return table

    @property
    def output_tokens(self) -> int:
        """The cap on one reply, reasoning included."""
        if self.max_output_tokens:
            return self.max_output_tokens
        if self.context_window:
            return min(DEFAULT_OUTPUT_TOKENS, self.context_window // 4 or 1)
        return DEFAULT_OUTPUT_TOKENS
