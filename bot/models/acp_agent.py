"""An outside agent that speaks the Agent Client Protocol, runs its own tools and keeps its own history."""

import asyncio
import re
import shutil
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

import acp
from acp import schema
from platformdirs import user_data_path
from pydantic import ValidationError

from bot.errors import SetupError
from bot.models import acp_history
from bot.models.acp_failures import AgentFailure, Trouble, hider
from bot.models.acp_history import Seen
from bot.models.acp_process import EXIT_GRACE, AgentProcess
from bot.models.acp_turn import AgentTurn
from bot.models.interface import Ending, Image, Prompt, Reply
from bot.models.settings import ModelSettings

ENDINGS: Final = {
    "end_turn": Ending.DONE,
    "max_tokens": Ending.LENGTH,
    "max_turn_requests": Ending.LENGTH,
    "refusal": Ending.REFUSED,
}
CANCEL_GRACE: Final = 10.0


class StoryFolder:
    """Where the agent works on one story, and beside it a mark that says its session is at rest.

    The stored memory cannot say so: it is out of date during a turn, and after a crash in one.
    """

    def __init__(self, root: Path, key: str) -> None:
        name = key if re.fullmatch("[0-9a-z]{1,64}", key) else acp_history.digest(key)
        self.path, self._mark = root / name, root / f"{name}.resting"
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.mkdir(mode=0o700, exist_ok=True)

    def claim(self, seen: Seen) -> bool:
        """True only once, and only if the session is exactly as `seen` describes it."""
        with suppress(OSError):
            if self._mark.read_bytes() == seen.model_dump_json().encode():
                self._mark.unlink()
                return True
        return False

    def release(self, seen: Seen) -> None:
        with suppress(OSError):  # Without the mark, the next turn sends the whole story.
            self._mark.write_bytes(seen.model_dump_json().encode())


