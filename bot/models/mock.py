"""A stand-in that needs no network, for trying the controls without a model."""

import asyncio
import itertools
import re
from typing import Final

from bot.models.interface import Ending, Prompt, Reply, Usage
from bot.models.settings import ModelSettings
from bot.models.text import ReplyWriter

SECONDS_A_WORD: Final = 0.02
SCENES: Final = (
    "The door creaks open on a staircase that was not there yesterday.",
    "A lantern flickers twice, and someone on the far bank answers.",
    "The map is wrong, and the ink is still wet.",
    "Far below, a bell begins to ring under the water.",
    "The innkeeper goes pale and quietly bolts the door.",
)


class MockModel:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._numbers = itertools.count(1)

    async def stream(self, prompt: Prompt, reply: Reply) -> None:
        number = next(self._numbers)
        text = f"Mock reply {number}, not from a real model. {SCENES[(number - 1) % len(SCENES)]}"
        words = re.findall(r"\s*\S+", text)
        cap = min(self._settings.output_tokens, prompt.max_output_tokens or len(words))
        read = (len(prompt.system) + sum(len(turn.text) for turn in prompt.turns)) // 4 + 1
        writer = ReplyWriter(reply)
        for count, word in enumerate(words[:cap], 1):
            await asyncio.sleep(SECONDS_A_WORD)
            reply.usage = Usage(input_tokens=read, output_tokens=count)
            writer.write(word)
        reply.ending = Ending.LENGTH if len(words) > cap else Ending.DONE

    async def window(self) -> int | None:
        return None

    async def close(self) -> None:
        """There is nothing to release."""
