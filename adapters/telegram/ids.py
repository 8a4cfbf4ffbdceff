"""Telegram's chats, topics and senders as the core's ids, and back."""

from telegram import Chat, Message, User

from bot.events import Person, Place

PLATFORM = "telegram"


def space_of(chat: int) -> str:
    return f"{PLATFORM}:{chat}"


def place_of(chat: int, topic: int | None = None) -> Place:
    space = space_of(chat)
    private = chat > 0  # A private chat has its user's id; groups have negative ones.
    if topic is None:
        return Place(space, space, private=private)
    return Place(space, f"{space}:{topic}", parent=space, private=private)


def place_of_message(message: Message) -> Place:
    # Plain reply chains have a thread id too, and they are not channels.
    return place_of(message.chat.id, message.message_thread_id if message.is_topic_message else None)


def address_of(place: Place) -> tuple[int, int | None]:
    """The chat and the topic."""
    _, chat, *topic = place.channel.split(":")
    return int(chat), int(topic[0]) if topic else None


def person_of(sender: User | Chat, admin: bool = False) -> Person:
    """A `Chat` is an anonymous admin, or someone who posts as a channel."""
    if isinstance(sender, User):
        return Person(f"{PLATFORM}:{sender.id}", sender.full_name, admin, sender.is_bot)
    return Person(f"{PLATFORM}:{sender.id}", sender.effective_name or "Anonymous", admin, shared=True)
