"""The command registry as Discord's slash commands and message context menus."""

import logging
from typing import Any

import discord

from bot.commands.catalogue import COMMANDS, GROUPS
from bot.commands.registry import Command

log = logging.getLogger(__name__)

SLASH, MESSAGE_MENU = 1, 3
SUB_COMMAND, STRING, USER, MENTIONABLE, ATTACHMENT = 1, 3, 6, 9, 11
_TYPES = {"text": STRING, "person": USER, "person_or_role": MENTIONABLE}
_IN_SERVERS_AND_PRIVATE_CHATS = [0, 1]

MENUS = {command.menu: command for command in COMMANDS.values() if command.menu}


def definitions() -> list[dict[str, Any]]:
    # Nothing sets `default_member_permissions`: it would hide `/mod` from an owner or a granted
    # moderator who lacks Manage Server. The core checks the role.
    slash: dict[str, dict[str, Any]] = {}
    for command in COMMANDS.values():
        top, _, sub = command.name.partition(" ")
        if sub:
            group = slash.setdefault(top, _entry(SLASH, top, GROUPS[top], []))
            group["options"].append(_entry(SUB_COMMAND, sub, command.help, _options(command)))
        else:
            slash[top] = _entry(SLASH, top, command.help, _options(command))
    menus = [{"type": MESSAGE_MENU, "name": label} for label in MENUS]
    return [each | {"contexts": _IN_SERVERS_AND_PRIVATE_CHATS} for each in (*slash.values(), *menus)]


async def sync(client: discord.Client, application_id: int) -> None:
    """Discord allows few command changes a day, so an unchanged set is left alone."""
    wanted = definitions()
    registered = await client.http.get_global_commands(application_id)
    if sorted(map(_essence, registered)) != sorted(map(_essence, wanted)):
        await client.http.bulk_upsert_global_commands(application_id, wanted)
        log.info("Registered %d commands with Discord.", len(wanted))


def _entry(kind: int, name: str, description: str, options: list[dict[str, Any]]) -> dict[str, Any]:
    return {"type": kind, "name": name, "description": description, "options": options}


def _options(command: Command) -> list[dict[str, Any]]:
    options: list[dict[str, Any]] = [
        {"type": _TYPES[option.kind], "name": option.name, "description": option.help}
        | ({"autocomplete": option.suggest is not None} if option.kind == "text" else {})
        for option in command.options
    ]
    if command.takes_file:
        options.append({"type": ATTACHMENT, "name": "attachment", "description": "The file to read."})
    return options


def _essence(entry: Any) -> tuple[Any, ...]:
    """What we define, without the ids that Discord adds or the defaults that it leaves out."""
    return (
        entry["type"],
        entry["name"],
        entry.get("description", ""),
        bool(entry.get("autocomplete")),
        bool(entry.get("required")),
        sorted(entry.get("contexts") or ()),
        [_essence(option) for option in entry.get("options") or ()],
    )
