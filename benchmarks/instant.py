"""A model that answers at once and costs nothing, so that only Forktale's own work is measured."""

from bot.context.budget import Backend
from bot.models.interface import Ending
from bot.models.settings import ModelSettings


class InstantModel:
    """Its summaries hold nothing useful. `write` gives the text of each reply."""

    def __init__(self, write):
        self.write, self.summaries, self.prompt = write, 0, ""

    async def stream(self, prompt, reply):
        text = "\n".join([prompt.system, *(turn.text for turn in prompt.turns), prompt.tail])
        if "Step out of the story" in text:
            self.summaries += 1
            reply.text = "Things happened."
        else:
            self.prompt, reply.text = text, self.write()
        reply.ending = Ending.DONE

    async def close(self):
        pass

    @property
    def backends(self):
        return {"main": Backend("main", ModelSettings(provider="mock"), self, 128_000, 1024)}
