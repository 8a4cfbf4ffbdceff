"""Completes command names from the registry, and their arguments from the core."""

from collections.abc import AsyncGenerator, Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from adapters.terminal.lines import QUIT
from adapters.terminal.transcript import printable
from bot.commands.catalogue import COMMANDS, find
from bot.commands.registry import Command
from bot.events import Request
from bot.hub import Hub


class CommandCompleter(Completer):
    def __init__(self, hub: Hub, request: Request) -> None:
        self._hub = hub
        self._request = request
        self._helps = {f"/{name}": command.help for name, command in COMMANDS.items()} | {
            QUIT: "Leave the chat"
        }

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        for name, help_text in self._helps.items():
            if typed and name.startswith(typed.lower()):
                yield Completion(name, -len(typed), display_meta=help_text)

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        for completion in self.get_completions(document, complete_event):
            yield completion
        typed = document.text_before_cursor
        name, _, rest = typed.partition(" ")
        if not name.startswith("/") or not (found := find(name[1:].lower(), rest)):
            return
        command, _ = found
        name_and_space = f"/{command.name} "
        if not command.options or not typed.lower().startswith(name_and_space):
            return
        values = _values(command, typed[len(name_and_space) :])
        if command.options[len(values) - 1].suggest:
            for value in await self._hub.suggest(self._request, command.name, values):
                yield Completion(printable(value), -len(values[-1]))


def _values(command: Command, typed: str) -> list[str]:
    """Up to the option being typed. The last takes the rest of the line, spaces and all."""
    values = []
    for option in command.options[:-1]:
        word, space, rest = typed.partition(" ")
        if option.kind not in ("text", "number") and ":" not in word:
            values.append("")  # It takes an id, so it was left out.
        elif space:
            values.append(word)
            typed = rest
        else:
            break
    return [*values, typed]
