import asyncio
from collections.abc import Awaitable, Callable

from bot.models.interface import Model, Prompt, Reply, Turn

Connect = Callable[..., Awaitable[Model]]

OPENING = Prompt("You narrate.", [Turn("user", "Mira: We enter the cave.")])


async def ask(model: Model, prompt: Prompt = OPENING) -> Reply:
    reply = Reply()
    await model.stream(prompt, reply)
    return reply


async def stream_until(model: Model, text: str) -> tuple[asyncio.Task[None], Reply]:
    """Start a reply and return once it reads `text`."""
    reached = asyncio.Event()
    reply = Reply(on_text=lambda: reached.set() if reply.text == text else None)
    task = asyncio.create_task(model.stream(OPENING, reply))
    task.add_done_callback(lambda _: reached.set())
    await reached.wait()
    assert reply.text == text
    return task, reply


def story(*texts: str) -> list[Turn]:
    return [Turn("assistant" if index % 2 else "user", text) for index, text in enumerate(texts)]
