"""The `forktale` command."""

import asyncio
import contextlib
import gc
import sys
from collections.abc import Callable, Coroutine, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from adapters.cli import config, files, lifecycle, serving
from adapters.cli.logs import start_logging
from bot.errors import SetupError
from bot.hub import Hub
from bot.transfer.exporting import Format, Style
from storage.database import is_postgres

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", help="The config file. The default is config.toml, if there is one."),
]
ChannelId = Annotated[
    str | None, typer.Option("--channel", help="A channel's id. The default is this terminal's chat.")
]


@app.callback(invoke_without_command=True)
def main(context: typer.Context, file: ConfigFile = None) -> None:
    """A chat bot for groups whose stories branch. With no command, it does `run`."""
    context.obj = file
    if context.invoked_subcommand is None:
        run(context)


@app.command()
def run(context: typer.Context, file: ConfigFile = None) -> None:
    """Serve every platform that has a token. With none, open the chat in this terminal."""
    _start(file or context.obj, in_terminal=False)


@app.command()
def chat(context: typer.Context, file: ConfigFile = None) -> None:
    """Chat in this terminal. Piped lines are answered one by one."""
    _start(file or context.obj, in_terminal=True)


def _address(meaning: str) -> Any:
    return typer.Option(metavar="URL", help=meaning, rich_help_panel="Only for a proxy or an emulator")


@app.command()
def init(
    context: typer.Context,
    file: ConfigFile = None,
    discord_api_url: Annotated[str | None, _address("Discord's API, ending in /api/v10.")] = None,
    discord_gateway_url: Annotated[str | None, _address("Discord's gateway.")] = None,
    telegram_api_url: Annotated[str | None, _address("A Bot API server, without /bot.")] = None,
    base_url: Annotated[str | None, _address("The model provider's API.")] = None,
) -> None:
    """Write a config by answering a few questions. Each answer is checked as you give it."""
    from adapters.cli import interview

    addresses = {
        ("discord", "api_url"): discord_api_url,
        ("discord", "gateway_url"): discord_gateway_url,
        ("telegram", "api_url"): telegram_api_url,
    }
    _check(lambda: interview.conduct(file or context.obj, addresses, base_url))


@app.command()
def doctor(context: typer.Context, file: ConfigFile = None) -> None:
    """Check the config, tokens, permissions, models and database, and say how to fix each problem."""
    from adapters.cli.doctor import examine

    _check(lambda: examine(file or context.obj))


@app.command("import")
def import_(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    channel: ChannelId = None,
    file: ConfigFile = None,
) -> None:
    """Bring in a character card, lorebook, chat, draft or backup, also one too large for a chat app."""
    _once(file or context.obj, lambda settings: files.import_file(settings, path, channel))


@app.command()
def export(
    context: typer.Context,
    format: Annotated[Format | None, typer.Argument(help="The default is --output's ending, or md.")] = None,
    channel: ChannelId = None,
    style: Annotated[Style | None, typer.Option(help="For md, docx and epub.")] = None,
    output: Annotated[Path | None, typer.Option(help="The default is the story's title.")] = None,
    file: ConfigFile = None,
) -> None:
    """Write a channel's current story to a file."""
    chosen = format or next((each for each in Format if output and output.suffix == f".{each}"), Format.MD)
    _once(file or context.obj, lambda settings: files.export_file(settings, chosen, style, channel, output))


@app.command()
def backup(
    context: typer.Context,
    path: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", readable=False, help="The default has the date in it.")
    ] = None,
    file: ConfigFile = None,
) -> None:
    """Save the whole database as one file. The bot may be running."""
    from adapters.cli import backups

    _once(file or context.obj, lambda settings: backups.back_up(settings, path))


@app.command()
def restore(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    file: ConfigFile = None,
) -> None:
    """Fill an empty database, SQLite or PostgreSQL, from what `backup` saved of either."""
    from adapters.cli import backups

    _once(file or context.obj, lambda settings: backups.restore(settings, path))


@contextlib.contextmanager
def _exiting_on_setup_error() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        typer.echo(error, err=True)
        raise typer.Exit(1) from None


def _check(passes: Callable[[], bool]) -> None:
    from adapters.cli.report import reporting

    with _exiting_on_setup_error(), reporting():
        raise typer.Exit(0 if passes() else 1)


def _once(file: Path | None, work: Callable[[config.Config], Coroutine[Any, Any, None]]) -> None:
    with _exiting_on_setup_error(), _runner() as runner:
        runner.run(work(config.load(file)))


def _start(file: Path | None, *, in_terminal: bool) -> None:
    gc.disable()  # Start-up makes little garbage.
    with _exiting_on_setup_error():
        settings = config.load(file)
        adapters = [] if in_terminal else serving.platforms(settings)
        start_logging(settings, terse=not adapters)
        with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError), _runner() as runner:
            if adapters and is_postgres(settings.storage.url):
                from adapters.cli import working

                runner.run(working.run(settings))
            else:
                runner.run(_serve(settings, adapters or serving.terminal()))


def _runner() -> asyncio.Runner:
    if sys.platform == "win32":
        return asyncio.Runner()
    import uvloop

    return asyncio.Runner(loop_factory=uvloop.new_event_loop)


async def _serve(settings: config.Config, adapters: list[serving.Adapter]) -> None:
    if task := asyncio.current_task():
        lifecycle.on_sigterm(task.cancel)
    async with serving.open_hub(settings, serving.lone_share(settings)) as hub:
        seconds = settings.operations.shutdown_seconds
        lifecycle.allow_many_connections()
        lifecycle.stop_on_sigterm(seconds, partial(_finish, hub, seconds))
        lifecycle.end_start_up()
        await serving.serve(hub, adapters)


def _finish(hub: Hub, seconds: float, cancel: lifecycle.Cancel) -> lifecycle.Cancel:
    waiting = asyncio.get_running_loop().create_task(hub.let_finish(seconds))
    waiting.add_done_callback(lambda _: cancel())
    return waiting.cancel
