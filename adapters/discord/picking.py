"""What a command's pickers and a context menu point at, under the core's ids."""

from typing import Any

import discord

from adapters.discord.commands import MENTIONABLE, USER
from adapters.discord.places import find_member, is_admin, mint, mint_role
from bot.events import Person


def as_text(option: Any, resolved: Any) -> str:
    value = str(option["value"])
    if option["type"] == MENTIONABLE and value in resolved.get("roles", ()):
        return mint_role(value)
    return mint(value) if option["type"] in (USER, MENTIONABLE) else value


def picked(resolved: Any) -> Person | None:
    """The person or role that was chosen."""
    for key, role in resolved.get("roles", {}).items():
        return Person(mint_role(key), f"@{role['name']}")
    for key, user in resolved.get("users", {}).items():
        return _person(user, resolved.get("members", {}).get(key, {}))
    return None


def is_everyone(resolved: Any, guild_id: int | None) -> bool:
    """That role has its server's id."""
    return str(guild_id) in resolved.get("roles", ())


async def writer(post: Any, guild: discord.Guild | None) -> Person:
    """A menu's post comes without its writer's roles, so they cost a call."""
    author = _person(post["author"], {})
    return author if author.bot else await find_member(guild, author)


def _person(user: Any, member: Any) -> Person:
    return Person(
        mint(user["id"]),
        member.get("nick") or user.get("global_name") or user["username"],
        admin=is_admin(discord.Permissions(int(member.get("permissions", 0)))),
        bot=user.get("bot", False),
        roles=tuple(map(mint_role, member.get("roles", ()))),
    )
