import pytest

from bot.formats.imported import Chat, Line
from tests.bot.formats.imports import as_json, as_lines, content_of, ignored_in, refusal_of

HEADER = {"user_name": "unused", "character_name": "unused", "chat_metadata": {"note_prompt": "Fog."}}


def said(name, text, *, by_person=True, **more):
    return Line(name=name, by_person=by_person, takes=(text,), **more)


async def test_a_sillytavern_chat_keeps_its_note_narration_and_hidden_lines():
    data = as_lines(
        HEADER,
        {"name": "Ana", "is_user": True, "mes": "One\u2028two"},
        {"mes": "Rain.", "extra": {"type": "narrator"}},
        {"name": "Ilse", "is_system": True, "mes": "Psst.", "extra": {"reasoning": "Hush."}},
    )
    lines = [
        said("Ana", "One\u2028two"),
        said("Narrator", "Rain.", by_person=False),
        said("Ilse", "Psst.", by_person=False, hidden=True, reasoning="Hush."),
    ]
    assert await content_of(data) == Chat(title="Saga", lines=lines, note="Fog.")


async def test_a_chat_may_lack_its_header_or_its_messages():
    message = {"name": "Ana", "is_user": "true", "mes": "Hi"}
    assert (await content_of(as_lines(message))).lines == [said("Ana", "Hi")]
    assert (await content_of(as_json([HEADER, message], indent=2))).lines == [said("Ana", "Hi")]
    assert (await content_of(as_lines(HEADER))).lines == []


@pytest.mark.parametrize(
    ("message", "takes", "chosen"),
    [
        ({"mes": "b", "swipes": ["a", "b"], "swipe_id": "1"}, ("a", "b"), 1),
        ({"mes": "edited", "swipes": ["a", "b"], "swipe_id": 0}, ("edited", "b"), 0),
        ({"mes": "c", "swipes": ["a", "b"], "swipe_id": 9}, ("a", "c"), 1),
        ({"mes": "b", "swipes": ["a", "b"], "swipe_id": None}, ("a", "b"), 1),
        ({"mes": None, "swipes": [None, "a", "b"], "swipe_id": 2}, ("a", "b"), 1),
        ({"mes": {"message": "b"}, "swipes": [{"message": "a"}, {"message": "b"}]}, ("a", "b"), 1),
    ],
)
async def test_swipes_become_takes(message, takes, chosen):
    (line,) = (await content_of(as_lines(HEADER, message))).lines
    assert (line.takes, line.chosen) == (takes, chosen)


async def test_a_telegram_export_gets_its_markdown_back():
    text = [
        {"type": "italic", "text": "waves "},
        "at ",
        {"type": "text_link", "text": "you", "href": "https://example.invalid"},
        {"type": "mention", "text": " @bo"},
    ]
    messages = [
        {"type": "service", "actor": "Ana", "text": ""},
        {"type": "message", "from": "Ana", "from_id": 1, "text": text},
        {"type": "message", "from": "Ana", "photo": "1.jpg", "text": ""},
        {"type": "message", "from": "Ferry", "from_id": "user2", "text": "Aboard."},
    ]
    chat = {"name": "Ferry", "type": "bot_chat", "id": 2, "messages": messages}
    lines = [
        said("Ana", "*waves* at [you](https://example.invalid) @bo"),
        said("Ferry", "Aboard.", by_person=False),
    ]
    assert await content_of(as_json(chat, indent=1)) == Chat(title="Ferry", lines=lines)
    assert await content_of(as_json({"chats": {"list": [chat]}})) == Chat(title="Ferry", lines=lines)
    assert "pictures" in await ignored_in(as_json(chat))
    assert "2 chats" in await refusal_of(as_json({"chats": {"list": [chat, chat]}}))


async def test_a_discord_export_keeps_bots_and_webhook_characters():
    messages = [
        {"type": "Reply", "content": "Hi", "author": {"name": "ana1", "nickname": "Ana", "isBot": False}},
        {"type": "ChannelPinnedMessage", "content": "Pinned a message.", "author": {"name": "ana1"}},
        {"type": "Default", "content": "Ho", "author": {"id": "9", "name": "Ilse", "isBot": True}},
        {
            "content": "",
            "embeds": [{"description": "17"}],
            "author": {"id": "9", "name": "Bo", "isBot": True},
        },
    ]
    chat = await content_of(as_json({"guild": {}, "channel": {"name": "ferry"}, "messages": messages}))
    lines = [said("Ana", "Hi"), said("Ilse", "Ho", by_person=False), said("Bo", "17", by_person=False)]
    assert chat == Chat(title="ferry", lines=lines)


@pytest.mark.parametrize(
    "value",
    [
        {"type": "risuChat", "data": {"message": [{"role": "user", "data": "Hi"}]}},
        {"histories": {"histories": [{"msgs": [{"text": "Hi", "src": {"is_human": True}}]}]}},
    ],
)
async def test_risu_and_character_ai_chats_are_read(value):
    assert (await content_of(as_json(value))).lines == [said("User", "Hi")]
