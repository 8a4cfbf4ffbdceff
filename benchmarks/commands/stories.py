"""Each story is built once, as database files that are then copied into the channel under test."""

import json
import random
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing

from benchmarks.instant import InstantModel
from benchmarks.language import Language
from storage.records import AuditEntry, Post, UsageRow
from tests.stage import HALL, Stage

_ASKER, _MIRA = "imported:1", "imported:2"
_SECONDS_A_TURN = 600


class Story:
    """Two people write in turn. Every tenth reply has three takes, and the first fork has a name."""

    def __init__(self, folder, size, seed):
        self.folder, self.size = folder / f"{size}-{seed}", size
        self._language = Language(random.Random(f"{seed} {size}"))
        self.word = Counter(self._language.prose(2000).split()).most_common(1)[0][0]
        self.chat_file = self.folder / "chat.jsonl"

    async def build(self):
        """Leaves it as `imported`, with no index or summary, and as `told`, with both."""
        if (self.folder / "told.db").exists():
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.chat_file.write_text("\n".join(map(json.dumps, self._lines())))
        file, model = self.folder / "forktale.db", InstantModel(lambda: "And so on.")
        async with Stage(self.folder, backends=model.backends) as stage:
            answer = await stage.import_file("admin", "chat.jsonl", self.chat_file.read_bytes())
            assert not answer.refused, answer.text
        shutil.copy(file, self.folder / "imported.db")
        async with Stage(self.folder, backends=model.backends) as stage:
            answer = await stage.command("admin", "/compact", wait=False)
            assert not answer.refused, answer.text
            await stage.hub.idle(stage.place)
        with closing(sqlite3.connect(file)) as db, db:
            _add_a_past(db)
        file.rename(self.folder / "told.db")

    def _lines(self):
        yield {"chat_metadata": {}}
        for number in range(self.size):
            takes = [self._language.prose(12) for _ in range(3 if number % 20 == 3 else 1)]
            name = ("admin", "Narrator", "Mira", "Narrator")[number % 4]
            line = {"name": name, "is_user": name != "Narrator", "mes": takes[0]}
            yield line | ({"swipes": takes, "swipe_id": 0} if len(takes) > 1 else {})

    def copy_to(self, file, state, place, asker, mira):
        """Returns the id of the story's second message."""
        shutil.copy(self.folder / ("imported.db" if state == "imported" else "told.db"), file)
        with closing(sqlite3.connect(file)) as db, db:
            home = (place.space, place.channel)
            db.execute("UPDATE channels SET space_id = ?, id = ?, private = ?", (*home, place.private))
            db.execute("UPDATE sessions SET channel_id = ?, host_id = ?", (place.channel, asker))
            db.execute("UPDATE sessions SET mode = ?", ("work" if state == "work" else "chat",))
            db.execute("DELETE FROM slots")
            db.execute("DELETE FROM posts WHERE id > 0")
            for table in ("posts", "usage", "audit"):
                db.execute(f"UPDATE {table} SET space_id = ?, channel_id = ?", home)
            for table, column in (("messages", "author_id"), ("usage", "person_id"), ("audit", "actor_id")):
                for old, new in ((_ASKER, asker), (_MIRA, mira)):
                    db.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", (new, old))
            return db.execute("SELECT id FROM messages ORDER BY id LIMIT 1 OFFSET 1").fetchone()[0]


def give_a_post(file, place, message, post):
    with closing(sqlite3.connect(file)) as db, db:
        _insert(db, "posts", [Post(place.space, post, place.channel, message)])


def _add_a_past(db):
    """What telling it would have left: posts, a turn's usage every ten minutes, and an audit record."""
    (session,) = db.execute("SELECT id FROM sessions").fetchone()
    db.execute("UPDATE runs SET name = 'early' WHERE id = (SELECT min(id) FROM runs WHERE NOT selected)")
    said = db.execute("SELECT id, author_id, author_name FROM messages WHERE role = 'user' ORDER BY id DESC")
    posts, usage, audit, home = [], [], [], (HALL.space, HALL.channel)
    for age, (message, author, name) in enumerate(said.fetchall(), 1):
        when = time.time() - age * _SECONDS_A_TURN
        key = int(when * 1e9)
        posts.append(Post(HALL.space, -age, HALL.channel, message))  # Below any id that a platform mints.
        call = ("reply", "custom", "story-model", 9000, True, 9000, 200, 8000, 0)
        usage.append(UsageRow(key, *home, session, message, author, *call, when, name, 0.01))
        if age % 10 == 0:
            audit.append(AuditEntry(key, *home, author, name, "changed the topic"))
    for table, rows in (("posts", posts), ("usage", usage), ("audit", audit)):
        _insert(db, table, rows[::-1])


def _insert(db, table, rows):
    if rows:
        names = rows[0]._fields
        db.executemany(f"INSERT INTO {table} ({','.join(names)}) VALUES ({','.join('?' * len(names))})", rows)
