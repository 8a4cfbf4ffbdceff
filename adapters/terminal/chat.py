"""The terminal chat: a prompt for a person, plain lines for a pipe."""

import sys

from adapters.terminal import piped
from bot.hub import Hub


async def serve(hub: Hub) -> None:
    """Chat until the input ends or says `/quit`."""
    if sys.stdin.isatty() and sys.stdout.isatty():
        # A pipe needs no line editor, and starts sooner without loading one.
        from adapters.terminal import prompt

        await prompt.serve(hub)
    else:
        await piped.serve(hub)
