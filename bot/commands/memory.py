"""Commands over what the model remembers: summaries, pins and search."""

from bot.commands.asking import ask_for_text, confirm_cache_loss, require_unchanged, target_of
from bot.commands.buttons import button
from bot.commands.registry import Call, Family, Option, first_word, fixed, numbered
from bot.context import indexing, summaries, tokens
from bot.context.terms import terms
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.moderation import audit
from bot.session import compaction, history, replies, rights
from bot.session.prompting import budget_of, read_window
from bot.session.rules import Action
from bot.session.scene import Scene
from storage import posts, search, sessions
from storage import summaries as stored
from storage.ids import new_id
from storage.records import Pin

family = Family("Context")

_LONGEST_FOCUS = 1000
_MOST_PINS = 50
_FOUND = 6


@family.command(
    "compact",
    "Summarise the story so far for the model. Every word stays stored.",
    Option("focus", "What to keep"),
)
async def compact(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.COMPACT)
    if len(call.text) > _LONGEST_FOCUS:
        raise Refusal(f"A focus holds at most {_LONGEST_FOCUS:,} characters.")
    await compaction.compact(scene, call.text, then=replies.await_due_reply)
    rights.spend_request(scene)
    return Answer("Compacting…") if scene.abilities.private_answers else None


@family.command(
    "summary",
    "Read the story so far, edit it or delete it.",
    Option("action", "edit and the new text, or delete", fixed("edit", "delete")),
)
async def summary(scene: Scene, call: Call) -> Answer | None:
    live = (await read_window(scene)).summary
    if live is None:
        raise Refusal("There is no summary yet: the model still reads the whole story.")
    word, rest = first_word(call.text)
    if word == "delete" and not rest:
        await rights.require(scene, Action.DELETE_SUMMARY)
        if question := await confirm_cache_loss(scene, call, "Deleting the summary"):
            return question
        audit.record(scene, "deleted the summary")
        stored.drop_anchored(scene.db, live.topic_id, [live.anchor_id])
        stored.drop_prepared(scene.db, live.topic_id)
        scene.notify(note=f"{scene.person.name} deleted the summary. The model reads what it covered again.")
        return None
    if word == "edit" and rest:
        return await _save_summary(scene, Call(call.name, rest))
    if word == "edit":
        await rights.require(scene, Action.EDIT_SUMMARY)
        return ask_for_text(
            scene, Call("summary edit"), "The story so far", live.text, command="save_summary"
        )
    if word:
        raise Refusal("Send /summary alone to read it, /summary edit and the new text, or /summary delete.")
    controls = ((Action.EDIT_SUMMARY, "✏ Edit", "edit"), (Action.DELETE_SUMMARY, "🗑 Delete", "delete"))
    buttons = tuple(
        button(label, "summary", 0, text) for action, label, text in controls if rights.may(scene, action)
    )
    return Answer(f"**The story so far**\n{live.text}", buttons)


@family.button_action
async def save_summary(scene: Scene, call: Call) -> Answer | None:
    return await _save_summary(scene, call)


async def _save_summary(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.EDIT_SUMMARY)
    window = await read_window(scene)
    if window.summary is None or not call.text:
        raise Refusal("There is no summary to save. /summary delete removes one.")
    require_unchanged(call, window.summary.text)
    if (size := tokens.count(call.text)) > window.budget.summary:
        raise Refusal(f"That is about {size:,} tokens, and a summary here holds {window.budget.summary:,}.")
    audit.record(scene, "edited the summary")
    summaries.rewrite(scene.tree, window.summary, call.text)
    scene.room.rewrites += 1
    scene.notify(note=f"{scene.person.name} edited the summary.")
    return None


@family.command(
    "pin",
    "Keep a fact in every prompt, or list the pins.",
    Option("fact", "The fact, or remove and a pin's number"),
    targets=True,
)
async def pin(scene: Scene, call: Call) -> Answer | None:
    pins = await sessions.pins_of(scene.db, scene.session.id)
    if not call.text and not call.target:
        lines = [f"{number}. {escape(each.text)}" for number, each in enumerate(pins, 1)]
        return Answer("\n".join(lines) or "Nothing is pinned. /pin and a fact keeps it in every prompt.")
    await rights.require(scene, Action.PIN)
    word, rest = first_word(call.text)
    if word in ("remove", "delete") and rest.isdecimal():
        if (index := numbered(rest, len(pins))) is None:
            raise Refusal("There is no pin with that number. /pin lists them.")
        sessions.remove_pin(scene.db, pins[index].id)
        return Answer("The pin is removed.")
    source = None if call.text else await target_of(scene, call)
    text = history.as_pin(source) if source else " ".join(call.text.split())
    if len(text) > history.LONGEST_PIN:
        raise Refusal(
            f"A pin holds at most {history.LONGEST_PIN:,} characters. Send /pin and the fact in brief."
        )
    if (
        len(pins) >= _MOST_PINS
        or sum(tokens.count(each.text) for each in pins) + tokens.count(text) > budget_of(scene).pins
    ):
        raise Refusal("The pins are full. /pin remove and a number makes room.")
    sessions.add_pin(
        scene.db, Pin(new_id(), scene.session.id, text, scene.person.id, source.id if source else None)
    )
    scene.notify(f"📌 {escape(scene.person.name)} pinned: {escape(text)}")
    return None


@family.command("find", "Search this branch of the story and its files.", Option("words", "What to look for"))
async def find(scene: Scene, call: Call) -> Answer | None:
    wanted = terms(call.text[:200])
    if not wanted:
        raise Refusal("Send /find and a name or word to look for. The commonest words are not searched.")
    unfinished = await indexing.index_some(scene.tree)
    if unfinished:
        compaction.index_later(scene, scene.place, scene.session.topic_id)
    lines = []
    ids = await search.holding_all(scene.db, scene.tree.topic_id, wanted, _FOUND + 1)
    for passage, name in await search.read(scene.db, ids[:_FOUND]):
        post = await posts.first_showing(scene.db, passage.message_id)
        link = post and scene.board.platform.link(scene.place, post)
        jump = f" [jump]({link})" if link else ""
        lines.append(
            f"**{escape(passage.source or name or 'Narrator')}:** {excerpt(passage.text, 320)}{jump}"
        )
    lines = lines or ["Nothing on this branch has all those words."]
    lines += ["There are more. Add a word to narrow it down."] * (len(ids) > _FOUND)
    lines += ["Older parts are still being indexed, so try again shortly."] * unfinished
    return Answer("\n\n".join(lines))
