"""The real `forktale run` in a process of its own, against emulators on loopback."""

import asyncio
import signal
import sys
from pathlib import Path

import tomlkit

from tests.harness import Bot, until

ROOT = Path(__file__).resolve().parent.parent


class Process:
    """It takes the same `tables` as `Bot`. Its log gathers in one file, across restarts."""

    def __init__(self, chat, model, folder, **tables):
        self.chat, self.model, self.folder, self.child = chat, model, Path(folder), None
        self.tables = Bot(chat, model, folder, **tables).tables
        (self.folder / "config.toml").write_text(tomlkit.dumps(self.tables))

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        if self.child.returncode is None:
            await self.kill()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    async def launch(self):
        self.chat.connected = False
        program = ["-c", "from adapters.cli.main import app; app()", "run"]
        with (self.folder / "log").open("ab") as log:
            self.child = await asyncio.create_subprocess_exec(
                *(sys.executable, *program, "--config", self.folder / "config.toml"),
                cwd=ROOT,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    async def start(self):
        await self.launch()
        await until(lambda: self.chat.connected or self.child.returncode is not None, 60)
        assert self.child.returncode is None, self.log

    async def kill(self):
        self.child.kill()
        await self.child.wait()

    def terminate(self):
        self.child.send_signal(signal.SIGTERM)
