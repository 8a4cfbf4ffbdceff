"""The three adapters and the local model against llama.cpp's real server. Nothing depends on wording."""

import asyncio
import contextlib
import os
import signal
import socket
import sys

import psutil
import pytest
import pytest_asyncio

from bot.errors import SetupError
from bot.models.factory import open_model
from bot.models.interface import ContextOverflowError, Ending, Image, Prompt, Turn
from bot.models.local import DownloadError, Server, fetch_weights
from bot.models.settings import ModelSettings
from tests.bot.models.helpers import ask, story

SMALL = "SmolLM2-135M-Instruct"
WINDOW = 512

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(900)]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def weights():
    try:
        return await fetch_weights(SMALL)
    except DownloadError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def llama(weights):
    server = await Server.start(weights, WINDOW)
    yield server
    await server.close()


@pytest_asyncio.fixture(params=["anthropic", "openai", "custom"], loop_scope="module")
async def adapter(request, llama):
    settings = ModelSettings(
        provider=request.param,
        model=SMALL,
        base_url=llama.url + ("" if request.param == "anthropic" else "/v1"),
        api_key=llama.api_key,
        max_output_tokens=6,
        extra_body={"temperature": 0},
    )
    model = await open_model("main", settings)
    yield model
    await model.close()


def workers(parent: psutil.Process) -> list[psutil.Process]:
    return [child for child in parent.children() if "bot.models.local_worker" in child.cmdline()]


async def test_a_reply_has_text_and_usage_and_the_next_turn_hits_the_cache(adapter):
    turns = ["Describe a cave.", "It is dark.", "Describe the dragon."]

    first = await ask(adapter, Prompt("You narrate.", story(*turns)))
    second = await ask(adapter, Prompt("You narrate.", story(*turns, first.text, "Go on.")))

    assert first.text
    assert first.ending in (Ending.DONE, Ending.LENGTH)
    assert 0 < first.usage.output_tokens <= 6
    assert 20 < first.usage.input_tokens < second.usage.input_tokens
    assert first.usage.input_tokens - 5 <= second.usage.cache_read_tokens < second.usage.input_tokens


async def test_overflow_is_recognised_and_names_the_window(adapter):
    with pytest.raises(ContextOverflowError) as raised:
        await ask(adapter, Prompt("", story("word " * WINDOW * 2)))

    assert raised.value.window == WINDOW


async def test_the_local_model_answers_silently_and_comes_back_after_a_crash(weights, capfd):
    before = set(workers(psutil.Process()))
    settings = ModelSettings(provider="local", model=SMALL, context_window=WINDOW, max_output_tokens=3)
    model = await open_model("main", settings)
    try:
        with_picture = Prompt("", [Turn("user", "A map.", images=(Image("image/png", b"map"),))])
        assert (await ask(model, with_picture)).usage.output_tokens > 0
        (worker,) = set(workers(psutil.Process())) - before
        worker.kill()
        assert (await ask(model)).usage.output_tokens > 0
    finally:
        await model.close()

    assert set(workers(psutil.Process())) == before
    assert capfd.readouterr() == ("", "")


PARENT = """
import asyncio, pathlib, signal, sys
from bot.models.local import Server

async def main():
    server = await Server.start(pathlib.Path(sys.argv[1]), 256)
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, lambda: print("interrupted", flush=True))
    print(server.url.rpartition(":")[2], flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups.")
async def test_the_server_survives_ctrl_c_but_not_its_parent(weights):
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", PARENT, weights, stdout=asyncio.subprocess.PIPE, start_new_session=True
    )
    try:
        port = int(await parent.stdout.readline())
        (worker,) = workers(psutil.Process(parent.pid))
        os.killpg(parent.pid, signal.SIGINT)
        await parent.stdout.readline()
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"GET /health HTTP/1.0\r\n\r\n")
        assert b"200" in await reader.readline()
        writer.close()
    finally:
        parent.kill()
        await parent.wait()

    await gone(worker)


async def test_a_file_that_is_no_model_is_a_setup_error(tmp_path):
    (path := tmp_path / "story.gguf").write_text("Once upon a time")

    with pytest.raises(SetupError, match="could not load"):
        await open_model("main", ModelSettings(provider="local", model=str(path)))


@pytest.mark.skipif(sys.platform != "linux", reason="The cache folder is moved with an XDG variable.")
async def test_being_offline_is_a_setup_error(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unused.getsockname()[1]}")

        with pytest.raises(SetupError, match="check the network"):
            await open_model("main", ModelSettings(provider="local"))

    (announcement,) = capfd.readouterr().err.splitlines()
    assert announcement.startswith("Downloading SmolLM2-360M-Instruct")
    assert not list((tmp_path / "forktale" / "models").iterdir())


async def gone(process: psutil.Process) -> None:
    async with asyncio.timeout(30):
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:  # noqa: ASYNC110 - Not ours to wait for.
                await asyncio.sleep(0.02)
