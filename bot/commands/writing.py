"""Writing together: people's own prose, chapters, and takes to vote on and keep."""

from dataclasses import replace

from bot.commands.asking import ask_for_text, reply_of
from bot.commands.buttons import button
from bot.commands.durations import leading_duration
from bot.commands.registry import Call, Family, Option, first_word, fixed, numbered
from bot.commands.takes import checked_hint
from bot.context import indexing
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.session import ballots, branches, casting, contests, forks, rights, screen, voting
from bot.session.asides import in_character
from bot.session.history import title_from
from bot.session.intake import spoken_by
from bot.session.prompting import latest
from bot.session.rules import Action
from bot.session.scene import Scene
from storage import messages, posts
from storage.records import TURN, Contest, Kind, Message

family = Family("Writing")

_LONGEST_TITLE = 200
_FEWEST_TAKES, _USUAL_TAKES, _MOST_TAKES = 2, 3, 5
_SHORTEST_VOTE, _LONGEST_VOTE = 10, 7 * 86_400


@family.command("add", "Put your own prose in the story, with no reply.", Option("text", "The passage"))
async def add(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.ADD_PROSE)
    if not call.text:
        return ask_for_text(scene, call, "Add to the story", "")
    if not (text := in_character(scene, call.text)):
        raise Refusal("That is all out of character, so there is nothing to add.")
    await forks.begin_story(scene)
    await _append(scene, text, "prose")
    scene.session = scene.session._replace(title=scene.session.title or title_from(text))
    return None


@family.command("chapter", "Begin a chapter.", Option("title", "Its title. Without one it is numbered."))
async def chapter(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.BEGIN_CHAPTER)
    title = " ".join(in_character(scene, call.text).split())
    if len(title) > _LONGEST_TITLE:
        raise Refusal(f"A chapter's title holds at most {_LONGEST_TITLE} characters. /add takes its text.")
    await forks.begin_story(scene)
    await _append(scene, title or f"Chapter {await scene.tree.count('chapter') + 1}", "chapter")
    return None


@family.command(
    "takes",
    "Write takes of the next passage to choose from. If the story ends with a reply, they rival it.",
    Option("text", "How many (2 to 5), then a hint. After a reply, next 3 writes what follows it."),
)
async def takes(scene: Scene, call: Call) -> Answer | None:
    word, rest = first_word(call.text)
    # Only alone or before a number, since a hint may well begin "next morning".
    onward = word == "next" and (not rest or first_word(rest)[0].isdecimal())
    hint, count = rest if onward else call.text, _USUAL_TAKES
    word, rest = first_word(hint)
    if word.removeprefix("-").isdecimal():
        hint, count = rest, (numbered(word, _MOST_TAKES) or 0) + 1
    if count < _FEWEST_TAKES:
        raise Refusal(f"Ask for {_FEWEST_TAKES} to {_MOST_TAKES} takes. /regen writes one.")
    await forks.begin_story(scene)
    await contests.write_takes(scene, count, checked_hint(hint), onward=onward)
    return None


@family.command(
    "vote",
    "Open or show the vote on the takes, or vote for one.",
    Option(
        "choice", "A take's number, or how long the vote lasts, as in 10m or 2h", fixed("10m", "1h", "1d")
    ),
)
async def vote(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.VOTE)
    contest = await _pressed(scene, call) if call.seal else await _to_vote_on(scene)
    if call.target or call.text.isdecimal():
        number = _number(contest, call)
        await voting.cast(scene, contest, number)
        return Answer(f"Your vote is for take {number}.")
    seconds = _duration(call.text) if call.text else voting.DEFAULT_SECONDS
    if contest.deadline is None:
        await voting.set_deadline(scene, contest, seconds)
        return None
    if call.text:
        await rights.require(scene, Action.CHANGE_VOTE)
        contest = await voting.set_deadline(scene, contest, seconds)
    shown = await voting.standings(scene, contest)
    return Answer(f"{shown.text}\n{escape(shown.note)}", shown.buttons)


@family.command(
    "keep",
    "Put one take in the story: the one you name or reply to, or the vote's winner.",
    Option("number", "The take to keep"),
)
async def keep(scene: Scene, call: Call) -> Answer | None:
    call = replace(call, target=call.target or await _replied_to(scene, call))
    contest = await _pressed(scene, call) if call.seal else await contests.current(scene)
    if contest and call.target and call.target.role == "user":
        call = replace(call, target=None)  # Such as the passage that the takes follow.
    if contest is None or await _means_a_reply(scene, call, contest):
        await branches.keep_reply(scene, await _fellow_reply(scene, call))
        return None
    await rights.require(scene, Action.KEEP_TAKE)
    if call.text or call.target:
        take = await contests.candidate(scene, contest, _number(contest, call))
    else:
        take = await voting.winner(scene, contest)
    return await _settle(scene, contest, take)


