"""The tables of the config that the core reads."""

import re
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from bot.agent.settings import WorkSettings
from bot.models.settings import ModelSettings
from bot.session.policy import Policy


def shaped(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(rule)
        return text

    return AfterValidator(check)


# A model's name travels inside buttons, which hold few bytes.
ModelName = Annotated[
    str, shaped(r"[A-Za-z0-9._-]{1,32}", "a name has at most 32 letters, digits, dots and dashes")
]
_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Access(Table):
    owners: tuple[str, ...] = ()
    open: bool = False


class Limits(Table):
    enabled: bool = True
    requests_per_minute: PositiveInt = 10
    commands_per_minute: PositiveInt = 30
    concurrent_calls: PositiveInt = 2000
    person_daily_usd: _Dollars = 2
    space_daily_usd: _Dollars = 10
    total_daily_usd: _Dollars = 25
    total_monthly_usd: _Dollars | None = None
    # For models with no known price.
    person_daily_tokens: NonNegativeInt = 1_000_000
    space_daily_tokens: NonNegativeInt = 5_000_000
    total_daily_tokens: NonNegativeInt = 12_500_000


class Privacy(Table):
    erase_after_leaving_days: NonNegativeInt = 7


class CoreConfig(Table):
    models: dict[ModelName, ModelSettings] = {}
    defaults: Policy = Policy()
    access: Access = Access()
    limits: Limits = Limits()
    privacy: Privacy = Privacy()
    work: WorkSettings = WorkSettings()

    @model_validator(mode="after")
    def _fallbacks_end(self) -> Self:
        for first in self.models:
            chain = [first]
            while (name := self.models[chain[-1]].fallback) is not None:
                setting = f"models.{chain[-1]}.fallback"
                if name not in self.models:
                    raise ValueError(f"{setting} is not one of {', '.join(self.models)}")
                if name in chain:
                    raise ValueError(f"{setting} leads back to {name}; the last model must have none")
                if self.models[name].provider == "acp":
                    raise ValueError(f"{setting} is an acp agent, which cannot stand in for another model")
                chain.append(name)
        return self

    @model_validator(mode="after")
    def _names_known_models(self) -> Self:
        for setting in ("model", "classifier_model", "allowed_models"):
            for name in getattr(self.defaults, setting).split():
                if name not in (self.models or ["main"]):
                    raise ValueError(f"defaults.{setting} is {name!r}, but there is no [models.{name}] table")
        return self
