"""Telegram for tests: what people do in its apps. `telegram_api` is the half that a bot talks to."""

import asyncio
import itertools
import time

from tests.emulators import telegram_rules as rules
from tests.emulators.chat import Post
from tests.emulators.telegram_api import BOT, TOKEN, BotApi, Chat

MENTION = f"@{BOT['username']}"
ANONYMOUS = {"id": 1087968824, "is_bot": True, "first_name": "Group", "username": "GroupAnonymousBot"}


class TelegramEmulator(BotApi):
    """Meets `ChatEmulator`. The person "anonymous" is an admin who posts in the group's name."""

    def __init__(self, limits: bool = True) -> None:
        super().__init__(limits)
        self._serial = itertools.count(1)

    def config(self) -> dict:
        return {"token": TOKEN, "api_url": self.url}

    def person_id(self, person: str) -> str:
        return f"telegram:{self._user(person)['id']}"

    def mention(self, person: str) -> str:
        return f"@{self._user(person)['username']}"

    def set_admin(self, person: str, admin: bool) -> None:
        """In every group. Only a bot that is an admin is told."""
        (self.admins.add if admin else self.admins.discard)(person)
        old, new = (self._member(self._user(person), each) for each in (not admin, admin))
        for chat in self._chats.values():
            if chat.raw["type"] != "private" and self.bot_is_admin:
                self._change_member("chat_member", chat, old, new)

    def set_present(self, channel: str, present: bool) -> None:
        """In a private chat, the person unblocks or blocks the bot."""
        chat = self._open(channel)
        chat.has_bot = present
        states = [self._member(BOT, False), {"status": "kicked", "user": BOT, "until_date": 0}]
        self._change_member("my_chat_member", chat, states[present], states[not present])

    def _change_member(self, kind: str, chat: Chat, old: dict, new: dict) -> None:
        change = {"chat": chat.raw, "from": self._user("admin"), "date": int(time.time())}
        self.updates.push(kind, change | {"old_chat_member": old, "new_chat_member": new})

    def posts(self, channel: str) -> list[Post]:
        return [post for post in self._history[channel] if not post.deleted]

    def styles(self, post: Post) -> list[tuple[str, str]]:
        """Each piece of formatting in a post, with the text that it covers."""
        marks = [mark for mark in post.raw.get("entities", []) if mark["type"] in rules.STYLES]
        return [(mark["type"], rules.covered(post.text, mark)) for mark in marks]

    def flood(self, channel: str, seconds: int) -> None:
        self._flood.armed[self._open(channel).raw["id"]] = seconds

    async def say(
        self, channel, person, text, *, mention=True, reply_to=None, file=None, bot=False, styles=(), **fields
    ) -> Post:
        """`styles` are (entity type, the words it covers); `fields` go into the message as they are.

        A file whose name ends in ".jpg" is sent as a photo.
        """
        chat = self._open(channel)
        if mention and chat.raw["type"] != "private":
            text = f"{MENTION} {text}".rstrip()
        sender = self._user(person) | {"is_bot": bot}
        if person == "anonymous":
            sender, fields = ANONYMOUS, fields | {"sender_chat": chat.raw}
        post = self._new_message(channel, sender, reply_to, **fields, **self._attach(file))
        self._type(post, text, styles)
        self._history[channel].append(post)
        self.updates.push("message", post.raw)
        return post

    async def paste(self, channel, person, text, *, mention=True) -> list[Post]:
        """Send a long text as the apps do: in pieces cut at spaces, with nothing to link them."""
        pieces: list[Post] = []
        while text:
            cut = len(text) if len(text) <= 4000 else text.rindex(" ", 0, 4000)
            pieces.append(await self.say(channel, person, text[:cut], mention=mention and not pieces))
            text = text[cut:].lstrip()
            await asyncio.sleep(0.05)
        return pieces

    async def album(self, channel, person, files, caption, *, caption_on=0) -> list[Post]:
        """One update for each file. Only the item with the caption mentions the bot."""
        group, items = str(next(self._serial)), []
        for index, file in enumerate(files):
            text = caption if index == caption_on else ""
            items.append(
                await self.say(channel, person, text, mention=bool(text), file=file, media_group_id=group)
            )
            await asyncio.sleep(0.02)
        return items

    async def rich(self, channel, person, blocks) -> Post:
        return await self.say(channel, person, "", mention=False, rich_message={"blocks": blocks})

    async def command(self, channel, person, name, text="", *, target=None, file=None) -> None:
        await self.say(channel, person, f"/{name} {text}".rstrip(), mention=False, reply_to=target, file=file)

    async def press(self, post, caption, person) -> None:
        actions = [action for label, action in post.buttons.items() if caption in label]
        assert actions, f"no {caption!r} among {list(post.buttons)}"
        query = {"id": str(next(self._serial)), "from": self._user(person), "chat_instance": post.channel}
        self.unanswered[query["id"]] = person
        self.updates.push("callback_query", query | {"message": post.raw, "data": actions[0]})

    async def react(self, post, emoji, person) -> None:
        """Add a reaction to those that the person has there. A second tap takes it back."""
        user = self._user(person)
        old = self.reactions[post, user["id"]]
        new = self.reactions[post, user["id"]] = (
            [e for e in old if e != emoji] if emoji in old else [*old, emoji]
        )
        change = {"chat": post.raw["chat"], "message_id": post.id, "user": user, "date": int(time.time())}
        for key, emojis in (("old_reaction", old), ("new_reaction", new)):
            change[key] = [{"type": "emoji", "emoji": each} for each in emojis]
        if self.bot_is_admin or post.raw["chat"]["type"] == "private":
            self.updates.push("message_reaction", change)

    async def edit(self, post, text) -> None:
        self._type(post, f"{MENTION} {text}" if post.text.startswith(MENTION) else text)
        post.raw["edit_date"] = int(time.time())
        self.updates.push("edited_message", post.raw)

    async def delete(self, post) -> None:
        """No bot hears of it."""
        post.deleted = True

    async def thread(self, channel, name, *, on=None) -> None:
        """Topics do not start from a post, so `on` changes nothing."""
        chat = self._open(channel)
        if chat.raw["type"] == "supergroup":
            chat.raw["is_forum"] = True
        self.updates.push("message", self._new_topic(chat, name, self._user("admin")).raw)

    def basic_group(self, channel: str) -> None:
        """Create `channel` as the kind of group that `migrate` can upgrade."""
        self._add_chat(channel, {"id": -4000 - next(self._serial), "type": "group", "title": channel})

    async def migrate(self, channel: str) -> None:
        """Upgrade to a supergroup, which has a new id and numbers its messages from 1 again."""
        old, _ = self._channels.pop(channel)
        new = self._open(channel)
        self._channels[channel] = (old, None)
        last = self._new_message(channel, self._user("admin"), migrate_to_chat_id=new.raw["id"])
        self._channels[channel], old.moved_to = (new, None), new.raw["id"]
        first = self._new_message(channel, self._user("admin"), migrate_from_chat_id=old.raw["id"])
        self.updates.push("message", last.raw)
        self.updates.push("message", first.raw)

    def _open(self, channel: str) -> Chat:
        if channel in self._channels:
            return self._channels[channel][0]
        if channel.startswith("@"):
            user = self._user(channel[1:])
            return self._add_chat(channel, {"id": user["id"], "type": "private", "first_name": channel[1:]})
        raw = {"id": -1002000000000 - next(self._serial), "type": "supergroup", "title": channel}
        return self._add_chat(channel, raw)

    def _add_chat(self, channel: str, raw: dict) -> Chat:
        chat = self._chats[raw["id"]] = Chat(raw, {None: channel})
        self._channels[channel] = (chat, None)
        return chat

    def _attach(self, file: tuple[str, bytes] | None) -> dict:
        if not file:
            return {}
        name, data = file
        if name.endswith(".jpg"):
            sizes = [(90, b"thumbnail"), (1280, data)]
            return {"photo": [self._keep(body) | {"width": side, "height": side} for side, body in sizes]}
        return {"document": self._keep(data) | {"file_name": name}}

    def _keep(self, data: bytes) -> dict:
        self._files.append(data)
        index = str(len(self._files) - 1)
        return {"file_id": index, "file_unique_id": index, "file_size": len(data)}

    def _type(self, post: Post, text: str, styles=()) -> None:
        attached = "photo" in post.raw or "document" in post.raw
        assert rules.width(text) <= (1024 if attached else rules.MAX_TEXT), (
            "too long for one post: use paste()"
        )
        given = [rules.entity(kind, text, text.index(w), text.index(w) + len(w)) for kind, w in styles]
        for mark in given:
            if mark["type"] == "text_mention":
                mark["user"] = self._user(rules.covered(text, mark))
        keys = ("caption", "caption_entities") if attached else ("text", "entities")
        content = dict(zip(keys, (text, rules.with_detected(text, given)), strict=True))
        post.raw = {key: value for key, value in (post.raw | content).items() if value}
        post.text = text
