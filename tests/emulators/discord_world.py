"""Discord's servers with their people, channels and posts, and the payloads that describe them."""

import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.emulators import discord_rules as rules
from tests.emulators.chat import Post
from tests.emulators.discord_gateway import Gateway

TOKEN = "MTIzNDU2Nzg5.emulated.s3cr3t-of-the-discord-bot"
BOT_NAME = "Forktale"
BOT, GUILD, BOT_ROLE, ADMIN_ROLE, OWNER = (str(700_000_000_000_000_000 + n) for n in range(1, 6))
HELPER_ROLE = "700000000000000006"
TEXT, PRIVATE, THREAD, FORUM = 0, 1, 11, 15
_BASICS = rules.VIEW_CHANNEL | rules.SEND_MESSAGES | rules.READ_HISTORY | rules.SEND_IN_THREADS
_BOT_EXTRAS = rules.MANAGE_MESSAGES | rules.CREATE_THREADS | rules.MANAGE_WEBHOOKS


def timestamp() -> str:
    return datetime.now(UTC).isoformat()


def server_id(number: int) -> str:
    """Consecutive numbers fall to consecutive shards."""
    return str(int(GUILD) + (number << 22))


@dataclass(eq=False)
class Channel:
    id: str
    name: str
    type: int
    parent: "Channel | None" = None
    archived: bool = False
    locked: bool = False
    nsfw: bool = False
    denied: int = 0  # Permissions that the bot lacks here.
    posts: list[Post] = field(default_factory=list)

    @property
    def guild(self) -> str:
        """A channel named as in "2/hall" is in another server, of those that `add_servers` made."""
        number, slash, _ = (self.parent or self).name.partition("/")
        return server_id(int(number)) if slash and number.isdecimal() else GUILD

    @property
    def address(self) -> dict:
        return {"channel_id": self.id} | ({} if self.type == PRIVATE else {"guild_id": self.guild})

    def allows(self, permission: int) -> bool:
        return not (self.parent or self).denied & permission


