"""A story with some of everything. Before a release that adds a migration, keep it in that format with:

python -m tests.storage.sample
"""

import asyncio
import contextlib
import sqlite3
import tempfile
from pathlib import Path

from storage import migrations
from tests import databases
from tests.bot.session.play import Play
from tests.bot.transfer.files import CARD, HOST, exported

SAMPLES = Path(__file__).with_name("samples")
MAP = b"The smugglers' tunnel runs north."
ODD = "Caf\u00e9 \U0001f56f 100% \\ 'quoted'."


async def tell(play):
    async def do(name, line, **options):
        answer = await play.command(name, line, **options)
        assert not (answer and answer.refused), (line, answer)

    await do(HOST, "/new The Inn")
    await play.import_file(HOST, "wren.json", CARD)
    for line in ("/system Be terse.", "/note A twist.", "/pin It rains.", "/lore add cellar: It floods."):
        await do(HOST, line)
    await do("Mira", "/persona Rover: A scout.")
    play.model.will_say("Damp stairs.", "A locked door.", "It opens.", "A rat.", "Noted.", "Dawn comes.")
    await play.say("Mira", "To the cellar.")
    await do(HOST, "/branch name Damp")
    await do(HOST, "/regen")
    await play.say("Mira", "I try the obsidian key.")
    await do(HOST, "/edit It swings open.", target=play.posts[-1])
    await play.say("Mira", ODD)
    await do("admin", "/delete", target=play.posts[-1])
    await play.say("Tomas", "A map.", files={"map.txt": MAP})
    await play.say("Mira", "We wait.")
    await do(HOST, "/compact")
    await do(HOST, "/summary edit They went below.")
    await do("admin", "/mod block test:troll")
    await do("admin", "/mod grant test:tomas")
    await play.set(busy="block")


async def check(play):
    """Everything that `tell` left is there, and the story goes on."""
    assert play.story() == [
        *("Welcome.", "To the cellar.", "A locked door.", "I try the obsidian key.", "It swings open."),
        *(ODD, "A map.", "Noted.", "We wait.", "Dawn comes."),
    ]
    assert "Damp stairs." in play.kept()
    assert [revision.text for revision in play.rows().revisions] == ["It opens."]
    assert play.sql.execute("SELECT data FROM files").fetchall() == [(MAP,)]
    assert b"It floods." in await exported(play, "/export backup")
    for line, words in {
        "/find obsidian key": "I try the",
        "/find smugglers": "tunnel runs north",
        "/branch": "Damp",
        "/summary": "They went below.",
        "/mod block": "troll",
        "/mod audit": "A rat.",
        "/mod show busy": "block",
    }.items():
        assert words in (await play.command("admin", line)).text, line

    play.platform.ids = iter(range(10_000, 20_000))
    await play.say("Troll", "Let me in.")
    await play.say("Mira", "And now?")
    prompt = play.model.last.text
    assert all(words in prompt for words in ("Be terse.", "A twist.", "It rains.", "An innkeeper.", "Rover"))
    assert "They went below." in prompt
    assert "Let me in." not in prompt


async def main():
    assert not databases.SERVER, "Samples are SQLite files, so unset FORKTALE_TEST_POSTGRES."
    with tempfile.TemporaryDirectory() as folder:
        async with Play(folder) as play:
            await tell(play)
        return _keep(Path(folder, "forktale.db").read_bytes())  # noqa: ASYNC240


def _keep(data):
    SAMPLES.mkdir(exist_ok=True)
    path = SAMPLES / f"{migrations.newest()}.db"
    path.write_bytes(data)
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("VACUUM")
    return path


if __name__ == "__main__":
    print(asyncio.run(main()))
