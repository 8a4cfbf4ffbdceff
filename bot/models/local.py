"""A model on this machine: llama.cpp's server in a child process, spoken to as any other chat server."""

import asyncio
import json
import secrets
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final, Self

from platformdirs import user_cache_path

from bot.errors import SetupError
from bot.models.chat_completions import ChatCompletions
from bot.models.interface import ModelError, Prompt, Reply
from bot.models.providers import Endpoint
from bot.models.settings import ModelSettings


@dataclass(frozen=True, slots=True)
class Download:
    revision: str
    megabytes: int


PUBLISHER: Final = "HuggingFaceTB"
DEFAULT_MODEL: Final = "SmolLM2-360M-Instruct"
DOWNLOADS: Final = {
    "SmolLM2-360M-Instruct": Download("a10cc1512eabd3dde888204e902eca88bddb4951", 724),
    "SmolLM2-135M-Instruct": Download("12fd25f77366fa6b3b4b768ec3050bf629380bac", 269),
}
# Models this small fall into loops. llama.cpp's DRY sampler penalises a phrase that is being repeated.
SMALL_MODEL_SAMPLING: Final = {"repeat_penalty": 1.1, "dry_multiplier": 0.8, "dry_penalty_last_n": 512}


class LocalModel:
    def __init__(self, name: str, settings: ModelSettings, weights: Path) -> None:
        self._name, self._settings, self._weights = name, settings, weights
        self._running: tuple[Server, ChatCompletions] | None = None
        self._starting = asyncio.Lock()

    @classmethod
    async def open(cls, name: str, settings: ModelSettings) -> Self:
        wanted = settings.model.removeprefix(f"{PUBLISHER}/") or DEFAULT_MODEL
        if wanted in DOWNLOADS:
            weights = await fetch_weights(wanted)
            settings = settings.model_copy(update={"extra_body": SMALL_MODEL_SAMPLING | settings.extra_body})
        else:
            weights = own_weights(name, settings.model)
        model = cls(name, settings, weights)
        await model._chat()
        return model

    async def stream(self, prompt: Prompt, reply: Reply) -> None:
        try:
            chat = await self._chat()
            try:
                await chat.stream(prompt, reply)
            except ModelError:
                # A server that died under this request gets one fresh start.
                if reply.text or (restarted := await self._chat()) is chat:
                    raise
                await restarted.stream(prompt, reply)
        except SetupError:
            raise ModelError(
                "The local model stopped and will not start; restart the bot to see why."
            ) from None

    async def window(self) -> int | None:
        return self._settings.context_window

    async def close(self) -> None:
        if running := self._running:
            self._running = None
            for part in running:
                await part.close()

    async def _chat(self) -> ChatCompletions:
        """Start the server if it is not running: when memory is short, it is what the system kills first."""
        async with self._starting:
            if self._running and self._running[0].process.returncode is None:
                return self._running[1]
            await self.close()
            server = await Server.start(self._weights, self._settings.context_window or 0)
            chat = ChatCompletions(self._name, self._settings, Endpoint(f"{server.url}/v1", server.api_key))
            self._running = server, chat
            await chat.warm_up()
            return chat


@dataclass(frozen=True, slots=True)
class Server:
    process: Process
    url: str
    api_key: str

    @classmethod
    async def start(cls, weights: Path, context_window: int) -> Self:
        # Without a key, any web page open on this machine could use the server.
        api_key = secrets.token_urlsafe()
        job = {"task": "serve", "weights": str(weights), "window": context_window, "api_key": api_key}
        process, answer = await _start_worker(job, stderr=DEVNULL)
        if "url" not in answer:
            await _stop(process)
            raise SetupError(
                f"llama.cpp could not load {weights}; check that it is a whole GGUF file of a chat model "
                "and that it fits in memory, or lower context_window."
            )
        return cls(process, answer["url"], api_key)

    async def close(self) -> None:
        await _stop(self.process)


class DownloadError(SetupError):
    """The weights are not on this machine and could not be fetched."""


async def fetch_weights(model: str) -> Path:
    """Return the GGUF file of one of `DOWNLOADS`, downloading and converting it the first time."""
    download, folder = DOWNLOADS[model], user_cache_path("forktale", appauthor=False) / "models"
    weights = folder / f"{model}-{download.revision[:8]}-Q8_0.gguf"
    if weights.exists():
        return weights
    print(
        f"Downloading {model} ({download.megabytes} MB, once) from Hugging Face. "
        "It is a small demonstration model; set an API key for good stories.",
        file=sys.stderr,
        flush=True,
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The file gets its name only when it is whole, so an interrupted start leaves nothing to trip over.
        with TemporaryDirectory(dir=folder, prefix="partial-") as scratch:
            partial = Path(scratch, weights.name)
            job = {"task": "fetch", "repository": f"{PUBLISHER}/{model}", "revision": download.revision}
            process, answer = await _start_worker(job | {"weights": str(partial)}, stderr=None)
            await _stop(process)
            if answer.get("failed") == "download":
                raise DownloadError(
                    f"{model} could not be downloaded from Hugging Face; check the network and the free "
                    "disk space, or set an API key, or give the path of a GGUF file as the model."
                )
            if not answer.get("done"):
                raise SetupError(f"{model} could not be converted; free some memory and 1 GB in {folder}.")
            await asyncio.to_thread(partial.replace, weights)
    except OSError as error:
        raise SetupError(
            f"{folder} cannot hold the local model ({error.strerror}); make it writable."
        ) from None
    return weights


def own_weights(name: str, path: str) -> Path:
    weights = Path(path).expanduser()
    if not weights.is_file():
        raise SetupError(
            f'[models.{name}] names "{path}", which is not a file; '
            f"give the path of a GGUF file, or one of {' and '.join(DOWNLOADS)}."
        )
    return weights.resolve()


async def _start_worker(job: dict[str, Any], *, stderr: int | None) -> tuple[Process, dict[str, Any]]:
    """Give `job` to a new `local_worker` and wait for its answer, which is empty if it crashed."""
    process = await asyncio.create_subprocess_exec(
        # -P keeps a folder named "bot" in the working directory from standing in for this package.
        *(sys.executable, "-P", "-m", "bot.models.local_worker"),
        stdin=PIPE,
        stdout=PIPE,
        stderr=stderr,
        start_new_session=True,  # Ctrl-C in the terminal is meant for the chat.
    )
    assert process.stdin and process.stdout
    try:
        process.stdin.write(json.dumps(job).encode() + b"\n")
        return process, json.loads(await process.stdout.readline() or "{}")
    except BaseException:
        await _stop(process)
        raise


async def _stop(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
