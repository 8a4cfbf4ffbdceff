"""Against llama.cpp's real server: a story in a 2k window, and /context beside the server's own count."""

import asyncio
import contextlib
import re
import sqlite3
import tempfile
from pathlib import Path

from bot.models.local import Server, fetch_weights
from tests.stage import Stage
from tests.storyteller import prose

WINDOW = 2048
LINES = {
    "English": [
        "The caravan reached the salt flats at dawn, and the guide refused to go any further.",
        "I offer him my grandmother's silver compass if he will take us to the wells.",
        "Tobin counts the water skins and says that we have enough for three more days.",
    ],
    "Chinese": [
        "商队在黎明时分到达盐滩，向导却不肯再往前走了。",
        "我把祖母留下的银罗盘递给他，请他带我们去找水井。",
        "托宾数了数水囊，说剩下的水还够喝三天。",
    ],
    "Russian": [
        "На рассвете караван вышел к солончакам, и проводник отказался идти дальше.",
        "Я предлагаю ему бабушкин серебряный компас, если он отведёт нас к колодцам.",
        "Тобин пересчитывает бурдюки и говорит, что воды хватит ещё на три дня.",
    ],
}


@contextlib.asynccontextmanager
async def story(server, provider="custom", window=WINDOW):
    main = {"provider": provider, "model": "small", "api_key": server.api_key, "max_output_tokens": 48}
    main |= {"base_url": server.url + ("" if provider == "anthropic" else "/v1"), "context_window": window}
    with tempfile.TemporaryDirectory() as folder:
        async with Stage(folder, models={"main": main}) as stage:
            with contextlib.closing(sqlite3.connect(Path(folder, "forktale.db"))) as db:
                yield stage, db


async def say(stage, text, **options):
    await stage.say("Mira", text, wait=False, **options)
    await stage.hub.idle(stage.place)


async def endless(server, provider, window):
    async with story(server, provider, window) as (stage, db):
        await say(stage, "Read this.", files={"novel.txt": prose(22_000, 0).encode()})
        for turn in range(50):
            await say(stage, LINES["English"][turn % 3])
        replies, failed = db.execute(
            "SELECT count(*), sum(status = 'failed') FROM messages WHERE role = 'assistant'"
        ).fetchone()
        swaps = sum("Compacted" in post.view.note for post in stage.posts)
        print(f"{provider}, told {window}: {failed} of {replies} turns failed; {swaps} compactions.")


async def accuracy(server, language):
    """/context describes the next prompt, so it is held against a request that adds almost nothing."""
    async with story(server) as (stage, db):
        errors = []
        for turn in range(6):
            await say(stage, LINES[language][turn % 3])
            shown = re.search(r"([\d,]+) of", (await stage.command("Mira", "/context")).text)[1]
            await say(stage, "+")
            query = "SELECT input_tokens FROM usage WHERE message_id IS NOT NULL ORDER BY id DESC"
            errors.append(int(shown.replace(",", "")) / db.execute(query).fetchone()[0] - 1)
        print(f"{language}: /context is off by {', '.join(f'{error:+.1%}' for error in errors)}")


async def main():
    server = await Server.start(await fetch_weights("SmolLM2-135M-Instruct"), WINDOW)
    try:
        for language in LINES:
            await accuracy(server, language)
        for provider, window in (("custom", WINDOW), ("custom", 2 * WINDOW)):
            await endless(server, provider, window)
    finally:
        await server.close()


if __name__ == "__main__":
    asyncio.run(main())
