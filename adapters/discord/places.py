"""Discord's channels and people under the core's ids."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import discord

from adapters.discord.lanes import NETWORK_FAULTS
from bot.events import Person, Place

NAME = "discord"


class Own(NamedTuple):
    """The bot's ids, which differ for an old application."""

    user: int
    application: int

    def wrote(self, message: discord.Message) -> bool:
        by_webhook = message.webhook_id is not None and message.application_id == self.application
        return by_webhook or message.author.id == self.user


def mint(snowflake: int | str) -> str:
    return f"{NAME}:{snowflake}"


def mint_role(snowflake: int | str) -> str:
    return f"{NAME}:role:{snowflake}"


def snowflake(minted: str) -> int:
    return int(minted.rpartition(":")[2])


def place_of(guild_id: int | None, channel_id: int, channel: object) -> Place:
    if guild_id is None:
        return Place(mint(channel_id), mint(channel_id), private=True)
    parent = mint(channel.parent_id) if isinstance(channel, discord.Thread) else None
    return Place(mint(guild_id), mint(channel_id), parent)


def link_to(place: Place, post: int) -> str:
    space = "@me" if place.private else snowflake(place.space)
    return f"https://discord.com/channels/{space}/{snowflake(place.channel)}/{post}"


def cached_channel(
    client: discord.Client, guild_id: int | None, channel_id: int
) -> discord.abc.GuildChannel | discord.Thread | None:
    # `Client.get_channel` would search every server.
    guild = client.get_guild(guild_id) if guild_id else None
    return guild.get_channel_or_thread(channel_id) if guild else None


async def find_place(client: discord.Client, guild_id: int | None, channel_id: int) -> Place:
    """Asks Discord only about a channel that the gateway has not described, such as an archived thread."""
    channel: object = cached_channel(client, guild_id, channel_id)
    if channel is None and guild_id is not None:
        channel = await client.fetch_channel(channel_id)
    return place_of(guild_id, channel_id, channel)


def own_permissions(channel: discord.abc.GuildChannel | discord.Thread | None) -> discord.Permissions:
    """What the bot may do in a server's channel; nothing, where that is not known."""
    judged = channel.parent if isinstance(channel, discord.Thread) else channel
    if judged is None or judged.guild.me is None:
        return discord.Permissions.none()
    return judged.permissions_for(judged.guild.me)


def is_age_restricted(client: discord.Client, place: Place) -> bool:
    """A thread follows its parent. A private chat, or a channel that is not known, is not."""
    channel = cached_channel(client, snowflake(place.space), snowflake(place.parent or place.channel))
    return bool(getattr(channel, "nsfw", False))


def channel_name(client: discord.Client, place: Place) -> str:
    channel = cached_channel(client, snowflake(place.space), snowflake(place.channel))
    return f"#{channel.name}" if channel else ""


def is_admin(permissions: discord.Permissions) -> bool:
    return permissions.manage_guild or permissions.administrator


def person_of(user: discord.User | discord.Member, permissions: discord.Permissions | None = None) -> Person:
    """A post that was read back, like one in a private chat, has a `User`, with no roles."""
    if not isinstance(user, discord.Member):
        return Person(mint(user.id), user.display_name, bot=user.bot)
    return Person(
        mint(user.id),
        user.display_name,
        admin=is_admin(user.guild_permissions if permissions is None else permissions),
        bot=user.bot,
        roles=tuple(mint_role(role.id) for role in user.roles if not role.is_default()),
    )


async def find_member(guild: discord.Guild | None, person: Person) -> Person:
    """With the rights that they have now, or with none if Discord does not say."""
    if guild is not None:
        with suppress(discord.HTTPException, discord.RateLimited, *NETWORK_FAULTS):
            return person_of(await guild.fetch_member(snowflake(person.id)))
    return replace(person, admin=False, roles=())
