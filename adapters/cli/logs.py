"""The log, with every secret blanked wherever a library may have put it."""

import logging
import os
import re

from adapters.cli.config import Config
from adapters.cli.json_logs import JsonLines

_CHATTY = ("discord", "telegram", "httpx", "httpx2", "httpcore", "httpcore2", "alembic", "aiohttp")
_SHORTEST_SECRET = 6


class _Redacting(logging.Formatter):
    def __init__(self, layout: str, secrets: list[str]) -> None:
        super().__init__(layout, "%Y-%m-%d %H:%M:%S")
        # Interaction and webhook addresses carry tokens of their own.
        self._secret = re.compile("|".join([r"(?<=\d/)[\w.-]{60,}", *map(re.escape, secrets)]))

    def format(self, record: logging.LogRecord) -> str:
        return self._secret.sub("[secret]", super().format(record))


def redacting_formatter(config: Config, layout: str) -> logging.Formatter:
    configured = (config.discord.token, config.telegram.token, *(m.api_key for m in config.models.values()))
    configured = (*configured, config.web.token if config.web else None, config.telegram.webhook_secret)
    for server in config.work.mcp.values():
        configured = (*configured, server.url, *server.env.values(), *server.headers.values())
    configured = (*configured, *(value for model in config.models.values() for value in model.env.values()))
    secrets = [secret.get_secret_value().strip() for secret in configured if secret]
    secrets += [value.strip() for name, value in os.environ.items() if name.endswith("_API_KEY")]
    return _Redacting(layout, [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET])


def start_logging(config: Config, *, terse: bool) -> None:
    handler = logging.StreamHandler()
    layout = "%(message)s" if terse else "%(asctime)s %(levelname)s %(message)s"
    handler.setFormatter(redacting_formatter(config, layout))
    if config.operations.log_format == "json" and not terse:
        handler.setFormatter(JsonLines(redacting_formatter(config, "%(message)s")))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    for library in _CHATTY:
        logging.getLogger(library).setLevel(logging.WARNING)
