"""A model emulator that can go on for ever, and that knows a request for a summary when it sees one."""

import random

from tests.emulators.models import ModelEmulator, Script

_WORDS = "ash bell crow dusk elm fen gale hearth ice kiln loam moor net oar pine quay reed tide"


def prose(words, seed):
    chosen = random.Random(seed).choices(_WORDS.split(), k=words)
    return " ".join(word + "." * (index % 10 == 9) for index, word in enumerate(chosen))


def wants_summary(call):
    return "Step out of the story" in call.turns[-1][1]


class Storyteller(ModelEmulator):
    """`summarise` takes a call and gives its script. Queued scripts go to replies only."""

    reply_words = 60

    def summarise(self, call):
        return Script(f"Digest {len(self.summaries)}.")

    @property
    def summaries(self):
        return [call for call in self.requests if wants_summary(call)]

    @property
    def replies(self):
        return [call for call in self.requests if not wants_summary(call)]

    def next_script(self, call):
        if wants_summary(call):
            return self.summarise(call)
        if self._scripts:
            return super().next_script(call)
        # In one chunk, since these tests are about what is sent, not how it streams back.
        return Script([f"Told{len(self.requests)}. {prose(self.reply_words, len(self.requests))}"])
