"""Several takes side by side, until the host keeps one.

The candidates are ordinary takes of the tree. A contest only numbers them and gives each a post.
"""

from collections.abc import Sequence

from bot.errors import Refusal
from bot.session import ballots, branches, casting, replies, rights, screen
from bot.session.room import Generation
from bot.session.rules import Action
from bot.session.scene import Scene
from storage import contests, messages, posts
from storage.ids import new_id
from storage.records import Contest, Message, Run, Slot

MOST_CANDIDATES = 10
_LOOK_BACK = 200


async def current(scene: Scene) -> Contest | None:
    return await contests.of_topic(scene.db, scene.session.topic_id)


async def candidates(scene: Scene, contest: Contest) -> dict[int, Message]:
    """By number, those that can be chosen: not deleted, and not failed before their first word."""
    tree, found = scene.tree_of(contest.topic_id), {}
    for number, key in enumerate(contest.takes, 1):
        take = await messages.get(scene.db, key)
        if take and not take.deleted_at and (take.text or key in scene.room.generations):
            way = await tree.turnings_to((await tree.standing(take)).run)
            if not any(run.deleted_at for run in way):
                found[number] = take
    return found


async def candidate(scene: Scene, contest: Contest, number: int) -> Message:
    if take := (await candidates(scene, contest)).get(number):
        return take
    raise Refusal(f"Take {number} was deleted or has no text, so choose another.")


async def write_takes(scene: Scene, count: int, hint: str, *, onward: bool) -> None:
    """Beside the reply that the story ends with, or else, and with `onward`, for the next passage."""
    tree, earlier = scene.tree, await current(scene)
    recent = await tree.last(_LOOK_BACK)
    last = recent[-1] if recent else None
    own = (post for post in rights.trailing_prompts(recent) if post.author_id == scene.person.id)
    await rights.require(scene, Action.WRITE_TAKES, next(own, last))
    if earlier and earlier.voting and not rights.may(scene, Action.CHANGE_VOTE):
        raise Refusal("A vote is open on the last takes. Wait for it to close, or for the host to /keep one.")
    rights.spend_request(scene, count)
    if earlier:
        await dismiss(scene, earlier, "Called off: new takes were asked for.")

    after_reply = last is not None and last.role == "assistant"
    rival = last if last and after_reply and not onward and not rights.is_canon(scene, last) else None
    window = await replies.window_for(scene, rival.turn_start if rival else (await tree.tip()).position + 1)
    takes = []
    for _ in range(count):
        if rival:
            rival = await _reread(scene, rival.id)  # The first new take splits its run.
            blank = replies.another_take(scene.person, window, rival)
            takes.append(await tree.add_take(rival, blank, selected=False))
        else:
            blank = replies.blank_reply(scene.person, casting.first_to_answer(window.troupe, window.messages))
            takes.append(await tree.append(blank, new_turn=after_reply, selected=False))

    first: Generation | None = None
    for take in takes:
        generation = replies.start(scene, take, window, "takes", branches.direction(hint), behind=first)
        first = first or generation
    # The takes are the answer to any posts that were waiting for one.
    scene.session = scene.session._replace(reply_due=None)
    replies.await_due_reply(scene)
    await _begin(scene, [rival, *takes] if rival and rival.text else takes)


async def existing_takes(scene: Scene, reply: Message) -> list[Message]:
    """The reply and its latest alternatives, oldest first."""
    heads = [await scene.tree.head(run) for run in (await scene.tree.standing(reply)).takes]
    others = [
        head for head in heads if head and head.role == "assistant" and head.text and head.id != reply.id
    ]
    return sorted([*others[1 - MOST_CANDIDATES :], reply], key=lambda take: take.run_id)


async def compare(scene: Scene, takes: Sequence[Message]) -> Contest:
    """Show takes that are already written side by side."""
    rights.spend_request(scene, calls_model=False)  # Each take costs the channel a post.
    if earlier := await current(scene):
        await dismiss(scene, earlier, "Called off: a vote on other takes has begun.")
    return await _begin(scene, takes)


async def displaced_by(scene: Scene, contest: Contest, take: Message) -> list[Message]:
    """What has been written since, and would leave the path if `take` were kept."""
    way = await scene.tree.turnings_to(await _run_of(scene, take))
    beside = await scene.tree.children(way[0].parent_id) if way else []
    chosen = next((run for run in beside if run.selected), None)
    leaving = await scene.tree.last(_LOOK_BACK, after=chosen.start - 1) if chosen else []
    return [m for m in leaving if m.id not in contest.takes and (m.text or m.attachments)]


async def keep(scene: Scene, contest: Contest, take: Message) -> None:
    kept = f"{scene.person.name} kept take {contest.takes.index(take.id) + 1}."
    await branches.switch(scene, await _run_of(scene, take))
    await dismiss(scene, contest, kept)
    await screen.draw(scene, await _reread(scene, take.id), place=True)
    scene.notify(note=f"{kept} /branch has the others.", quote=await posts.first_showing(scene.db, take.id))


async def dismiss(scene: Scene, contest: Contest, why: str) -> None:
    """The take on the path becomes a plain reply again. The others lose their posts and stay takes."""
    if contest.tally_slot:
        votes = ballots.by_number(await candidates(scene, contest), await contests.tally(scene.db, contest))
        screen.draw_tally(scene, contest, ballots.tally(votes, why))
    contests.remove(scene.db, contest)
    for key in contest.takes:
        take = await _reread(scene, key)
        if (await _run_of(scene, take)).on_path:
            for slot in await posts.slots_of(scene.db, key):
                contests.repurpose(scene.db, slot, "reply")
        else:
            await screen.erase(scene, [take])
        await screen.draw(scene, take)


async def _begin(scene: Scene, takes: Sequence[Message]) -> Contest:
    contest = Contest(new_id(), scene.session.topic_id, [take.id for take in takes])
    contests.add(scene.db, contest)
    for key in contest.takes:
        take, slots = await _reread(scene, key), await posts.slots_of(scene.db, key)
        for slot in slots:
            contests.repurpose(scene.db, slot, "candidate")
        slot = slots[0] if slots else Slot(new_id(), scene.place.channel, "candidate", key)
        await screen.draw_candidate(scene, take, slot, new=not slots)
    return contest


async def _reread(scene: Scene, message_id: int) -> Message:
    message = await messages.get(scene.db, message_id)
    assert message is not None
    return message


async def _run_of(scene: Scene, take: Message) -> Run:
    run = await scene.tree.run(take.run_id)
    assert run is not None
    return run
