"""The vote on a contest: one a person, until a deadline. Its result never moves the story."""

import asyncio
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial

from bot.delivery.board import place_of
from bot.delivery.platform import View
from bot.errors import Refusal
from bot.events import Place
from bot.session import ballots, contests, screen
from bot.session.core import Core
from bot.session.scene import Scene, writing
from storage import contests as stored
from storage.ids import new_id
from storage.records import Contest, Message

DEFAULT_SECONDS = 3600


async def set_deadline(scene: Scene, contest: Contest, seconds: float) -> Contest:
    """Open the vote, or move its end. Votes that were cast stay."""
    new, slot_id = contest.tally_slot is None, contest.tally_slot or new_id()
    contest = stored.change(
        scene.db, contest, deadline=time.time() + seconds, voting=True, tally_slot=slot_id
    )
    await _redraw(scene, contest, new=new)
    core, place = scene.core, scene.place
    scene.after(lambda: _arm(core, place, contest))
    return contest


async def cast(scene: Scene, contest: Contest, number: int) -> None:
    """The first vote opens the voting."""
    if scene.person.shared:
        raise Refusal("Several people can post under that name, so vote from your own account.")
    if contest.deadline and (not contest.voting or contest.deadline <= time.time()):
        raise Refusal("Voting has closed. The host or a moderator can reopen it, as in /vote 10m.")
    stored.cast(scene.db, contest, scene.person.id, (await contests.candidate(scene, contest, number)).id)
    if contest.voting:
        await _redraw(scene, contest)
    else:
        await set_deadline(scene, contest, DEFAULT_SECONDS)


async def winner(scene: Scene, contest: Contest) -> Message:
    """The take that is ahead, also before the deadline."""
    takes = await contests.candidates(scene, contest)
    votes = await _votes(scene, contest, takes)
    if len(leaders := ballots.leaders(votes)) != 1:
        raise Refusal(
            f"{ballots.result(votes)} Name the one to keep, as in /keep {next(iter(leaders or takes), 1)}."
        )
    return takes[leaders[0]]


async def standings(scene: Scene, contest: Contest) -> View:
    takes = await contests.candidates(scene, contest)
    votes = await _votes(scene, contest, takes)
    if not contest.voting:
        return ballots.tally(votes, f"Voting has closed. {ballots.result(votes)}")
    closes = f"{datetime.fromtimestamp(contest.deadline or 0, UTC):%H:%M UTC on %d %b}"
    buttons = tuple(ballots.vote_button(contest, take.id, f"🗳 {number}") for number, take in takes.items())
    return ballots.tally(votes, f"One vote each, with /vote N. You can change it until {closes}.", buttons)


async def resume(core: Core, platform: str) -> None:
    """After a restart. A deadline that passed meanwhile closes its vote at once."""
    async with core.database.transaction() as db:
        running = await stored.running(db, platform)
    for channel, contest in running:
        if core.owns(channel):
            _arm(core, place_of(channel), contest)


def _arm(core: Core, place: Place, contest: Contest) -> None:
    # A timer and not a task, so that a vote of several days keeps no room busy or in memory.
    def ring() -> None:
        if not core.closing:
            core.room(place).spawn(core.outage.outlast(partial(_close, core, contest)))

    if (left := (contest.deadline or 0) - time.time()) > 0:
        asyncio.get_running_loop().call_later(left, ring)
    else:
        ring()


async def _close(core: Core, armed: Contest) -> None:
    # Looked up now, because the chat may have been given another id since.
    async with core.database.transaction() as db:
        channel = await stored.channel_of(db, armed)
    if channel is None:
        return
    async with writing(core, place_of(channel)) as scene:
        contest = await stored.of_topic(scene.db, armed.topic_id)
        if contest != armed:
            return  # It was settled, or its deadline was moved.
        contest = stored.change(scene.db, armed, voting=False)
        await _redraw(scene, contest)
        takes = await contests.candidates(scene, contest)
        votes = await _votes(scene, contest, takes)
        if contest.topic_id != scene.session.topic_id:
            scene.notify(f"The vote in an earlier topic or story has closed. {ballots.result(votes)}")
            return
        offers = (ballots.keep_button(contest, takes[n].id, f"✓ Keep {n}") for n in ballots.leaders(votes))
        how = "The host or a moderator settles it with /keep."
        scene.notify(f"The vote has closed. {ballots.result(votes)} {how}", *offers)


async def _redraw(scene: Scene, contest: Contest, *, new: bool = False) -> None:
    screen.draw_tally(scene, contest, await standings(scene, contest), new=new)


async def _votes(scene: Scene, contest: Contest, takes: Mapping[int, Message]) -> dict[int, int]:
    return ballots.by_number(takes, await stored.tally(scene.db, contest))
