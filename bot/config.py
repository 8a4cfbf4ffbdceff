"""The tables of the config that the core reads."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, PositiveInt, StringConstraints, model_validator

from bot.models.settings import ModelSettings
from bot.session.policy import Policy

# A model's name travels inside buttons, which hold few bytes.
ModelName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]{1,32}$")]
PersonId = Annotated[str, StringConstraints(pattern=r"^(discord|telegram):[0-9]+$")]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Access(Table):
    owners: tuple[PersonId, ...] = ()
    open: bool = False


class Limits(Table):
    enabled: bool = True
    requests_per_minute: PositiveInt = 10


class CoreConfig(Table):
    models: dict[ModelName, ModelSettings] = {}
    defaults: Policy = Policy()
    access: Access = Access()
    limits: Limits = Limits()

    @model_validator(mode="after")
    def _names_known_models(self) -> Self:
        for setting in ("model", "classifier_model"):
            name = getattr(self.defaults, setting)
            if name and name not in (self.models or ["main"]):
                raise ValueError(f"defaults.{setting} is {name!r}, but there is no [models.{name}] table")
        return self
