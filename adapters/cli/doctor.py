"""`forktale doctor`: check everything that a start needs, and change nothing."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from adapters.cli import config, machine, report
from adapters.cli.config import Config
from bot.errors import SetupError
from bot.findings import Finding, Verdict, failure, good, warning
from bot.models import checkup as models
from bot.models.factory import default_model


def examine(file: Path | None) -> bool:
    """Whether nothing failed."""
    report.heading("Config")
    found, settings, broken = _read(file)
    report.show(found)
    if settings:
        found += _check(settings, broken)
    problems, notes = len(report.failures(found)), sum(each.verdict is Verdict.WARNING for each in found)
    summary = f"{report.counted(problems, 'problem')} to fix" if problems else "Forktale is ready to run"
    report.heading(f"{summary}{', with ' + report.counted(notes, 'note') if notes else ''}.")
    return not problems


def _check(settings: Config, broken: set[str]) -> Iterator[Finding]:
    if settings.discord.token and "discord" not in broken:
        from adapters.discord import checkup as discord

        report.heading("Discord")
        yield from report.run_check(discord.Checkup(settings.discord).findings(), settings)
    if settings.telegram.token and "telegram" not in broken:
        from adapters.telegram import checkup as telegram

        report.heading("Telegram")
        yield from report.run_check(telegram.Checkup(settings.telegram).findings(), settings)
    # A config with a mistake may well mean to name a model.
    for name, model in (settings.models or ({} if broken else {"main": default_model()})).items():
        report.heading(f"Model {name} ({model.provider})")
        yield from report.run_check(models.findings(name, model), settings)
    if "storage" not in broken:
        report.heading("Database")
        yield from report.run_check(machine.database(settings.storage.url), settings)
    if settings.web:
        report.heading("Web page")
        yield from report.run_check(machine.web_port(settings.web.host, settings.web.port), settings)


def _read(file: Path | None) -> tuple[list[Finding], Config | None, set[str]]:
    """The findings, as much of the config as is sound, and the tables that are not."""
    path = file or config.DEFAULT_FILE
    try:
        settings = config.load(file)
    except SetupError as error:
        try:
            return _salvage(path, tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except (OSError, ValueError):
            return [failure(error)], None, set()
    if not path.exists():
        found = [warning(f"There is no {path} here, so defaults apply; forktale init writes one.")]
    else:
        found = [good(f"{path} is valid.")]
        if re.search(rb"(?m)^[^#\n]*?\b(token|api_key)\s*=", path.read_bytes()):
            found += machine.privacy(path, "secrets")
    if not (settings.discord.token or settings.telegram.token or settings.web):
        found.append(
            warning("No platform has a token, so the chat opens in the terminal; forktale init adds one.")
        )
    return found, settings, set()


def _salvage(path: Path, tables: dict[str, Any]) -> tuple[list[Finding], Config, set[str]]:
    """Name every mistake, and leave out the tables that hold one."""
    try:
        return [], Config.model_validate(tables), set()
    except ValidationError as invalid:
        errors = invalid.errors()
    found = [failure(f"In {path}, {config.explain(error)}.") for error in errors]
    # With no place, the mistake is a default that names no model.
    places = {tuple(map(str, error["loc"][:2])) or ("defaults",) for error in errors}
    broken = {place[0] for place in places}
    sound = {name: table for name, table in tables.items() if name not in broken | {"defaults"}}
    if "models" in broken and ("models",) not in places:
        sound["models"] = {
            name: each for name, each in tables["models"].items() if ("models", name) not in places
        }
    return found, Config.model_validate(sound), broken
