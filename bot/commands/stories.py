"""Commands that start, list and resume sessions and topics."""

import contextlib
import time
from datetime import UTC, datetime

from bot.commands.asking import target_of
from bot.commands.buttons import button
from bot.commands.registry import Call, Family, Option, first_word, numbered
from bot.context import tokens
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.moderation import audit
from bot.session import casting, forks, library, replies, rights, screen
from bot.session.history import title_from
from bot.session.rules import Action, Role
from bot.session.scene import Scene, writing
from storage import sessions
from storage.records import TURN, Channel, Topic

family = Family("History")

_DAY = 86_400
_LISTED = 15
_PAGE = 8


@family.command(
    "new", "Start a new story here, as its host. The old one is kept.", Option("title", "Its name")
)
async def new(scene: Scene, call: Call) -> Answer | None:
    await _require_free(scene)
    audit.record(scene, "started a new story")
    had_story = scene.current is not None
    if not had_story:
        await forks.inherit_cast(scene)
    session = scene.create_session(scene.place.channel, scene.person.id)
    scene.enter(session._replace(title=title_from(call.text)), new=True)
    replies.await_due_reply(scene)
    earlier = " /sessions lists the earlier ones." if had_story else ""
    named = f", “{escape(scene.session.title)}”" if scene.session.title else ""
    scene.notify(f"{escape(scene.person.name)} started a new story{named}, and is its host.{earlier}")
    await library.open_with_greeting(scene)
    return None


@family.command(
    "sessions", "List this channel's stories, or resume one.", Option("number", "The one to resume")
)
async def list_sessions(scene: Scene, call: Call) -> Answer | None:
    known = await sessions.of_channel(scene.db, scene.place.channel)
    if not known:
        raise Refusal("There is no story here yet. Write to me to begin one.")
    if not call.text:
        shown = list(enumerate(known, 1))[-_LISTED:]
        lines = [
            f"{'●' if each.id == scene.session.id else '○'} {number} {escape(each.title) or 'Untitled'} "
            f"({datetime.fromtimestamp(each.active_at, UTC):%Y-%m-%d})"
            for number, each in shown
        ]
        others = [number for number, session in shown if session.id != scene.session.id]
        return Answer(
            "\n".join(lines), tuple(button(f"Resume {n}", "sessions", 0, str(n)) for n in others[-5:])
        )
    if (index := numbered(call.text.split()[-1], len(known))) is None:
        raise Refusal(f"Choose a number from 1 to {len(known)}. /sessions lists them.")
    if known[index].id == scene.session.id:
        raise Refusal("That story is the current one.")
    await _require_free(scene)
    audit.record(scene, "resumed an earlier story")
    scene.enter(known[index], new=False)
    scene.session = scene.session._replace(active_at=time.time())
    await _take_up(scene, f"{scene.person.name} resumed “{known[index].title or 'Untitled'}”.")
    return None


@family.command(
    "topic", "Make a fresh start within this story, with the same set-up.", Option("name", "Its name")
)
async def topic(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.NEW_TOPIC)
    if not await scene.tree.last(1):
        raise Refusal("This topic is still empty, so it is a fresh start already.")
    _enter_topic(scene, scene.plant_topic(scene.session.id, title_from(call.text)))
    scene.notify(f"{escape(scene.person.name)} started a new topic. /topics shows the earlier ones.")
    return None


@family.command(
    "topics",
    "List this story's topics, read one, or go back to one.",
    Option("which", "A number, or resume N"),
)
async def topics(scene: Scene, call: Call) -> Answer | None:
    known = await sessions.topics_of(scene.db, scene.session.id)
    if len(known) == 1:
        raise Refusal("This story has no earlier topics.")
    word, rest = first_word(call.text)
    if not word:
        shown = list(enumerate(known, 1))[-_LISTED:]
        lines = [
            f"{'●' if each.id == scene.session.topic_id else '○'} {number} {await _topic_title(scene, each)}"
            for number, each in shown
        ]
        return Answer(
            "\n".join(lines), tuple(button(f"Read {n}", "topics", 0, str(n)) for n, _ in shown[-5:])
        )
    if (index := numbered(rest if word == "resume" else word, len(known))) is None:
        raise Refusal(f"Choose a number from 1 to {len(known)}, or resume and a number.")
    if word != "resume":
        return await _read_topic(
            scene, known[index], index + 1, int(rest) if numbered(rest, 10**9) is not None else 0
        )
    if known[index].id == scene.session.topic_id:
        raise Refusal("That topic is the current one.")
    await rights.require(scene, Action.RESUME_TOPIC)
    _enter_topic(scene, known[index].id)
    await _take_up(scene, f"{scene.person.name} went back to topic {index + 1}.")
    return None


