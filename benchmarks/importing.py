"""The time to import and export 100,000 messages, and how long turns take meanwhile in another channel."""

import asyncio
import json
import random
import statistics
import tempfile
import time

from benchmarks.instant import InstantModel
from bot.events import Place, Posted
from tests.stage import ListPlatform, Stage, person

MESSAGES = 100_000
ELSEWHERE = Place("test:other", "test:other")


def chat() -> bytes:
    """Every twentieth message has three takes."""
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 7))) for _ in range(5000)]
    lines = [{"chat_metadata": {}}]
    for number in range(MESSAGES):
        takes = [" ".join(rng.choices(words, k=18)) for _ in range(3 if number % 20 == 1 else 1)]
        line = {"name": "Wren" if number % 2 else "Mira", "is_user": not number % 2, "mes": takes[0]}
        lines.append(line | ({"swipes": takes, "swipe_id": 0} if len(takes) > 1 else {}))
    return "\n".join(map(json.dumps, lines)).encode()


async def measure(stage, name, work):
    began, turns = time.perf_counter(), []
    task = asyncio.create_task(work)
    while not task.done():
        due = time.perf_counter() + 0.05
        await asyncio.sleep(0.05)
        post = next(stage.platform.ids)
        await stage.hub.receive(
            Posted(place=ELSEWHERE, post=post, author=person("Ines"), text="On.", addressed=True)
        )
        await stage.hub.idle(ELSEWHERE)
        turns.append((time.perf_counter() - due) * 1000)
    answer = task.result()
    assert not answer.refused, answer.text
    print(
        f"{name:15} {time.perf_counter() - began:5.1f} s; {len(turns):3} turns elsewhere, "
        f"median {statistics.median(turns):4.0f} ms, longest {max(turns):4.0f} ms"
    )
    return answer


async def main():
    data, model = chat(), InstantModel(lambda: "And so on.")
    print(f"{MESSAGES:,} messages, {len(data) / 1e6:.1f} MB")
    with tempfile.TemporaryDirectory() as folder:
        async with Stage(folder, backends=model.backends, platform=ListPlatform(file_bytes=10**9)) as stage:
            await measure(stage, "import chat", stage.import_file("admin", "chat.jsonl", data))
            for format in ("md", "epub", "docx", "jsonl", "backup"):
                answer = await measure(stage, f"export {format}", stage.command("admin", f"/export {format}"))
            await measure(stage, "import backup", stage.import_file("admin", "backup", answer.file.data))


if __name__ == "__main__":
    asyncio.run(main())
