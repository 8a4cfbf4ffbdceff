"""Discord on loopback, and what people can do in it. See `chat.ChatEmulator` for the common part."""

import re
from typing import Self

from aiohttp import web

from bot.commands.catalogue import COMMANDS
from tests.emulators.chat import Post
from tests.emulators.discord_interactions import (
    AUTOCOMPLETE,
    COMMAND,
    MODAL,
    PRESS,
    SUBMIT,
    Interaction,
)
from tests.emulators.discord_webhooks import Webhooks
from tests.emulators.discord_world import BOT, FORUM, PRIVATE, TOKEN, timestamp


class DiscordEmulator(Webhooks):
    """Commands, presses and submissions return once the bot has acknowledged them."""

    name = "discord"

    def __init__(self, limits: bool = True) -> None:
        super().__init__(limits)
        self.toasts: list[tuple[str, str]] = []  # Discord has none: a private answer is a post.

    async def __aenter__(self) -> Self:
        self._runner = web.AppRunner(self.application(), access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.gateway.drop(resumable=False)
        await self._runner.cleanup()

    def config(self) -> dict:
        return {
            "token": TOKEN,
            "api_url": f"{self.url}/api/v10",
            "gateway_url": self.gateway_url,
            "pluralkit_url": f"{self.url}/pluralkit",
        }

    def person_id(self, person: str) -> str:
        return f"discord:{self.user(person)['id']}"

    def mention(self, person: str) -> str:
        return f"<@{self.user(person)['id']}>"

    def restrict_age(self, channel: str, restricted: bool = True) -> None:
        self.channel(channel).nsfw = restricted
        self.gateway.emit("CHANNEL_UPDATE", self.describe(self.channel(channel)))

    async def say(
        self,
        channel: str,
        person: str,
        text: str,
        *,
        mention: bool = True,
        reply_to: Post | None = None,
        file: tuple[str, bytes] | None = None,
        bot: bool = False,
        **fields: object,
    ) -> Post:
        """A reply pings only with `mention`. `fields` go into the payload, as in `type=7`."""
        where = self.channel(channel)
        post = self.draft(where, person, reply_to, **fields)
        self.type_in(post, f"<@{BOT}> {text}" if mention and where.type != PRIVATE else text)
        if bot:
            post.raw["author"]["bot"] = True
        if file:
            post.raw["attachments"] = [self.attach(*file)]
        return self.publish(post)

    async def edit(self, post: Post, text: str) -> None:
        self.type_in(post, f"<@{BOT}> {text}" if post.raw["content"].startswith(f"<@{BOT}>") else text)
        post.raw["edited_timestamp"] = timestamp()
        self.publish(post)

    async def delete(self, post: Post) -> None:
        self.withdraw(post)

    async def purge(self, *posts: Post) -> None:
        for post in posts:
            post.deleted = True
        address = self.channels[posts[0].channel].address
        self.gateway.emit("MESSAGE_DELETE_BULK", address | {"ids": [str(post.id) for post in posts]})

    async def react(self, post: Post, emoji: str, person: str) -> None:
        """Click a reaction. As in Discord, that takes it off if the person has it on already."""
        user = self.user(person)["id"]
        event = self.reaction_event(post, emoji, user)
        self.reactions ^= {(post.id, emoji, user)}
        if (post.id, emoji, user) not in self.reactions:
            self.gateway.emit("MESSAGE_REACTION_REMOVE", event)
            return
        event |= {"member": self.member(person)} if "guild_id" in event else {}
        self.gateway.emit("MESSAGE_REACTION_ADD", event | {"message_author_id": post.raw["author"]["id"]})

    async def thread(self, channel: str, name: str, *, on: Post | None = None) -> None:
        thread = self.start_thread(self.channel(channel), name, str(on.id) if on else None)
        if on:
            self.publish(self.draft(thread, on.author, on, type=21))
        else:
            self.publish(self.draft(self.channel(channel), "admin", type=18, content=name))

    async def forum_post(self, forum: str, name: str, person: str, text: str, *, mention: bool) -> Post:
        thread = self.start_thread(self.channel(forum, FORUM), name)
        return await self.say(name, person, text, mention=mention, id=thread.id)

    def deny(self, channel: str, permissions: int) -> None:
        """Take permissions from the bot in one channel and its threads."""
        where = self.channel(channel)
        where.denied = permissions
        self.gateway.emit("CHANNEL_UPDATE", self.describe(where))

    async def command(
        self,
        channel: str,
        person: str,
        name: str,
        text: str = "",
        *,
        target: Post | None = None,
        file: tuple[str, bytes] | None = None,
    ) -> Interaction:
        """A context menu takes no text, so with a `target` it is typed into the modal that opens."""
        if target is None:
            data, given, offered = self._slash(name)
            if file:
                attachment, (slot,) = self.attach(*file), (o for o in offered if o["type"] == 11)
                given.append({"type": 11, "name": slot["name"], "value": attachment["id"]})
                data["resolved"] = {"attachments": {attachment["id"]: attachment}}
            picker = next((at for at, option in enumerate(offered) if option["type"] in (6, 9)), None)
            if picker is not None and (tag := re.search(r"<@(&?)(\d+)>", text)):
                given += _typed(offered[:picker], text[: tag.start()])
                # Discord lists options as they were filled in, which need not be their order.
                given += _typed(offered[picker:], text[tag.end() :])
                given.append({key: offered[picker][key] for key in ("type", "name")} | {"value": tag[2]})
                data["resolved"] = self._resolved(tag[2], is_role=bool(tag[1]))
            else:
                given += _typed(offered, text)
            return await self.interact(COMMAND, self.channel(channel), person, data)
        data = self._registered(COMMANDS[name].menu or f"a menu for /{name}", 3)
        data = {key: data[key] for key in ("id", "name", "type")} | {"target_id": str(target.id)}
        data["resolved"] = {"messages": {str(target.id): target.raw}}
        interaction = await self.interact(COMMAND, self.channel(channel), person, data)
        return await self.submit(person, text) if text and interaction.first_answer == MODAL else interaction

    async def suggestions(self, channel: str, person: str, name: str, *typed: str) -> list[str]:
        """What autocomplete offers while the last of `typed` is being typed."""
        data, given, offered = self._slash(name)
        filled = zip(offered, typed, strict=False)
        given += [{"type": 3, "name": o["name"], "value": v} for o, v in filled if o["type"] == 3]
        if not offered[len(typed) - 1].get("autocomplete"):
            raise ValueError(f"that option of /{name} has no autocomplete")
        given[-1]["focused"] = True
        interaction = await self.interact(AUTOCOMPLETE, self.channel(channel), person, data)
        return [choice["value"] for choice in interaction.data["choices"]]

    async def press(self, post: Post, caption: str, person: str) -> Interaction:
        actions = [action for label, action in post.buttons.items() if caption in label]
        if not actions or post.only_for not in (None, person):
            raise LookupError(f"{person} sees no {caption!r} among {list(post.buttons)}")
        data = {"component_type": 2, "custom_id": actions[0]}
        return await self.interact(PRESS, self.channels[post.channel], person, data, post)

    def modal_text(self, person: str) -> str:
        return self.modals[person].data["components"][0]["component"].get("value", "")

    async def submit(self, person: str, text: str) -> Interaction:
        opened = self.modals.pop(person)
        box = {"type": 4, "id": 2, "custom_id": opened.data["components"][0]["component"]["custom_id"]}
        label = {"type": 18, "id": 1, "component": box | {"value": text}}
        data = {"custom_id": opened.data["custom_id"], "components": [label]}
        return await self.interact(SUBMIT, opened.channel, person, data, opened.pressed)

    def _resolved(self, key: str, *, is_role: bool) -> dict:
        if is_role:
            return {"roles": {key: self.role(key)}}
        member = self.member(self.name_of(key)) | {"permissions": str(self.permissions(self.name_of(key)))}
        return {"users": {key: member.pop("user")}, "members": {key: member}}

    def _registered(self, name: str, kind: int) -> dict:
        for command in self.commands:
            if (command["name"], command["type"]) == (name, kind):
                return command
        raise LookupError(f"the bot has not registered {name}")

    def _slash(self, name: str) -> tuple[dict, list[dict], list[dict]]:
        """The interaction's data, the list in it that takes values, and the options on offer."""
        top, _, sub = name.partition(" ")
        command, given = self._registered(top, 1), []
        data = {"id": command["id"], "name": top, "type": 1, "options": given}
        if sub:
            command = {option["name"]: option for option in command["options"]}[sub]
            data["options"] = [{"type": 1, "name": sub, "options": given}]
        return data, given, command.get("options", [])


def _typed(offered: list[dict], text: str) -> list[dict]:
    """A word for each text option, and the rest for the last."""
    offered = [option for option in offered if option["type"] == 3]
    values = text.split(maxsplit=len(offered) - 1)
    if values and not offered:
        raise ValueError(f"there is no option for {text!r}")
    return [{"type": 3, "name": o["name"], "value": v} for o, v in zip(offered, values, strict=False)]
