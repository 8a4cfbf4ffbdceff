"""What must hold after every step of random play. Every word of the story is unique, so it can be traced."""

import itertools
import re
from collections import defaultdict

from storage.records import TURN
from tests.bot.session.gate import GatedModel

_SO_FAR = "[The story so far]"


def words(text):
    return re.findall(r"w\d+x", text)


class TracedModel(GatedModel):
    """Replies are two new words. A summary repeats the words that it was asked to cover."""

    def __init__(self):
        super().__init__()
        self._numbers = itertools.count()

    def word(self):
        return f"w{next(self._numbers)}x"

    def compose(self, call):
        if call.kind == "classify":
            return "YES: it has steps." if "job" in call.turns[0] else "NO"
        if call.kind == "story":
            return f"{self.word()} {self.word()}"
        told = "\n\n".join(call.turns)
        return " ".join(["Summary:", *words(told.partition("\n\n")[2] if told.startswith(_SO_FAR) else told)])

    def holds(self, call):
        return call.kind != "classify"


class Witness:
    def __init__(self, play):
        self.play, self.rows = play, play.rows()
        self._writing, self._dismissed = {}, set()

    def check(self, deletes):
        """`deletes` is what the step was allowed to delete: "message", "branch", "queued" or nothing."""
        before, self.rows = self.rows, self.play.rows()
        self.rows.check_shape()
        self._nothing_vanished(before, deletes)
        self._replies_are_accounted_for(before)
        self._no_lock_is_stuck()
        self._the_queue_is_in_order(before, deletes)
        if deletes == "message":
            # A status that someone deleted is not forced on them again.
            left = {post.id for post in self.rows.posts}
            self._dismissed |= {p.message_id for p in before.posts if p.kind == "status" and p.id not in left}
        self._screen_matches()

    def _nothing_vanished(self, before, deletes):
        rows, said = self.rows, defaultdict(set)
        for message in rows.living:
            said[message.id].update(words(message.text))
        for revision in rows.revisions:
            if revision.message_id in said:
                said[revision.message_id].update(words(revision.text))
        lost = [m for m in before.living if m.id not in said or not set(words(m.text)) <= said[m.id]]
        if deletes == "branch":
            assert len({rows.deleted_branch_of(rows.messages[m.id]).id for m in lost}) <= 1
        elif deletes == "message":
            # With a prompt go a reply that had never finished, and edits that were only on offer.
            unfinished = {key for key, (_, lead) in self._writing.items() if not lead}
            assert len([m for m in lost if m.id not in unfinished and not (m.role == "user" and m.note)]) <= 1
        else:
            assert not lost

    def _replies_are_accounted_for(self, before):
        rows, held = self.rows, [call for call in self.play.model.held if call.kind == "story"]
        for key, (call, _) in list(self._writing.items()):
            if call not in held:
                del self._writing[key]
                if "restart" not in rows.messages[key].note:
                    assert rows.messages[key].text.endswith(call.reply.text)
        known = [call for call, _ in self._writing.values()]
        begun = [m for m in rows.messages.values() if m.status == "streaming" and m.id not in self._writing]
        for message, call in zip(begun, (call for call in held if call not in known), strict=True):
            lead = before.messages[message.id].text if message.id in before.messages else ""
            self._writing[message.id] = call, lead
            upto = message.position if lead else message.position - message.position % TURN
            assert message in rows.path or message.id in rows.candidates
            self._prompt_is_the_path(call, [m for m in rows.path if m.position <= upto], held)

    def _prompt_is_the_path(self, call, path, held):
        # How much of a reply in flight has been saved depends on the clock.
        unsettled = {word for each in held for word in words(each.reply.text)}

        def traced(messages):
            return [(m.role, word) for m in messages for word in words(m.text) if word not in unsettled]

        turns, tail = list(call.prompt.turns), call.prompt.tail
        if len(turns) > 1 and turns[-1].text.startswith("["):  # After a reply, the tail is a turn of its own.
            tail = turns.pop().text
        sent = traced(turns)
        assert set(words(tail)) - unsettled <= {word for _, word in traced(path)}
        if not call.turns[0].startswith(_SO_FAR):
            assert sent == traced(path)
            return
        on_path = {
            m.id for run in self.rows.chain(self.rows.session.topic_id) for m in self.rows.inside[run.id]
        }
        for last in [s.last for s in self.rows.summaries if s.live and s.anchor_id in on_path]:
            covered = {word for _, word in traced(m for m in path if m.position <= last)}
            rest = traced(m for m in path if m.position > last)
            cut = len(sent) - len(rest)
            if sent[cut:] == rest and {word for _, word in sent[:cut]} <= covered:
                return
        raise AssertionError(f"{call.turns} is not a summary and the rest of {[m.text for m in path]}")

    def _no_lock_is_stuck(self):
        room, held = self.play.room, self.play.model.held
        streaming = {m.id for m in self.rows.messages.values() if m.status == "streaming"}
        assert streaming == set(room.generations) == set(self._writing)
        assert bool(room.summarising) == any(call.kind == "summary" for call in held)
        assert held or not (self.rows.session and self.rows.session.reply_due), (
            "A reply that is due never came"
        )

    def _the_queue_is_in_order(self, before, deletes):
        rows = self.rows
        left = [item for item in before.queued if item.id not in {each.id for each in rows.queued}]
        assert deletes in ("queued", "message") or all(item.id in rows.messages for item in left)
        for item in (item for item in left if item.id in rows.messages):
            assert words(item.text) == words(rows.messages[item.id].text)
            assert all(each.id > item.id for each in rows.queued if each.session_id == item.session_id)
        for session in rows.sessions:
            assert bool(session.queue) == any(item.session_id == session.id for item in rows.queued)
        waits = rows.session and rows.session.queue == "waiting"
        assert self.play.model.held or not waits, "A queued message never got its turn"

    def _screen_matches(self):
        rows, views = self.rows, defaultdict(list)
        for post in rows.posts:
            if post.kind and post.id in self.play.platform.shown:
                views[post.message_id].append(self.play.platform.shown[post.id].view)
        assert {post.id for post in self.play.posts} <= {post.id for post in rows.posts}
        for key, shown in views.items():
            if key and key not in self._writing:
                message = rows.messages[key]
                assert message.deleted_at is None
                assert not any(view.streaming for view in shown)
                assert shown[0].text.endswith(message.text)
                assert not (rows.runs[message.run_id].on_path and "another branch" in shown[0].note)
        replies = [message for message in rows.path if message.role == "assistant"]
        if replies and replies[-1].id not in self._writing:
            assert [view.text for view in views[replies[-1].id]] == [replies[-1].text]
        for key in self._writing.keys() - self._dismissed:
            assert [button for view in views[key] for button in view.buttons if button.label == "⏹"]
