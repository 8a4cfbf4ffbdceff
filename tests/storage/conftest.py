import asyncio
import contextlib
import sys

import pytest

from storage.database import Database
from tests import databases


@pytest.fixture
def url(tmp_path):
    return databases.url(tmp_path)


@pytest.fixture
async def database(url):
    async with contextlib.aclosing(await Database.open(url)) as opened:
        yield opened


@pytest.fixture
def start(tmp_path):
    """Start `forktale` on a database, in a process of its own."""
    configs = {}

    async def start(url, *arguments, cwd=tmp_path):
        config = configs.setdefault(url, tmp_path / f"config{len(configs)}.toml")
        if not config.exists():
            config.write_text(f'[storage]\nurl = "{url}"\n[models.main]\nprovider = "mock"\n')
            config.chmod(0o600)
        program = [sys.executable, "-c", "from adapters.cli.main import app; app()"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        return await asyncio.create_subprocess_exec(
            *program, *arguments, "--config", config, cwd=cwd, **pipes
        )

    return start


@pytest.fixture
def forktale(start):
    """Run it to its end, and return all that it printed."""

    async def run(url, *arguments, status=0, **options):
        process = await start(url, *arguments, **options)
        printed = b"".join(await process.communicate(b"")).decode()
        assert process.returncode == status, printed
        return printed

    return run
