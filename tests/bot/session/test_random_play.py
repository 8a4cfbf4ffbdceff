"""Several people do anything at all, while replies stream, fail and are cut off by crashes.

`FORKTALE_PLAY_STEPS=100000 pytest -s tests/bot/session/test_random_play.py` plays for longer, and
`FORKTALE_PLAY_SEED` picks other games.
"""

import asyncio
import itertools
import logging
import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from bot.commands.buttons import Press
from bot.session import queueing
from tests.bot.session.play import Play
from tests.bot.session.witness import TracedModel, Witness, words

LONG_RUN = int(os.environ.get("FORKTALE_PLAY_STEPS", 0))

people = st.sampled_from(["Mira", "admin", "Tomas", "Mira", "admin", "Ines"])
# How far back to reach in a list. A number, so that what is drawn never depends on the state.
back = st.integers(0, 3) | st.integers(0, 40)
maybe_back = st.none() | back
hold = st.sampled_from([False, False, True])

TAKES = [
    "/regen",
    "/regen darker",
    "/below",
    "/below",
    "/continue",
    "/resend {}",
    "/edit {}",
    "/edit",
    "/resend",
]
MOVES = ["/branch", "/branch prev", "/branch next", "/branch 1", "/branch 3", "/branch name A", "/branch A"]
REMOVALS = ["/delete", "/undo", "/undo", "/branch delete", "/stop", "/branch name B", "/branch B"]
MEMORY = ["/compact", "/compact", "/summary", "/summary delete", "/summary edit Long ago.", "/find w1x"]
STORIES = [
    "/new",
    "/sessions",
    "/sessions 1",
    "/sessions 2",
    "/fork",
    "/topic",
    "/topics",
    "/topics resume 1",
]
OTHERS = [
    "/model spare",
    "/model",
    "/mode",
    "/mode work",
    "/system Be brief.",
    "/system",
    "/pin Ale is free.",
]
READING = ["/context", "/reasoning", "/help", "/mod show", "/pin", "/topics 1"]
WRITING = [
    *("/add {}", "/chapter", "/takes 2", "/takes 2", "/takes next 2"),
    *("/vote", "/vote 1", "/vote 2", "/vote 2h", "/keep", "/keep 1", "/keep 2"),
]
QUEUE = [
    "/queue",
    "/queue resume",
    "/queue remove 1",
    "/queue edit 1 {}",
    "/queue clear",
    "/steer {}",
    "/steer",
]
OPENING_MOVES = ["Tomas", "Mira", "Ines", "/regen", "/regen", "/below", "/below", "/compact", "/undo"]
SETTINGS = [
    *("reply always", "reply mention", "reply manual", "listen all", "busy block", "busy catch_up"),
    *("control anyone", "control host", "control participants", "mode work", "mode chat", "mode auto"),
]


def from_end(items, steps):
    return items[-1 - steps % len(items)] if items else None


def deletes(command, text):
    if command in ("queue", "queued") and text != "resume":
        return "queued"
    return "message" if command == "delete" else "branch" if (command, text) == ("branch", "delete") else ""


