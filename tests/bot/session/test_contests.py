"""Several takes, the vote on them, and all that can happen before one is kept."""

import asyncio

import pytest

from bot.delivery import markup
from tests.bot.session.play import Play
from tests.harness import until

OPENING, TAKES = "A door creaks.", ["Wolves howl.", "Bats wheel.", "Rain falls."]


async def open_contest(play):
    await play.command("Hana", "/new")
    await play.command("Mira", f"/add {OPENING}")
    play.model.will_say(*TAKES)
    assert await play.command("Mira", "/takes") is None


@pytest.fixture
async def contest(play):
    await open_contest(play)
    return play


def refusal(answer):
    assert answer.refused
    return markup.parse(answer.text).text


def tally(play):
    [post] = [post for post in play.posts if post.text.startswith("**Vote**")]
    return post


async def pass_the_deadline(play):
    play.sql.execute("UPDATE contests SET deadline = 1")
    await play.crash()
    await play.quiet()


async def test_takes_have_one_prompt_and_a_numbered_post_each(contest):
    assert [contest.showing(text).view.note for text in TAKES] == [f"Take {n} of 3." for n in (1, 2, 3)]
    first, *others = [call.prompt for call in contest.model.calls]
    assert others == [first, first]
    assert contest.story() == [OPENING]


async def test_takes_stay_out_of_prompts_summaries_search_and_exports(contest):
    await contest.say("Tomas", "I listen.")
    await contest.command("Hana", "/compact")
    seen = [call.text for call in contest.model.calls]
    seen += [(await contest.command("Hana", f"/find {word}")).text for word in ("howl", "wheel")]
    seen += [
        (await contest.command("Hana", f"/export {kind}")).file.data.decode() for kind in ("md", "jsonl")
    ]
    assert contest.model.last.kind == "summary"
    assert not [text for text in seen for take in TAKES if take.split()[0] in text]


async def test_nor_are_they_exported_as_swipes_of_the_reply_that_they_rival(play):
    await play.say("Mira", "We enter.")
    await play.command("Mira", "/takes 2")
    exported = (await play.command("Mira", "/export jsonl")).file.data
    assert (b"Reply 1." in exported, b"Reply 2." in exported) == (True, False)


async def test_later_calls_wait_until_the_first_is_answering(play, monkeypatch):
    entered, thinking, stream = [], asyncio.Event(), play.model.stream

    async def slow_to_begin(prompt, reply):
        entered.append(prompt)
        await thinking.wait()
        await stream(prompt, reply)

    monkeypatch.setattr(play.model, "stream", slow_to_begin)
    play.model.holding = True
    await play.command("admin", "/takes 3 with bats", wait=False)
    await until(lambda: entered)
    await play.command("admin", "/help", wait=False)
    assert len(entered) == 1
    thinking.set()
    await play.quiet()
    assert ["with bats" in call.text for call in play.model.held] == [True] * 3


async def test_each_take_has_its_own_stop_and_one_that_failed_cannot_be_chosen(play):
    play.model.holding = True
    await open_contest(play)
    await play.press("Ines", play.showing("Take 2"), "⏹")
    assert len(play.model.held) == 2
    assert "still being written" in refusal(await play.command("Hana", "/keep 2"))
    await play.release()
    assert (play.showing("Take 2").text, play.showing("Take 2").view.note) == (
        "Bats",
        "Take 2 of 3. Stopped.",
    )

    play.model.will_say(" ", "Fog lifts.")
    await play.command("Mira", "/takes 2")
    assert play.showing("Take 1 of 2").labels == []
    assert "no text" in refusal(await play.command("Ines", "/vote 1"))
    await play.command("Hana", "/keep 2")
    assert play.story() == [OPENING, "Fog lifts."]


async def test_a_final_reply_stands_as_take_one(play):
    await play.say("Mira", "We enter.")
    [reply] = play.posts
    await play.command("Mira", "/takes 2")
    assert reply.view.note == "Take 1 of 3, in the story for now."
    assert {tuple(call.turns) for call in play.model.calls} == {("Mira: We enter.",)}
    await play.command("admin", "/keep 1")
    assert (play.story(), reply.labels[:3]) == (["We enter.", "Reply 1."], ["◀", "1/3", "▶"])

    await play.command("Mira", "/takes next 2")
    await play.command("admin", "/keep 2")
    assert play.story() == ["We enter.", "Reply 1.", "Reply 5."]
    await play.command("admin", "/takes next morning")
    await play.command("admin", "/keep 4")
    assert "next morning" in play.model.last.text
    assert play.story() == ["We enter.", "Reply 1.", "Reply 8."]


