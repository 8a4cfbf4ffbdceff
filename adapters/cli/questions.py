"""Ask at a terminal, or read the answers from a pipe, one to a line."""

import getpass
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

import typer

from adapters.cli.report import failures
from bot.errors import SetupError
from bot.findings import Finding

_T = TypeVar("_T")


def text(question: str, default: str = "") -> str:
    return _line(f"{question} [{default}]: " if default else f"{question}: ") or default


def secret(question: str, on_enter: str | None) -> str:
    """`on_enter` says what an empty answer does. Without it, one is not taken."""
    prompt = f"{question} (hidden{f'; Enter {on_enter}' if on_enter else ''}): "
    # Quotes come along when a value is copied from a config or a shell script.
    while not (answer := _line(prompt, hidden=True).strip("\"'")) and not on_enter:
        _object("Paste it, then press Enter. Nothing shows while you do.", question)
    return answer


def confirm(question: str, default: bool) -> bool:
    answers = {"y": True, "yes": True, "n": False, "no": False, "": default}
    return _one_of(f"{question} [{'Y/n' if default else 'y/N'}]: ", answers, "Answer y or n.")


def choose(question: str, options: Mapping[str, str], default: str) -> str:
    for number, (name, meaning) in enumerate(options.items(), 1):
        typer.echo(f"  {number}  {name:10} {meaning}")
    answers = {name: name for name in options} | {str(n): name for n, name in enumerate(options, 1)}
    return _one_of(
        f"{question} [{default}]: ", answers | {"": default}, "Answer with a listed name or number."
    )


def port(question: str, default: int) -> int:
    while not re.fullmatch("[0-9]{1,5}", answer := text(question, str(default))) or int(answer) > 65535:
        _object("A port is a number up to 65535.", question)
    return int(answer)


def until_good(check: Callable[[], list[Finding]], ask: Callable[[str], None]) -> list[Finding]:
    """Check until it passes or the user goes on. `ask` gets the setting that has to change."""
    while True:
        with _keyboard_ignored():
            found = check()
        if not (failed := failures(found)):
            return found
        blamed = failed[0].blames
        if not confirm(
            f"{'Give another answer' if blamed else 'Check again'}? With n, you fix it later.", True
        ):
            return found
        if blamed:
            ask(blamed)


@contextmanager
def _keyboard_ignored() -> Iterator[None]:
    """A secret that is pasted too early must not show, nor answer another question."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    import termios

    before, unechoed = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    unechoed[3] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, unechoed)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def _one_of(prompt: str, answers: Mapping[str, _T], hint: str) -> _T:
    while (answer := _line(prompt).lower()) not in answers:
        _object(hint, prompt.partition(" [")[0])
    return answers[answer]


def _object(hint: str, question: str) -> None:
    """Without quoting the answer, which may be a secret pasted at the wrong question."""
    if not sys.stdin.isatty():
        # Asking again would give every later answer to the wrong question.
        raise SetupError(f'The piped answer to "{question}" does not fit, so nothing was written.')
    typer.echo(hint)


def _line(prompt: str, *, hidden: bool = False) -> str:
    try:
        if sys.stdin.isatty():
            answer = getpass.getpass(prompt) if hidden else input(prompt)
        else:
            typer.echo(prompt)
            answer = input()
        answer.encode()
    except EOFError:
        raise SetupError("\nThe answers ended early, so nothing was written.") from None
    except UnicodeError:
        raise SetupError("An answer is not UTF-8 text, so nothing was written.") from None
    return answer.removeprefix("\ufeff").strip()
