"""Run checks and print what they find, with no secret, control character or traceback."""

import asyncio
import io
import logging
import shutil
import sys
import textwrap
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager

import typer

from adapters.cli.config import Config
from adapters.cli.logs import redacting_formatter
from bot.findings import Finding, Verdict, failure

_COLOURS = {Verdict.GOOD: "green", Verdict.WARNING: "yellow", Verdict.FAILURE: "red"}
_WAITING = "  Checking..."


@contextmanager
def reporting() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every console can show a server's name.
    logging.disable()  # The findings say all that the log would.
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def say(text: str) -> None:
    typer.echo(_wrapped(text, ""))


def item(label: str, text: str, colour: str | None = None) -> None:
    typer.echo(f"  {typer.style(label, fg=colour)}  {_wrapped(text, ' ' * (len(label) + 4)).lstrip()}")


def run_check(check: AsyncIterator[Finding], config: Config) -> list[Finding]:
    """Print each finding as it comes. `config` holds the secrets to keep out."""
    found: list[Finding] = []

    async def collect() -> None:
        try:
            while True:
                with _waiting():
                    finding = await anext(check, None)
                if finding is None:
                    return
                found.extend(show([finding], config))
        except Exception as error:  # An address can lead to any server, which can answer anything.
            cause = getattr(error, "strerror", None) or type(error).__name__
            sentence = f"This check broke off ({cause}); check the addresses and paths in these settings."
            found.extend(show([failure(sentence)], config))

    asyncio.run(collect())
    return found


@contextmanager
def _waiting() -> Iterator[None]:
    seen = sys.stdout.isatty()
    typer.echo(f"{_WAITING}\r" if seen else "", nl=False)
    try:
        yield
    finally:
        typer.echo(f"\r{' ' * len(_WAITING)}\r" if seen else "", nl=False)


def show(findings: Iterable[Finding], config: Config | None = None) -> list[Finding]:
    findings = list(findings)
    for finding in findings:
        text = finding.text
        if config:
            text = redacting_formatter(config, "%(message)s").format(logging.makeLogRecord({"msg": text}))
        item(f"{finding.verdict.value:4}", text, _COLOURS[finding.verdict])
    return findings


def failures(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.verdict is Verdict.FAILURE]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _wrapped(text: str, indent: str) -> str:
    # Names of servers and models come from other people, and must not steer the terminal.
    text = indent + "".join(letter if letter.isprintable() else " " for letter in text)
    if not sys.stdout.isatty():
        return text
    width = max(40, min(shutil.get_terminal_size().columns, 100) - 1)
    return textwrap.fill(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