@pytest.mark.parametrize(
    "line", ["/takes 1", "/takes 6", "/takes -2", "/vote 4", "/vote 8d", "/vote soon", "/keep 0"]
)
async def test_bad_numbers_change_nothing(contest, line):
    before = [post.view for post in contest.posts]
    assert (await contest.command("Hana", line)).refused
    assert [post.view for post in contest.posts] == before


async def test_each_take_counts_against_the_limit_and_a_refusal_costs_nothing(tmp_path):
    async with Play(tmp_path, limits={"requests_per_minute": 4}) as play:
        assert "needs 5" in refusal(await play.command("admin", "/takes 5"))
        await play.command("admin", "/takes 3")
        assert "Try again" in refusal(await play.command("admin", "/takes 2"))
        await play.say("admin", "Go on.")
        assert len(play.model.calls) == 4


async def test_one_changeable_vote_each_in_one_post_that_outlives_a_restart(contest):
    await contest.command("Ines", "/vote 1h30m")
    post = tally(contest)
    await contest.command("Mira", "/vote 1")
    await contest.press("Mira", post, "2")
    await contest.crash()
    await contest.press("Ines", contest.showing("Bats"), "Vote")
    await contest.command("Ines", "/vote 2")
    assert tally(contest) is post
    assert post.text.splitlines()[1:] == ["Take 1: 0 votes", "Take 2: 2 votes ██", "Take 3: 0 votes"]
    assert "Take 2: 2 votes" in (await contest.command("Tomas", "/vote")).text


async def test_the_deadline_announces_once_and_leaves_the_story_to_the_host(contest):
    await contest.command("Mira", "/vote 3")
    await pass_the_deadline(contest)
    await contest.crash()
    await contest.quiet()
    assert len([post for post in contest.posts if "Take 3 wins with 1 vote." in post.text]) == 1
    assert (contest.story(), tally(contest).labels) == ([OPENING], [])
    assert "closed" in refusal(await contest.command("Ines", "/vote 1"))

    winner = contest.showing("Rain")
    await contest.command("Hana", "/keep")
    assert (contest.story(), winner.labels[1:4]) == ([OPENING, "Rain falls."], ["3/3", "▶", "🔄"])
    assert (contest.showing("Wolves"), tally(contest).view.note) == (None, "Hana kept take 3.")
    await contest.press("Mira", winner, "◀")
    assert contest.story() == [OPENING, "Bats wheel."]


async def test_a_tie_is_named_and_can_be_reopened(contest):
    assert "Nobody voted" in refusal(await contest.command("Hana", "/keep"))
    await contest.command("Mira", "/vote 1")
    await contest.command("Ines", "/vote 3")
    await pass_the_deadline(contest)
    assert contest.showing("The vote has closed. It is a tie between takes 1 and 3").labels == [
        "✓ Keep 1",
        "✓ Keep 3",
    ]
    assert "tie" in refusal(await contest.command("Hana", "/keep"))
    await contest.command("Hana", "/vote 5 min")
    await contest.command("Tomas", "/vote 1")
    await contest.command("Hana", "/keep")
    assert contest.story() == [OPENING, "Wolves howl."]


async def test_a_vote_on_the_takes_that_a_reply_already_has(play):
    await play.say("Mira", "We enter.")
    assert "no takes" in refusal(await play.command("Ines", "/vote"))
    await play.command("Mira", "/regen")
    await play.command("Ines", "/vote 1")
    assert play.showing("Reply 2.").view.note == "Take 2 of 2, in the story for now."
    await play.command("admin", "/keep", target=play.showing("Reply 1."))
    assert (play.story(), play.showing("Reply 2.")) == (["We enter.", "Reply 1."], None)


async def test_keep_with_no_contest_chooses_among_replies_below(play):
    await play.say("Mira", "We enter.")
    assert "nothing to choose" in refusal(await play.command("Mira", "/keep"))
    await play.command("Mira", "/below")
    await play.command("Mira", "/below")
    await play.command("Mira", "/keep 2")
    assert play.story() == ["We enter.", "Reply 2."]


