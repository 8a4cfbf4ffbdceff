"""The time to purge half of a 100,000-message story, and how long turns take meanwhile in another channel."""

import asyncio
import json
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.importing import chat, measure
from benchmarks.instant import InstantModel
from bot.context import indexing
from bot.session.scene import writing
from tests.bot.moderation.test_erasure import MARKER, on_disk
from tests.stage import Stage


async def main():
    lines = [json.loads(line) for line in chat().splitlines()]
    for line in lines[1::2]:
        line["mes"] += f" {MARKER}"
    data = "\n".join(map(json.dumps, lines)).encode()
    with tempfile.TemporaryDirectory() as folder:
        async with Stage(folder, backends=InstantModel(lambda: "And so on.").backends) as stage:
            await stage.import_file("admin", "chat.jsonl", data)
            with closing(sqlite3.connect(f"{folder}/forktale.db")) as sql, sql:
                sql.execute("UPDATE messages SET author_id = 'test:mira' WHERE role = 'user'")
            more = True
            while more:
                async with writing(stage.hub._core, stage.place) as scene:
                    more = await indexing.index_some(scene.tree, 1000)
            preview = await stage.command("admin", "/mod purge test:mira")
            began = time.process_time()
            print((await measure(stage, "purge", stage.press("admin", preview, "Erase"))).text)
            used = time.process_time() - began
            print(f"{used:.0f} s of CPU, with those turns; {on_disk(Path(folder))} traces in the files")


if __name__ == "__main__":
    asyncio.run(main())
