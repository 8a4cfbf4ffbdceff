"""The `[work]` table of the config."""

import re
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, SecretStr, model_validator


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class McpServer(_Table):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, SecretStr] = {}
    url: SecretStr | None = None
    """Secret, because many services put their key in the address."""
    headers: dict[str, SecretStr] = {}
    description: str = ""
    """Tells the model what to look for here."""
    safe: tuple[str, ...] = ()
    """The server's names for the tools that run without approval."""
    on_demand: bool | None = None
    """None follows `[work]`."""
    seconds: PositiveFloat = 60

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        if (self.args or self.env) if self.url else self.headers:
            raise ValueError("args and env go with command, and headers with url")
        if self.url and not re.match(r"https?://[^/\s]", self.url.get_secret_value()):
            raise ValueError("url must start with http:// or https://")
        return self


class WorkSettings(_Table):
    spaces: tuple[str, ...] = ()
    """Where shell, MCP and ACP work."""
    askers_approve: bool = False
    approval_seconds: PositiveFloat = 600
    max_steps: PositiveInt = 40
    workspace_mb: float = Field(default=20, gt=0, allow_inf_nan=False)
    workspace_files: PositiveInt = 500
    shell: bool = False
    shell_seconds: PositiveFloat = 60
    shell_memory_mb: int = Field(default=512, ge=64)
    mcp: dict[str, McpServer] = {}
    on_demand: bool = True
    """False puts every MCP tool in every request."""
    shorten: bool = True
    """False gives results whole, however large."""

    @model_validator(mode="after")
    def _names_servers_plainly(self) -> Self:
        # A tool is called SERVER__TOOL, so the first double underscore must end the server's name.
        for name in self.mcp:
            if len(name) > 24 or not re.fullmatch(r"[A-Za-z0-9]+([_-][A-Za-z0-9]+)*", name):
                raise ValueError(f"mcp.{name} needs a name of at most 24 letters, digits and single dashes")
        return self

    def lists(self, space_id: str) -> bool:
        return space_id in self.spaces