@family.button_action
async def keep_anyway(scene: Scene, call: Call) -> Answer | None:
    contest = await _pressed(scene, call)
    await rights.require(scene, Action.KEEP_TAKE)
    take = await contests.candidate(scene, contest, _number(contest, Call(call.name, target=call.target)))
    return await _settle(scene, contest, take, agreed=call.text)


async def _append(scene: Scene, text: str, kind: Kind) -> None:
    written = spoken_by(scene.person, text, name=await casting.name_in_story(scene))
    message = await scene.tree.append(written._replace(kind=kind))
    await indexing.index(scene.tree, [message])
    await screen.draw(scene, message, place=True)


async def _settle(scene: Scene, contest: Contest, take: Message, agreed: str = "") -> Answer | None:
    """`agreed` names the last message that the keeper has agreed to move aside."""
    later = await contests.displaced_by(scene, contest, take)
    if not later or agreed == f"{later[-1].id:x}":
        await contests.keep(scene, contest, take)
        return None
    count = f"{len(later)} message{'s' * (len(later) > 1)}"
    return Answer(
        f"The story has gone on since these takes. Keeping this one moves {count} to a branch, "
        f"ending with:\n> {excerpt(later[-1].text[-400:], 160, end=True) or '…'}",
        (button("Keep it anyway", "keep_anyway", take.id, f"{later[-1].id:x}", ballots.seal_of(contest)),),
    )


async def _replied_to(scene: Scene, call: Call) -> Message | None:
    """The tally or a notice points at no take, so /keep then means what it does alone."""
    found = await posts.find(scene.db, scene.place.space, call.post) if call.post is not None else None
    message = await messages.get(scene.db, found[2]) if found and found[2] else None
    if message and message.topic_id != scene.session.topic_id:
        raise Refusal("That is not part of this channel's current story. See /sessions and /topics.")
    return message


async def _pressed(scene: Scene, call: Call) -> Contest:
    contest = await contests.current(scene)
    if contest is None or ballots.seal_of(contest) != call.seal:
        raise Refusal("Those takes have been settled or replaced since. /branch shows them all.")
    return contest


async def _to_vote_on(scene: Scene) -> Contest:
    """The takes on show, unless the story has come to a newer reply with takes of its own."""
    contest, reply = await contests.current(scene), await latest(scene.tree, "assistant")
    if contest and (contest.voting or reply is None or reply.id <= max(contest.takes)):
        return contest
    if reply and len(existing := await contests.existing_takes(scene, reply)) > 1:
        return await contests.compare(scene, existing)
    if contest is None:
        raise Refusal("There are no takes to vote on. /takes writes some.")
    return contest


async def _means_a_reply(scene: Scene, call: Call, contest: Contest) -> bool:
    """Whether /keep is about replies that /below wrote, although there is a contest."""
    if call.target:
        return call.target.id not in contest.takes and not call.text
    fellows = [] if call.text or contest.deadline else await _fellows(scene)
    return len(fellows) > 1 and fellows[-1].id > max(contest.takes)


async def _fellows(scene: Scene) -> list[Message]:
    last = await latest(scene.tree, "assistant")
    return await scene.tree.first(TURN, last.turn_start, last.turn_start + TURN - 1) if last else []


async def _fellow_reply(scene: Scene, call: Call) -> Message:
    if call.target and not call.text:
        return await reply_of(scene, call)
    if len(fellows := await _fellows(scene)) < 2:
        raise Refusal(
            "There is nothing to choose between. /takes writes takes, and /branch has the old ones."
        )
    if (index := numbered(call.text, len(fellows)) if call.text else -1) is None:
        raise Refusal(f"Choose a reply from 1 to {len(fellows)}.")
    return fellows[index]


def _number(contest: Contest, call: Call) -> int:
    if not call.text and call.target and call.target.id in contest.takes:
        return contest.takes.index(call.target.id) + 1
    if (index := numbered(call.text, len(contest.takes))) is None:
        raise Refusal(f"Choose a take from 1 to {len(contest.takes)}.")
    return index + 1


def _duration(text: str) -> int:
    seconds, rest = leading_duration(text)
    if rest or not seconds or not _SHORTEST_VOTE <= seconds <= _LONGEST_VOTE:
        raise Refusal("Give a take's number, or a time from 10s to 7d, as in /vote 10m or /vote 2h.")
    return seconds
