"""Who asks for a command, and whom it is about."""

from dataclasses import replace

from telegram import Chat, ChatMember, ChatMemberUpdated, Message, User

from adapters.telegram import ids, reading
from adapters.telegram.admins import Admins
from adapters.telegram.transport import Api
from adapters.telegram.usernames import Usernames
from bot.commands.catalogue import find
from bot.events import Person, Place, Request
from bot.hub import Hub

_ADMINS = (ChatMember.OWNER, ChatMember.ADMINISTRATOR)


def is_inside(member: ChatMember) -> bool:
    return member.status not in (ChatMember.LEFT, ChatMember.BANNED) and getattr(member, "is_member", True)


class People:
    def __init__(self, api: Api, hub: Hub) -> None:
        self.admins = Admins(api)
        self.usernames = Usernames(api)
        self._hub = hub

    async def request(self, place: Place, sender: User | Chat, receipt: str) -> Request:
        person = await self._person(ids.address_of(place)[0], sender)
        if place.private and (entry := self._hub.came_from(person.id)):
            group, there = entry
            if there.admin and not await self.admins.include(ids.address_of(group)[0], sender):
                self._hub.rights_lost(group.space, person.id)
        return Request(place=place, person=person, receipt=receipt)

    async def aim(self, request: Request, message: Message, name: str, text: str) -> tuple[Request, str]:
        """Add the post that a command replies to. A mention in a person's place outranks it, as an id."""
        chat = message.chat.id
        if (mention := reading.first_mention(message)) and _takes_person(name, mention.before):
            entry = self._hub.came_from(request.person.id) if request.place.private else None
            chat = ids.address_of(entry[0])[0] if entry else chat
            meant = mention.user or await self.usernames.find(chat, mention.words.removeprefix("@"))
            if meant is None:
                return request, f"{mention.before} {mention.words} {mention.after}".strip()
            person = await self._person(chat, meant)
            return replace(request, target_author=person), f"{mention.before} {person.id} {mention.after}"
        reply = reading.replied_to(message)
        # Each comment on a channel's post is a reply to it, meant or not.
        if reply is None or reply.is_automatic_forward:
            return request, text
        writer = reply.sender_chat or reply.from_user
        author = await self._person(chat, writer) if writer else None
        return replace(request, target=reply.id, target_author=author), text

    async def changed(self, change: ChatMemberUpdated) -> None:
        """Someone joined or left a group, or has other rights there."""
        was_admin, now = change.old_chat_member.status in _ADMINS, change.new_chat_member
        if was_admin or now.status in _ADMINS:
            self.admins.forget(change.chat.id)
        if not is_inside(now) or (was_admin and now.status not in _ADMINS):
            self._hub.rights_lost(ids.space_of(change.chat.id), ids.person_of(now.user).id)

    async def _person(self, chat: int, sender: User | Chat) -> Person:
        return ids.person_of(sender, await self.admins.include(chat, sender))


def _takes_person(name: str, before: str) -> bool:
    """Whether a person can follow these words. One named later, as in a reason, is only text."""
    if (found := find(name, before)) is None:
        return False
    command, typed = found
    return any(option.kind.startswith("person") for option in command.options[len(typed.split()) :])