class Game(RuleBasedStateMachine):
    def __init__(self, run, play, errors, tally):
        super().__init__()
        self.run, self.play, self.model, self.errors, self.tally = run, play, play.model, errors, tally
        play.move_on()
        self.witness = Witness(play)
        self.said, self.ever_offered, self.answer_buttons, self.forms = [], {}, [], []

    def step(self, action, *, holding=False, may_delete=""):
        """Do one thing and check. Unless `holding`, what it started then runs to its end."""
        self.tally["steps"] += 1
        earlier = self.model.held
        self._note(self.run(action))
        self._check(may_delete)
        while not holding and (started := [call for call in self.model.held if call not in earlier]):
            self.run(self._end(started[0].release))
            self._check("")

    def _note(self, answer):
        if answer is None:
            return
        assert "went wrong" not in answer.text
        self.tally["refused"] += answer.refused
        self.answer_buttons += [button.action for button in answer.buttons]
        self.forms += [answer.form.action] if answer.form else []
        assert all(len(button.action.encode()) <= 64 for button in answer.buttons)

    def _check(self, may_delete):
        assert not self.errors()
        self.witness.check(may_delete)
        self.ever_offered |= dict.fromkeys(self._on_screen())

    def _on_screen(self):
        return [button.action for post in self.play.posts for button in post.view.buttons]

    async def _end(self, how):
        how()
        await self.play.quiet()

    async def _say(self, name, words_around="{}", **fields):
        word = self.model.word()
        self.said.append(await self.play.say(name, words_around.format(word), **fields))
        if fields.get("addressed", True):
            rows = self.play.rows()
            if not any(word in words(message.text) for message in (*rows.path, *rows.queued)):
                assert len(rows.queued) >= queueing.MOST
                assert self.play.showing("yours was not added")  # Once for a burst of them.

    @initialize(
        mode=st.sampled_from(["chat", "chat", "work", "work", "auto"]),
        control=st.sampled_from(["anyone", "participants"]),
        job=st.booleans(),
        opening=st.lists(st.sampled_from(OPENING_MOVES), min_size=4, max_size=10),
    )
    def begin(self, mode, control, job, opening):
        """Hypothesis leaves rules out of each game, so every game starts with a tree to play on."""
        self.run(self.play.set(mode=mode, control=control))
        self.run(self.play.command("Mira", "/new"))
        self.step(self._say("Mira", "{} job" if job else "{}"))
        if job and mode == "auto":
            self._press("Mira", self._on_screen()[0], False)
        for move in opening:
            self.step(self.play.command("admin", move) if move.startswith("/") else self._say(move))

    @rule(name=people, holding=hold)
    def post(self, name, holding):
        self.step(self._say(name), holding=holding)

    @rule(name=people, holding=hold, kind=st.sampled_from(["plain", "overheard", "piece", "aside", "file"]))
    def post_otherwise(self, name, holding, kind):
        fields = {
            "overheard": {"addressed": False},
            "piece": {"continues": from_end(self.said, 0)},
            "aside": {"words_around": "{} ((brb))"},
            "file": {"files": {"map.txt": b"The ford is north."}},
        }
        self.step(self._say(name, **fields.get(kind, {})), holding=holding)

    def _command(self, name, line, at, holding):
        posts = sorted([*self.said, *(post.id for post in self.play.posts if post.view.buttons)])
        target = None if at is None else from_end(posts, at)
        command, _, text = line[1:].partition(" ")
        action = self.play.command(name, line.format(self.model.word()), target=target)
        self.step(action, holding=holding, may_delete=deletes(command, text))

    @rule(name=people, line=st.sampled_from(TAKES), at=maybe_back, holding=hold)
    def write_again(self, name, line, at, holding):
        self._command(name, line, at, holding)

    @rule(line=st.sampled_from(TAKES[:6] + MOVES[1:5] + REMOVALS[:4]), at=maybe_back, holding=hold)
    def reshape(self, line, at, holding):
        self._command("Mira", line, at, holding)

    @rule(name=people, line=st.sampled_from(WRITING), holding=hold)
    def write_together(self, name, line, holding):
        self._command(name, line, None, holding)

    @rule(name=people, line=st.sampled_from(QUEUE), holding=hold)
    def queue_up(self, name, line, holding):
        self._command(name, line, None, holding)
        self.tally["queued"] += bool(self.witness.rows.queued)

    @rule(name=people, line=st.sampled_from(MOVES), at=maybe_back)
    def move(self, name, line, at):
        self._command(name, line, at, False)

    @rule(name=people, line=st.sampled_from(REMOVALS), at=maybe_back, holding=hold)
    def take_back(self, name, line, at, holding):
        self._command(name, line, at, holding)

    @rule(name=people, line=st.sampled_from(MEMORY + TAKES[:3]), holding=hold)
    def remember(self, name, line, holding):
        self._command(name, line, None, holding)

    @rule(name=people, line=st.sampled_from(STORIES + OTHERS + READING + [f"/mod set {s}" for s in SETTINGS]))
    def arrange(self, name, line):
        self._command(name, line, None, False)

    def _press(self, name, action, holding):
        if action:
            press = Press.read(action)
            may_delete = deletes(press.command, press.text)
            self.step(self.play.act(name, action), holding=holding, may_delete=may_delete)

    @rule(name=people, which=st.integers(0, 12), holding=hold)
    def press(self, name, which, holding):
        self._press(name, from_end(self._on_screen(), which), holding)

    @rule(name=people, which=back, holding=hold)
    def press_a_stale_button(self, name, which, holding):
        self._press(name, from_end(list(self.ever_offered), which), holding)

    @rule(name=people, which=st.integers(0, 8), holding=hold, form=st.booleans())
    def follow_up_an_answer(self, name, which, holding, form):
        if form and self.forms:
            action = from_end(self.forms, which)
            text = "Long ago." if Press.read(action).command == "save_summary" else self.model.word()
            self.step(self.play.act(name, action, text), holding=holding)
        else:
            self._press(name, from_end(self.answer_buttons, which), holding)

    @rule(
        which=back, change=st.sampled_from(["edit", "edit", "blank", "delete", "delete ours"]), holding=hold
    )
    def change_a_post(self, which, change, holding):
        post = from_end([p.id for p in self.play.posts] if change == "delete ours" else self.said, which)
        if change == "edit":
            self.step(self.play.edit_post(post, self.model.word()), holding=holding)
        elif change == "blank":
            self.step(self.play.edit_post(post, "((never mind))"), holding=holding, may_delete="message")
        elif post:
            self.step(self.play.delete_post(post), holding=holding, may_delete="message")

    @rule(which=back, how=st.sampled_from(["ends", "fails", "ends", "fails", "crash"]), holding=hold)
    def fate(self, which, how, holding):
        call = from_end(self.model.held, which)
        if how == "crash":
            self.tally["crashes"] += 1
            self.step(self._crash(), holding=holding)
        elif call:
            self.step(self._end(call.release if how == "ends" else call.fail), holding=holding)

    async def _crash(self):
        await self.play.crash()
        await self.play.quiet()

    def teardown(self):
        while held := self.model.held:
            self.run(self._end(held[0].release))
        self.tally["model calls"] += len(self.model.calls)


@pytest.mark.timeout(0 if LONG_RUN else 120)
def test_nothing_breaks_whatever_people_do(tmp_path, caplog):
    tally = Counter()
    rounds = settings(
        max_examples=25 if LONG_RUN else 10,
        stateful_step_count=80,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # A failing game is printed as it was played. Shrinking takes minutes.
        suppress_health_check=list(HealthCheck),
    )

    def errors():
        return [record for record in caplog.records if record.levelno >= logging.ERROR]

    with asyncio.Runner() as runner:
        play = runner.run(Play(tmp_path, TracedModel()).__aenter__())
        try:
            for number in itertools.count(int(os.environ.get("FORKTALE_PLAY_SEED", 0))):
                game = seed(number)(lambda: Game(runner.run, play, errors, tally))
                run_state_machine_as_test(game, settings=rounds)
                print(f"seed {number}: {dict(tally)}", flush=True)
                if tally["steps"] >= (LONG_RUN or 1000):
                    break
        finally:
            runner.run(play.__aexit__())
    assert tally["refused"] < tally["steps"] / 2