class AcpAgent:
    def __init__(self, name: str, settings: ModelSettings) -> None:
        if not settings.command:
            raise SetupError(f'[models.{name}] names no command; add one, such as command = "opencode".')
        path = settings.env["PATH"].get_secret_value() if "PATH" in settings.env else None
        program = shutil.which(settings.command, path=path)
        if not program:
            raise SetupError(
                f'[models.{name}] names the command "{settings.command}", which was not found; '
                "install it, or give its full path, and put its arguments in args."
            )
        self._name, self._settings, self._program = name, settings, str(Path(program).absolute())
        # Not under the working directory: agents treat an enclosing checkout, config and all, as theirs.
        root = settings.folder or user_data_path("forktale", appauthor=False) / "agents"
        self._root = root.expanduser().absolute()
        self._hide = hider(settings.env)
        self._agent: AgentProcess | None = None
        self._starting = asyncio.Lock()
        self._busy = 0
        self._idle: asyncio.TimerHandle | None = None
        self._chores: set[asyncio.Task[None]] = set()

    @property
    def connected(self) -> bool:
        return self._agent is not None and self._agent.alive

    async def stream(self, prompt: Prompt, reply: Reply) -> None:
        self._busy += 1
        if self._idle:
            self._idle.cancel()
        try:
            await self._answer(prompt, reply)
        except AgentFailure as failure:
            raise failure.explain(self._name, self._hide) from None
        finally:
            self._busy -= 1
            if self._agent and not self._busy:
                loop = asyncio.get_running_loop()
                self._idle = loop.call_later(self._settings.keep_alive, self._stop)

    async def window(self) -> int | None:
        return None

    async def close(self) -> None:
        if self._chores:
            # A stop must reach the agent first: only it can end commands that left its process group.
            await asyncio.wait(self._chores, timeout=EXIT_GRACE)
        async with self._starting:
            if self._idle:
                self._idle.cancel()
            self._stop()
        await asyncio.gather(*self._chores)

    async def _answer(self, prompt: Prompt, reply: Reply) -> None:
        if not prompt.aside:
            reply.memory = {}  # Unless the turn ends well, nobody knows what the agent kept of it.
        try:
            folder = StoryFolder(self._root, prompt.cache_key)
        except OSError as error:
            raise AgentFailure(Trouble.NO_FOLDER, error.strerror or "") from None
        seen = None if prompt.aside else Seen.read(prompt.memory)
        seen = seen if seen and folder.claim(seen) else None
        for last_try in (False, True):
            agent = await self._running()
            turn = AgentTurn(reply, self._hide, may_ask=not prompt.aside)
            try:
                session, text, images = await self._prepare(agent, prompt, seen, folder.path)
                seen = None  # From here on the session may hold the new message.
                reply.ending = await self._converse(agent, session, turn, text, images)
                break
            except ConnectionError:
                await agent.close()
                if turn.heard or last_try:
                    raise AgentFailure(Trouble.DIED) from None
            except acp.RequestError as error:
                raise AgentFailure.reported(error.code, str(error), error.data) from None
            except ValidationError:
                raise AgentFailure(Trouble.FAILED, "it sent an answer of an unknown shape") from None
        # An agent forgets a message that it refused, but the story does not.
        if prompt.aside or reply.ending is Ending.REFUSED:
            self._later(agent.discard(session))
        else:
            seen = Seen.after(session, prompt, reply.text)
            folder.release(seen)
            reply.memory = seen.model_dump()

    async def _running(self) -> AgentProcess:
        async with self._starting:
            if not (self._agent and self._agent.alive):
                if self._agent:
                    await self._agent.close()
                try:
                    self._agent = await AgentProcess.start(
                        self._program, self._settings, self._root, self._hide
                    )
                except acp.RequestError as error:
                    raise AgentFailure.reported(error.code, str(error), error.data) from None
            return self._agent

    async def _prepare(
        self, agent: AgentProcess, prompt: Prompt, seen: Seen | None, folder: Path
    ) -> tuple[str, str, list[Image]]:
        if seen:
            if (news := seen.news(prompt)) and await agent.reopen(seen.session, folder):
                turn, note = news
                return seen.session, *acp_history.follow_up(turn, [note, prompt.tail], sees=agent.sees)
            self._later(agent.discard(seen.session))
        return await agent.new_session(folder), *acp_history.seed(prompt, sees=agent.sees)

    async def _converse(
        self, agent: AgentProcess, session: str, turn: AgentTurn, text: str, images: list[Image]
    ) -> Ending:
        blocks: list[Any] = [schema.TextContentBlock(text=text)]
        blocks += [schema.ImageContentBlock(data=i.encoded, mime_type=i.media_type) for i in images]
        agent.turns[session] = turn
        turn.begin()
        asking = asyncio.create_task(agent.connection.prompt(session_id=session, prompt=blocks))
        try:
            while not asking.done():
                if (left := self._settings.idle_timeout - turn.silence) <= 0:
                    raise AgentFailure(Trouble.SILENT)
                await asyncio.wait([asking], timeout=left)
            if not (ending := ENDINGS.get(asking.result().stop_reason)):
                raise AgentFailure(Trouble.FAILED, "it cancelled its own reply")
            turn.finish()
            return ending
        except BaseException:
            self._later(self._abandon(agent, session, asking))
            raise
        finally:
            del agent.turns[session]
            turn.close()

    async def _abandon(self, agent: AgentProcess, session: str, asking: asyncio.Task[Any]) -> None:
        try:
            async with asyncio.timeout(min(CANCEL_GRACE, self._settings.idle_timeout)):
                with suppress(ConnectionError):
                    if not asking.done():
                        await agent.connection.cancel(session_id=session)
                await asyncio.wait([asking])
        except TimeoutError:
            await agent.close()  # It may still be running tools, with nobody watching.
        await asyncio.gather(asking, return_exceptions=True)
        await agent.discard(session)

    def _stop(self) -> None:
        if agent := self._agent:
            self._agent = None
            self._later(agent.close())

    def _later(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
