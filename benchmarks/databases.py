"""A turn's cost, and backup and restore, with 100,000 messages stored.

    python -m benchmarks.databases

It runs on SQLite, or with FORKTALE_TEST_POSTGRES on that server, which must be on this machine.
"""

import asyncio
import contextlib
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.growth import BUDGET, InstantModel, Language, Story, Watched
from tests import databases
from tests.stage import Stage

TURNS = 200


def cpu_seconds(url):
    """This process's, and that of the server's processes which serve it."""
    if not databases.SERVER:
        return time.process_time()
    own = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name != ''"
    return time.process_time() + sum(
        sum(psutil.Process(*row).cpu_times()[:2]) for row in databases.query(url, own)
    )


async def command(folder, url, *arguments):
    (folder / "config.toml").write_text(f'[storage]\nurl = "{url}"\n[models.main]\nprovider = "mock"\n')
    began, peak = time.perf_counter(), 0
    program = Path(sys.executable).with_name("forktale")
    process = await asyncio.create_subprocess_exec(program, *arguments, cwd=folder)
    with contextlib.suppress(psutil.NoSuchProcess):
        while process.returncode is None:
            watched = psutil.Process(process.pid)
            peak, cpu = max(peak, watched.memory_info().rss), sum(watched.cpu_times()[:2])
            await asyncio.sleep(0.05)
    assert await process.wait() == 0
    print(f"  {time.perf_counter() - began:.1f} s, {cpu:.1f} s of its own CPU, {peak / 1e6:.0f} MB of memory")


async def measure(folder, count):
    language = Language(random.Random(1))
    model = InstantModel(lambda: language.prose(40))
    options = {"backends": model.backends, "platform": Watched(), "defaults": {"context_tokens": BUDGET}}
    async with Stage(folder, **options) as stage:
        story = Story(stage, model, language)
        await story.fill(count)
        before = cpu_seconds(stage.url)
        seconds = statistics.median([(await story.turn())[0] for _ in range(TURNS)])
        cpu = (cpu_seconds(stage.url) - before) / TURNS
        print(
            f"With {count:,} messages a turn takes {seconds * 1000:.1f} ms, and {cpu * 1000:.1f} ms of CPU."
        )
    return stage.url


async def main(folder):
    await measure(folder / "small", 100)
    url = await measure(folder / "large", 100_000)
    await command(folder, url, "backup", "all.backup")
    print(f"  {(folder / 'all.backup').stat().st_size / 1e6:.0f} MB on disk")
    await command(folder, databases.url(folder / "restored"), "restore", "all.backup")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        stack.callback(databases.finish)
        stack.enter_context(databases.dropping())
        asyncio.run(main(Path(name)))
