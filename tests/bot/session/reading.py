"""Read a channel's rows with plain SQL, and find the path by its links alone, sharing no code with `Tree`."""

import json
from collections import defaultdict
from types import SimpleNamespace

_SESSIONS = "SELECT id FROM sessions WHERE channel_id = :channel"
_TOPICS = f"SELECT id FROM topics WHERE session_id IN ({_SESSIONS})"
_RUNS = f"SELECT id FROM runs WHERE topic_id IN ({_TOPICS})"
_MESSAGES = f"SELECT id FROM messages WHERE run_id IN ({_RUNS})"


class Rows:
    def __init__(self, connection, channel):
        def read(query):
            cursor = connection.execute(query, {"channel": channel})
            names = [column[0] for column in cursor.description]
            return [SimpleNamespace(**dict(zip(names, row, strict=True))) for row in cursor]

        connection.execute("BEGIN")
        self.sessions = read("SELECT * FROM sessions WHERE channel_id = :channel ORDER BY id")
        current = [row.session_id for row in read("SELECT session_id FROM channels WHERE id = :channel")]
        self.runs = {
            run.id: run for run in read(f"SELECT * FROM runs WHERE topic_id IN ({_TOPICS}) ORDER BY id")
        }
        self.messages = {
            m.id: m for m in read(f"SELECT * FROM messages WHERE run_id IN ({_RUNS}) ORDER BY id")
        }
        self.revisions = read(f"SELECT * FROM revisions WHERE message_id IN ({_MESSAGES}) ORDER BY id")
        self.summaries = read(f"SELECT * FROM summaries WHERE topic_id IN ({_TOPICS}) ORDER BY id")
        self.pins = read(f"SELECT * FROM pins WHERE session_id IN ({_SESSIONS}) ORDER BY id")
        self.queued = read(f"SELECT * FROM queued WHERE session_id IN ({_SESSIONS}) ORDER BY id")
        self.library = read(
            "SELECT name, data FROM library JOIN in_use ON item_id = id "
            "WHERE channel_id = :channel ORDER BY id"
        )
        contests = read(f"SELECT * FROM contests WHERE topic_id IN ({_TOPICS})")
        self.candidates = [key for contest in contests for key in json.loads(contest.takes)]
        self.posts = read(
            "SELECT posts.id, slots.kind, coalesce(posts.message_id, slots.message_id) AS message_id "
            "FROM posts LEFT JOIN slots ON slots.id = slot_id WHERE posts.channel_id = :channel ORDER BY 1"
        )
        connection.execute("COMMIT")
        self.session = next((session for session in self.sessions if session.id in current), None)
        self.children, self.inside = defaultdict(list), defaultdict(list)
        for run in self.runs.values():
            self.children[run.parent_id].append(run)
        for message in sorted(self.messages.values(), key=lambda message: message.position):
            self.inside[message.run_id].append(message)

    def chain(self, topic_id):
        chain = [self.runs[topic_id]]
        while chosen := [run for run in self.children[chain[-1].id] if run.selected]:
            assert len(chosen) == 1, "Two takes are selected at one fork"
            chain += chosen
        return chain

    @property
    def path(self):
        chain = self.chain(self.session.topic_id) if self.session else []
        return [m for run in chain for m in self.inside[run.id] if m.deleted_at is None]

    def deleted_branch_of(self, message):
        run = self.runs[message.run_id]
        while run and run.deleted_at is None:
            run = self.runs.get(run.parent_id)
        return run

    @property
    def living(self):
        """The messages on every branch that nobody has deleted."""
        return [m for m in self.messages.values() if m.deleted_at is None and not self.deleted_branch_of(m)]

    def check_shape(self):
        for root in self.children[None]:
            assert root.id == root.topic_id
            assert not self.inside[root.id]
            chain = self.chain(root.id)
            flagged = {run.id for run in self.runs.values() if run.topic_id == root.id and run.on_path}
            assert flagged == {run.id for run in chain}
            assert all(run.deleted_at is None for run in chain)
        reached = sum(self._check_below(root, 0) for root in self.children[None])
        assert reached == len(self.runs), "A run hangs on nothing"

    def _check_below(self, parent, position):
        assert sum(run.selected for run in self.children[parent.id]) <= 1
        reached = 1
        for run in self.children[parent.id]:
            positions = [message.position for message in self.inside[run.id]]
            assert positions, "A run is empty"
            assert position < run.start <= positions[0]
            assert len(set(positions)) == len(positions)
            assert {run.topic_id, *(m.topic_id for m in self.inside[run.id])} == {parent.topic_id}
            reached += self._check_below(run, positions[-1])
        return reached
