"""How a session stands: its state, its context, its summary and its vote."""

import time

from bot.atlas import pending
from bot.atlas.sights import (
    Ballot,
    Candidate,
    Context,
    Decision,
    Info,
    Memory,
    Overview,
    Prose,
    Spending,
    Spent,
)
from bot.atlas.visits import Forbidden, Visit, looking, why_read_only
from bot.commands import gauge
from bot.commands.buttons import button
from bot.context.layout import Window
from bot.moderation import bills
from bot.moderation.limits import DAY
from bot.session import ballots, contests, rights
from bot.session.core import Core
from bot.session.prompting import read_window
from bot.session.rules import Action, Lock, Role
from bot.session.scene import Scene
from storage import atlas, usage
from storage import contests as stored_contests
from storage.records import TURN


async def info(core: Core, visit: Visit) -> Info:
    async with looking(core, visit) as scene:
        window, backend, locks = await read_window(scene), scene.backend, scene.locks()
        context, read_only = await _context(scene, window), why_read_only(core, visit)
    message_count, turn_count = await atlas.count_path(core.database, scene.session.topic_id)
    mock = backend.settings.provider == "mock"
    busy = "compacting" if locks == {Lock.COMPACTING} else "streaming"
    return Info(
        session_id=str(visit.session_id),
        title=scene.session.title,
        status=busy if locks else "read_only" if read_only else "idle",  # type: ignore[arg-type]
        mode=scene.session.mode or scene.policy.mode,
        model=backend.name,
        message_count=message_count,
        turn_count=turn_count,
        acp_connected=getattr(backend.model, "connected", False),
        mock_mode=mock,
        mock_history_count=len(window.messages) if mock else None,
        context=context,
    )


async def overview(core: Core, visit: Visit) -> Overview:
    async with looking(core, visit) as scene:
        window, role, read_only = await read_window(scene), rights.role(scene), why_read_only(core, visit)
        may = [a for a in Action if not read_only and rights.may(scene, a, max(role, Role.PARTICIPANT))]
        summary = None
        if live := window.summary:
            edit = button("Edit", "summary", 0, "edit") if Action.EDIT_SUMMARY in may else None
            summary = Memory(live.text, Prose.of(live.text), live.state, live.last // TURN, edit)
        return Overview(
            title=scene.session.title,
            topic=str(scene.session.topic_id),
            mode=scene.session.mode or scene.policy.mode,
            model=scene.backend.name,
            person=scene.person.name,
            role=role.name.lower(),
            may=[action.name.lower() for action in may],
            read_only=read_only,
            busy=bool(scene.locks()),
            context=await _context(scene, window),
            summary=summary,
            ballot=await _ballot(scene),
            decision=_decision(scene),
            queue=None if read_only else await pending.queue(scene),
            offer=() if read_only else await pending.offer(scene),
        )


async def spending(core: Core, visit: Visit, days: int) -> Spending:
    async with looking(core, visit) as scene:
        if rights.role(scene) < Role.MODERATOR:
            raise Forbidden(
                "Only a moderator can see what everyone has used. /usage in the chat shows yours."
            )
    since = (time.time() // DAY - days + 1) * DAY

    async def by(grouping: usage.Grouping) -> list[Spent]:
        async with core.database.transaction() as db:
            totals = await bills.report(db, visit.place.space, since, grouping)
        return [
            Spent(t.name, t.calls, t.input_tokens, t.output_tokens, t.cache_read_tokens, t.cost)
            for t in totals
        ]

    daily = sorted(await by("day"), key=lambda day: day.name)
    return Spending(daily, await by("person"), await by("model"), await by("action"))


async def _context(scene: Scene, window: Window) -> Context:
    total, parts = await gauge.measure(scene, window, await usage.of_latest_reply(scene.db, scene.session.id))
    return Context(total, scene.backend.limit(scene.policy.context_tokens), parts)


def _decision(scene: Scene) -> Decision | None:
    waiting = (each.asking for each in scene.generations() if not each.stopped)
    if (asking := next(filter(None, waiting), None)) is None:
        return None
    approval, key = asking.question.kind != "steps", f"{asking.question.id:x}"
    yes, no = ("Approve", "Deny") if approval else ("Go on", "Stop")
    return Decision(
        asking.question.text, approval, button(yes, "decide", 0, key, "y"), button(no, "decide", 0, key, "n")
    )


async def _ballot(scene: Scene) -> Ballot | None:
    contest = await contests.current(scene)
    if contest is None:
        return None
    votes = await stored_contests.tally(scene.db, contest)
    mine = await atlas.vote_of(scene.db, contest.id, scene.person.id)
    candidates = [
        Candidate(
            number=number,
            message_id=str(take.id),
            votes=votes.get(take.id, 0),
            chosen_by_me=take.id == mine,
            vote=ballots.vote_button(contest, take.id, "Vote"),
            keep=ballots.keep_button(contest, take.id, "Keep"),
        )
        for number, take in (await contests.candidates(scene, contest)).items()
    ]
    return Ballot(candidates, contest.voting, contest.deadline)
