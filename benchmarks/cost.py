"""Billed input over 300 turns in a 16k window, with caches that expire as the providers' do.

A token is four characters. A cache read costs 0.1, and a write 1.25, or 2 for a long lifetime.
"""

import asyncio
import hashlib
import random
import statistics
import tempfile
import time
from unittest import mock

from tests.emulators.models import Script
from tests.stage import Stage
from tests.storyteller import Storyteller, prose

TURNS = 300
LIFETIMES = {"5m": (300, 1.25), "1h": (3600, 2), "30m": (1800, 1.25), "12h": (43_200, 2)}
SHORTEST_CACHED = 1024


class Billing(Storyteller):
    reply_words = 130

    def __init__(self, window):
        super().__init__(context_window=window)
        self.now, self.sent, self.billed, self._expiries = time.time(), 0, 0.0, {}

    def summarise(self, call):
        return Script([prose(130, len(self.requests))])

    def next_script(self, call):
        blocks, marked, lifetime = (
            _anthropic(call.body) if call.provider == "anthropic" else _openai(call.body)
        )
        seconds, price = LIFETIMES[lifetime]
        digest, size, prefixes = hashlib.sha256(), 0, []
        for text in blocks:
            digest.update(text.encode())
            size += len(text) // 4 + 4
            prefixes.append((digest.digest(), size))
        # Anthropic looks 20 blocks back from each breakpoint; OpenAI has no such limit.
        reach = 20 if call.provider == "anthropic" else len(blocks)
        seen = [prefix for index in marked for prefix in prefixes[max(0, index + 1 - reach) : index + 1]]
        hits = [(size, key) for key, size in seen if self._expiries.get(key, 0) > self.now]
        read, hit = max(hits, default=(0, None))
        written = [prefixes[index] for index in marked if prefixes[index][1] >= SHORTEST_CACHED]
        self._expiries |= {key: self.now + seconds for key in (hit, *(key for key, _ in written)) if key}
        wrote = max([read, *(size for _, size in written)]) - read
        self.sent += size
        self.billed += 0.1 * read + price * wrote + size - read - wrote
        return super().next_script(call)


def _anthropic(body):
    parts = [*body["system"], *(part for message in body["messages"] for part in message["content"])]
    marks = {index: part["cache_control"] for index, part in enumerate(parts) if "cache_control" in part}
    return [part["text"] for part in parts], list(marks), next(iter(marks.values())).get("ttl", "5m")


def _openai(body):
    parts = [{"text": body["instructions"]}]
    for item in body["input"]:
        parts += [{"text": item["content"]}] if isinstance(item["content"], str) else item["content"]
    options = body.get("prompt_cache_options", {})
    marked = [index for index, part in enumerate(parts) if "prompt_cache_breakpoint" in part]
    marked += [len(parts) - 1] * (options.get("mode") != "explicit")
    return [part["text"] for part in parts], marked, options.get("ttl", "30m")


async def play(provider, minutes_apart):
    async with Billing(16_384) as model:
        main = model.config(provider) | {"context_window": 16_384, "max_output_tokens": 1024}
        with tempfile.TemporaryDirectory() as folder, mock.patch("time.time", lambda: model.now):
            async with Stage(folder, models={"main": main}) as stage:
                for turn in range(TURNS):
                    model.now += 60 * minutes_apart
                    await stage.say(("Mira", "Tobin", "Sol")[turn % 3], f"Move{turn}x {prose(32, turn)}")
                failed = TURNS - sum(p.text.startswith("Told") and not p.view.note for p in stage.posts)
    seen = [call.text.count(": Move") - 1 for call in model.replies]
    print(
        f"{provider:<10}{minutes_apart:>8g}{failed:>8}{model.billed:>10,.0f}{model.billed / model.sent:>8.1%}"
        f"{statistics.mean(seen):>12.1f}{min(seen[TURNS // 2 :]):>12}"
    )


async def role_play(provider):
    """Two characters, three players, and 200 entries of 100 tokens, three of which match each turn."""
    rng = random.Random(provider)
    async with Billing(128_000) as model:
        main = model.config(provider) | {"context_window": 128_000}
        with tempfile.TemporaryDirectory() as folder:
            async with Stage(folder, models={"main": main}, defaults={"context_tokens": 32_000}) as stage:
                for name in ("Brenna", "Osric"):
                    await stage.command("admin", f"/character create {name}: {prose(400, name)}")
                for entry in range(200):
                    await stage.command("admin", f"/lore add topic{entry}x: {prose(82, entry)}")
                for turn in range(TURNS):
                    keys = " ".join(f"topic{entry}x" for entry in rng.sample(range(200), 3))
                    text = f"{rng.choice(['Brenna', 'Osric'])}, {keys} {prose(32, turn)}"
                    await stage.say(("Mira", "Tobin", "Sol")[turn % 3], text)
    print(f"{provider}: a scene with lore is billed {model.billed / model.sent:.1%} of its input.")


async def main():
    print("API        minutes  failed    billed   share  turns seen  late least")
    for provider in ("anthropic", "openai"):
        for minutes_apart in (0.5, 10, 45):
            await play(provider, minutes_apart)
    for provider in ("anthropic", "openai"):
        await role_play(provider)


if __name__ == "__main__":
    asyncio.run(main())