async def test_later_writing_moves_aside_only_as_far_as_the_host_agreed(contest):
    await contest.command("Ines", "/add Someone knocks.")
    for line in ("/keep 2", "/branch 2"):
        assert "the host or a moderator can" in refusal(await contest.command("Mira", line))
    question = await contest.command("Hana", "/keep 2")
    await contest.say("Tomas", "I open it.")
    question = await contest.press("Hana", question, "anyway")
    assert "3 messages" in question.text
    assert (await contest.press("Mira", question, "anyway")).refused
    assert len(contest.story()) == 4
    await contest.press("Hana", question, "anyway")
    assert contest.story() == [OPENING, "Bats wheel."]
    assert {"Someone knocks.", "I open it.", *TAKES} <= contest.kept()


async def test_switching_and_regenerating_leave_the_contest_open(contest):
    await contest.command("Mira", "/branch 2")
    assert contest.showing("Bats").view.note == "Take 2 of 3, in the story for now."
    await contest.command("Mira", "/regen")
    assert contest.showing("Bats").view.note == "Take 2 of 3."
    await contest.press("Hana", await contest.command("Hana", "/keep 1"), "anyway")
    assert contest.story() == [OPENING, "Wolves howl."]


async def test_keeping_a_take_brings_back_the_undone_post_that_it_follows(contest):
    await contest.command("Mira", "/undo")
    assert contest.story() == []
    await contest.command("Hana", "/keep 3")
    assert contest.story() == [OPENING, "Rain falls."]


async def test_a_deleted_take_loses_its_votes_and_lets_no_other_in(play):
    await play.say("Mira", "We enter.")
    await play.command("Mira", "/takes 2")
    for name, number in (("Mira", 1), ("Ines", 2), ("Tomas", 2), ("Hana", 3)):
        await play.command(name, f"/vote {number}")
    await play.command("Mira", "/delete")
    assert play.story() == ["We enter."]
    await play.delete_post(play.showing("Reply 2.").id)
    assert "deleted" in refusal(await play.command("admin", "/keep 2"))
    await play.command("admin", "/keep")
    assert play.story() == ["We enter.", "Reply 3."]


async def test_a_contest_stays_with_its_topic_or_story(contest):
    await contest.command("Mira", "/vote 2")
    for away, back in (("/topic", "/topics resume 1"), ("/new", "/sessions 1")):
        await contest.command("Hana", away)
        assert "current story" in refusal(await contest.press("Ines", contest.showing("Bats"), "Vote"))
        await pass_the_deadline(contest)
        await contest.command("Hana", back)
    assert contest.showing("earlier topic or story has closed. Take 2 wins")
    await contest.command("Hana", "/keep")
    assert contest.story() == [OPENING, "Bats wheel."]


async def test_only_the_host_replaces_takes_under_a_vote_and_old_buttons_say_so(contest):
    await contest.command("Ines", "/vote")
    old = contest.showing("Bats").view
    assert "vote is open" in refusal(await contest.command("Mira", "/takes"))
    await contest.command("Hana", "/takes 2")
    assert "Called off" in tally(contest).view.note
    for label in ("Vote", "Keep"):
        assert "replaced" in refusal(await contest.press("Hana", old, label))
    assert contest.showing("Bats") is None
    assert set(TAKES) <= contest.kept()


async def test_a_crash_keeps_what_the_takes_had_and_frees_the_lock(play):
    play.model.holding = True
    await open_contest(play)
    await until(lambda: {"Wolves", "Bats", "Rain"} <= play.kept())
    await play.crash()
    await play.release()
    assert play.showing("Bats").view.note == "Take 2 of 3. Interrupted by a restart."
    await play.command("Hana", "/keep 2")
    assert play.story() == [OPENING, "Bats"]
    assert "⏩ Continue" in play.showing("Bats").labels


@pytest.mark.parametrize(("line", "kept"), [("/keep", 1), ("/keep 3", 2)])
async def test_keep_works_as_a_reply_to_the_tally(contest, line, kept):
    await contest.command("Mira", "/vote 2")
    assert await contest.command("Hana", line, target=tally(contest)) is None
    assert contest.story() == [OPENING, TAKES[kept]]


async def test_keep_works_as_a_reply_to_the_passage_before_the_takes(contest):
    await contest.command("Mira", "/vote 2")
    assert await contest.command("Hana", "/keep", target=contest.showing(OPENING)) is None
    assert contest.story() == [OPENING, TAKES[1]]
