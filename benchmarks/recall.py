"""Of 100 facts planted across 5,000 turns, how many come back when asked about in other words?"""

import asyncio
import random
import sys
import tempfile

from benchmarks.instant import InstantModel
from benchmarks.language import Language, invent
from tests.stage import Stage

TURNS, FACTS, MENTIONS = 5000, 100, 3
THINGS = [
    "lantern",
    "dagger",
    "ledger",
    "compass",
    "locket",
    "banner",
    "chalice",
    "mirror",
    "saddle",
    "flute",
]
PLACES = ["mill", "chapel", "orchard", "bridge", "cellar", "lighthouse", "stable", "quarry"]
TELLING = [
    "{name} buried the {thing} beside the {place}.",
    "Long ago, {name} traded a {thing} for a night at the {place}.",
    "The {thing} of {name} was forged under the {place}.",
]
ASKING = [
    "Does anyone recall what became of {name}'s {thing}?",
    "Remind me, what did we learn about {name}?",
    "I ask around for rumours of {name} and any {thing}s.",
]
OTHER_WORDS = ["recall", "became", "remind", "learn", "ask", "rumours", "night", "long", "buried"]


async def main(seed):
    rng = random.Random(seed)
    language = Language(rng, [*THINGS, *PLACES, *OTHER_WORDS])
    subjects = [
        {"name": name.title(), "thing": rng.choice(THINGS), "place": rng.choice(PLACES)}
        for name in invent(rng, FACTS, 4)
    ]
    facts = [rng.choice(TELLING).format(**subject) for subject in subjects]
    # Each name also turns up in passing, in a take that is then replaced, and in a post that is deleted.
    events = [("fact", fact) for fact in facts]
    for subject in subjects:
        events += [("mention", f"{subject['name']} nods.")] * MENTIONS
        events += [
            (kind, "UNTRUE: {name} lost the {thing}.".format(**subject)) for kind in ("take", "deleted")
        ]
    planted = dict(zip(rng.sample(range(TURNS - 400), len(events)), events, strict=True))

    scripted = []
    model = InstantModel(lambda: scripted.pop() if scripted else language.prose(60))
    with tempfile.TemporaryDirectory() as folder:
        async with Stage(folder, backends=model.backends) as stage:
            to_delete = []
            for turn in range(TURNS):
                kind, text = planted.get(turn, ("", ""))
                if kind == "take":
                    scripted.append(text)
                said = "" if kind == "take" else text
                post = await stage.say("Mira", f"{language.prose(12)} {said} {language.prose(12)}")
                if kind == "take":
                    await stage.command("Mira", "/find " + text)  # Puts it in the index.
                    await stage.command("Mira", "/regen")
                to_delete += [post] * (kind == "deleted")
            await stage.hub.deleted(stage.place, to_delete)

            found = leaked = 0
            for subject, fact in zip(subjects, facts, strict=True):
                await stage.say("Tobin", f"{language.prose(12)} {rng.choice(ASKING).format(**subject)}")
                found += fact in model.prompt
                leaked += "UNTRUE" in model.prompt
    print(f"Seed {seed}: {found} of {FACTS} facts were in the prompt; {leaked} prompts held hidden text.")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else random.randrange(10_000)))
