"""Wait for what the people in a chat would see."""

from tests.harness import until


def ours(chat, channel):
    return [post for post in chat.posts(channel) if post.ours]


async def shown(chat, channel, words):
    """The bot's post that has these words and is no longer streaming."""

    def find():
        return next((p for p in ours(chat, channel) if words in p.text and "⏹" not in p.buttons), None)

    return await until(find)


async def handled(chat):
    """Until the bot has acknowledged every update."""
    await until(lambda: not chat.updates.waiting)


def calls(chat, method):
    return [parameters for name, parameters in chat.calls if name == method]


def last_turn(model):
    return model.requests[-1].turns[-1][1]