class World:
    def __init__(self) -> None:
        self.url = ""
        self.connected = False
        self.gateway = Gateway(TOKEN, self._greet)
        self.commands: list[dict] = []
        self.channels: dict[str, Channel] = {}
        self.nicknames: dict[str, str] = {}
        self.roles: dict[str, set[str]] = {BOT_NAME: {BOT_ROLE}, "admin": {ADMIN_ROLE}}
        self.servers = [GUILD]  # Those that the bot is in. Any other is always unavailable.
        self._available = {GUILD}
        self.files: dict[str, bytes] = {}
        self.reactions: set[tuple[int, str, str]] = set()  # Post, emoji, user id.
        self._users = {BOT_NAME: BOT}
        self._last_id = 0

    def mint(self) -> str:
        self._last_id = max(self._last_id + 1, (time.time_ns() // 10**6 - 1_420_070_400_000) << 22)
        return str(self._last_id)

    def add_servers(self, count: int) -> None:
        """Before the bot connects."""
        self.servers = [server_id(number) for number in range(count)]
        self._available = set(self.servers)

    def channel(self, name: str, kind: int = TEXT) -> Channel:
        if name not in self.channels:
            self.channels[name] = Channel(self.mint(), name, PRIVATE if name.startswith("@") else kind)
            if not name.startswith("@"):
                self.gateway.emit("CHANNEL_CREATE", self.describe(self.channels[name]))
        return self.channels[name]

    def start_thread(self, parent: Channel, name: str, thread_id: str | None = None) -> Channel:
        thread = self.channels[name] = Channel(thread_id or self.mint(), name, THREAD, parent)
        self.gateway.emit("THREAD_CREATE", self.describe(thread) | {"newly_created": True})
        return thread

    def set_archived(self, thread: Channel, archived: bool) -> None:
        if thread.archived != archived:
            thread.archived = archived
            self.gateway.emit("THREAD_UPDATE", self.describe(thread))

    def user(self, name: str) -> dict:
        if name not in self._users:
            self._users[name] = self.mint()
        user = {"id": self._users[name], "username": name.lower(), "global_name": name, "discriminator": "0"}
        user |= {"avatar": None, "public_flags": 0, "flags": 0, "primary_guild": None}
        return user | ({"bot": True} if name == BOT_NAME else {})

    def member(self, name: str) -> dict:
        roles = sorted(self.roles.get(name, ()))
        member = {"user": self.user(name), "nick": self.nicknames.get(name), "roles": roles, "flags": 0}
        return member | {"joined_at": "2025-05-05T00:00:00+00:00", "deaf": False, "mute": False}

    def permissions(self, name: str) -> int:
        return _BASICS | (rules.MANAGE_SERVER if ADMIN_ROLE in self.roles.get(name, ()) else 0)

    def name_of(self, user_id: str) -> str:
        return next(name for name, key in self._users.items() if key == user_id)

    def set_admin(self, person: str, admin: bool) -> None:
        held = self.roles.setdefault(person, set())
        (held.add if admin else held.discard)(ADMIN_ROLE)

    def set_present(self, channel: str, present: bool) -> None:
        self.servers = [each for each in self.servers if each != GUILD] + [GUILD] * present
        if present:
            self.gateway.emit("GUILD_CREATE", {k: v for k, v in self._guild().items() if k != "unavailable"})
        else:
            self.gateway.emit("GUILD_DELETE", {"id": GUILD})

    def describe(self, channel: Channel) -> dict:
        last = next((str(post.id) for post in reversed(channel.posts) if not post.only_for), None)
        data = {"id": channel.id, "type": channel.type, "flags": 0, "last_message_id": last}
        if channel.type == PRIVATE:
            return data | {"recipients": [self.user(channel.name[1:])]}
        data |= {"guild_id": channel.guild, "name": channel.name}
        if channel.parent is None:
            overwrite = {"id": BOT, "type": 1, "allow": "0", "deny": str(channel.denied)}
            return data | {"position": 0, "nsfw": channel.nsfw, "permission_overwrites": [overwrite]}
        state = {"archived": channel.archived, "locked": channel.locked, "auto_archive_duration": 1440}
        return data | {
            "parent_id": channel.parent.id,
            "owner_id": OWNER,
            "thread_metadata": state | {"archive_timestamp": timestamp()},
            "message_count": len(channel.posts),
            "total_message_sent": len(channel.posts),
            "member_count": 1,
        }

    def describe_application(self) -> dict:
        data = {"id": BOT, "name": BOT_NAME, "description": "", "owner": self.user("admin"), "verify_key": ""}
        data |= {"flags": 0, "flags_new": "0", "bot_public": False, "bot_require_code_grant": False}
        data |= {"explicit_content_filter": 0, "redirect_uris": [], "eligible_oauth2_scopes": []}
        data |= {f"approximate_{what}_count": 1 for what in ("guild", "user_install", "user_authorization")}
        unset = ("icon", "type", "team", "interactions_endpoint_url", "role_connections_verification_url")
        return data | dict.fromkeys(unset)

    def attach(self, name: str, data: bytes) -> dict:
        key = self.mint()
        self.files[key] = data
        url = f"{self.url}/attachments/{key}/{name}?hm=signature"
        return {"id": key, "filename": name, "size": len(data), "url": url, "proxy_url": url}

    def draft(self, channel: Channel, author: str, reply_to: Post | None = None, **fields: object) -> Post:
        """A post that nobody has seen yet."""
        raw = {"id": self.mint(), "channel_id": channel.id, "type": 0, "author": self.user(author)}
        raw |= {key: [] for key in ("attachments", "components", "embeds", "mentions", "mention_roles")}
        raw |= {"content": "", "flags": 0, "mention_everyone": False, "pinned": False, "tts": False}
        raw |= {"timestamp": timestamp(), "edited_timestamp": None}
        if reply_to:
            quoted = {key: value for key, value in reply_to.raw.items() if key != "referenced_message"}
            reference = self.channels[reply_to.channel].address | {"type": 0, "message_id": str(reply_to.id)}
            raw |= {"type": 19, "message_reference": reference, "referenced_message": quoted}
        raw |= fields
        quotes = reply_to.id if reply_to else None
        return Post(int(raw["id"]), channel.name, author, author == BOT_NAME, quotes=quotes, raw=raw)

    def type_in(self, post: Post, content: str) -> None:
        named = set(re.findall(r"<@!?(\d+)>", content))
        post.raw["content"] = content.strip()
        post.raw["mentions"] = [self.user(name) for name, key in self._users.items() if key in named]
        post.raw["mention_roles"] = re.findall(r"<@&(\d+)>", content)

    def posts(self, channel: str) -> list[Post]:
        known = self.channels.get(channel)
        return [post for post in known.posts if not post.deleted] if known else []

    def publish(self, post: Post) -> Post:
        """Show a new post, or the new state of an old one."""
        channel, raw = self.channels[post.channel], post.raw
        post.text = rules.as_seen(raw["content"])
        post.buttons = {b["label"]: b["custom_id"] for row in raw["components"] for b in row["components"]}
        new = post not in channel.posts
        if new:
            channel.posts.append(post)
        if post.only_for:
            return post
        if new:
            self.set_archived(channel, False)
        event = raw | channel.address
        if channel.type != PRIVATE and "webhook_id" not in raw:
            event["member"] = {k: v for k, v in self.member(post.author).items() if k != "user"}
        self.gateway.emit("MESSAGE_CREATE" if new else "MESSAGE_UPDATE", event)
        return post

    def withdraw(self, post: Post) -> None:
        post.deleted = True
        if not post.only_for:
            self.gateway.emit("MESSAGE_DELETE", self.channels[post.channel].address | {"id": str(post.id)})

    def reaction_event(self, post: Post, emoji: str, user_id: str) -> dict:
        event = {"message_id": str(post.id), "user_id": user_id, "emoji": {"id": None, "name": emoji}}
        return event | self.channels[post.channel].address | {"burst": False, "type": 0}

    def _greet(self, session) -> None:
        ready = {"v": 10, "user": self.user(BOT_NAME), "application": {"id": BOT, "flags": 0}}
        ready |= {"session_id": session.id, "resume_gateway_url": self.gateway_url}
        servers = list(filter(session.covers, self.servers))
        session.send("READY", ready | {"guilds": [{"id": each, "unavailable": True} for each in servers]})
        for server in servers:
            if server in self._available:
                session.send("GUILD_CREATE", self._guild(server))
        self.connected = bool(self.commands)

    @property
    def gateway_url(self) -> str:
        return f"ws{self.url.removeprefix('http')}/gateway"

    def role(self, role_id: str) -> dict:
        return next(role for role in self._guild()["roles"] if role["id"] == role_id)

    def _guild(self, server: str = GUILD) -> dict:
        channels = [each for each in self.channels.values() if each.guild == server]
        return {
            "id": server,
            "name": "The Guild",
            "owner_id": OWNER,
            "unavailable": False,
            "members": [self.member(BOT_NAME)],
            "channels": [self.describe(each) for each in channels if each.type in (TEXT, FORUM)],
            "threads": [self.describe(each) for each in channels if each.parent and not each.archived],
            "roles": [
                {"id": server, "name": "@everyone", "permissions": str(_BASICS)},
                {"id": ADMIN_ROLE, "name": "Wardens", "permissions": str(rules.MANAGE_SERVER)},
                {"id": HELPER_ROLE, "name": "Helpers", "permissions": "0"},
                {"id": BOT_ROLE, "name": BOT_NAME, "permissions": str(_BOT_EXTRAS), "tags": {"bot_id": BOT}},
            ],
        }