@family.command(
    "fork",
    "Copy the story up to here into a new thread, as its host.",
    Option("title", "Its name"),
    targets=True,
)
async def fork(scene: Scene, call: Call) -> Answer | None:
    through = await target_of(scene, call)
    await rights.require(scene, Action.FORK)
    rights.spend_request(scene, calls_model=False)
    title, thread = title_from(call.text or f"Fork of {scene.session.title or 'a story'}"), None
    with contextlib.suppress(*forks.PLATFORM_FAULTS):
        thread = await scene.board.platform.open_thread(scene.place, title)
    home = thread or scene.place
    copy = await forks.copy_session(scene, scene.session, through, home, scene.person.id)
    sessions.add(scene.db, copy._replace(title=title))
    if thread is None:
        number = len(await sessions.of_channel(scene.db, home.channel))
        saved = f"I can't open a thread here, so the fork is saved as story {number} in /sessions."
        if _is_active(scene) and not rights.may(scene, Action.REPLACE_SESSION):
            return Answer(f"{saved} The host or a moderator can resume it.")
        return Answer(saved, (button("Resume it", "sessions", 0, str(number)),))
    sessions.save_channel(
        scene.db, Channel(home.channel, home.space, home.parent, home.private, copy.id), new=True
    )

    async def greet() -> None:
        async with writing(scene.core, home) as opened:
            await _take_up(opened, f"{scene.person.name} forked the story here.")

    scene.after(lambda: scene.core.forget(home.channel))
    scene.after(lambda: scene.room.spawn(greet()))
    return Answer(f"The fork goes on in the thread {escape(title)}.")


async def _is_theirs_alone(scene: Scene) -> bool:
    """Saying hello begins a story with no host, which must not keep that person from /new."""
    story, person = scene.session, scene.person
    if story.host_id or story.canon or person.shared or scene.policy.control == "host":
        return False
    return await scene.tree.last_by(person.id) is not None and not await scene.tree.others_wrote(0, person.id)


def _is_active(scene: Scene) -> bool:
    return scene.current is not None and time.time() - scene.current.active_at < _DAY


async def _require_free(scene: Scene) -> None:
    if _is_active(scene) and not await _is_theirs_alone(scene):
        await rights.require(scene, Action.REPLACE_SESSION)
    # Lore belongs to the channel, and a story's host may read all of it.
    troupe = await casting.troupe_of(scene)
    if rights.role(scene) < Role.HOST and any(lore.entry.secret for lore in troupe.lore.values()):
        raise Refusal("This channel has secret lore, so only the host or a moderator can change its story.")


async def _take_up(scene: Scene, what_happened: str) -> None:
    replies.await_due_reply(scene)
    await screen.mark_position(scene, what_happened)
    await screen.show_last_reply(scene)


def _enter_topic(scene: Scene, topic_id: int) -> None:
    audit.record(scene, "changed the topic")
    scene.session = scene.session._replace(topic_id=topic_id, reply_due=None, last_deletion=None)
    replies.await_due_reply(scene)


async def _topic_title(scene: Scene, each: Topic) -> str:
    opening = await scene.tree_of(each.id).first(1)
    return escape(each.name) or (excerpt(opening[0].text[:400], 32) if opening else "(empty)")


async def _read_topic(scene: Scene, each: Topic, number: int, after_turn: int) -> Answer:
    tree = scene.tree_of(each.id)
    page = await tree.first(_PAGE, after=(after_turn + 1) * TURN - 1)
    if page:
        page += await tree.first(_PAGE, page[-1].position, page[-1].turn_start + TURN - 1)
    lines = [f"**{escape(m.author_name or 'Narrator')}:** {tokens.clip(m.text, 1000)}" for m in page]
    buttons = []
    if page and await tree.first(1, after=page[-1].position):
        buttons.append(button("Read on", "topics", 0, f"{number} {page[-1].position // TURN}"))
    if each.id != scene.session.topic_id and rights.may(scene, Action.RESUME_TOPIC):
        buttons.append(button("Go back to it", "topics", 0, f"resume {number}"))
    return Answer("\n\n".join(lines) or "That topic is empty.", tuple(buttons))
