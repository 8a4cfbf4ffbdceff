"""Commands over a person's own data."""

import logging
import time
from urllib.parse import urlsplit

from bot.commands.buttons import button
from bot.commands.registry import Call, Family, Later
from bot.context.budget import Backend
from bot.delivery.job import digest
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.moderation import erasure, retention, standings
from bot.moderation.erasure import Outcome, counted
from bot.moderation.erasure_export import own_data
from bot.moderation.limits import Limit
from bot.session.scene import Scene
from storage import erasure as stored
from storage.erasure import Target
from storage.records import Standing

log = logging.getLogger(__name__)
family = Family("People", open_to_all=True)

_CONFIRM_SECONDS = 900
_EXPORT_SECONDS = 60
_COMPANIES = {"anthropic": "Anthropic", "openai": "OpenAI", "deepseek": "DeepSeek"}


@family.command("privacy show", "See what is stored about you, for how long, and where it is sent.")
async def show(scene: Scene, _call: Call) -> Answer:
    policy, backends = scene.policy, scene.core.backends
    if _opted_out(scene):
        heard = "Nothing new, since you have opted out here. Before that, what you wrote to me"
    elif not scene.served:
        heard = "Nothing, since I am closed to this chat. If I served it before, what you wrote to me"
    elif policy.hears_everything and not scene.place.private:
        heard = "Every post in this channel, out-of-character ones aside"
    else:
        heard = "What you write to me"
    kept = "Until it is deleted"
    if policy.retention_days:
        kept += f", or its story lies untouched for {counted(policy.retention_days, 'day')}"
    days = scene.core.config.privacy.erase_after_leaving_days
    leaving = f"after {counted(days, 'day')}" if days else "at once"
    chosen = _recipient(scene.backend)
    others = sorted({_recipient(backend) for backend in backends.values()} - {chosen})
    reach = (
        "in every chat that we share" if scene.place.private else "here, or everywhere from a private chat"
    )
    lines = [
        f"**Stored:** {heard}, with your name, id, files and edits; my replies and summaries; "
        "what your requests cost; and a record of changes, for moderators.",
        f"**For how long:** {kept}. A deleted message can be restored for 7 days. "
        f"If I am removed from a chat, its data is erased {leaving}.",
        f"**Sent to:** {chosen}, with your name, to write replies and summaries."
        + (f" A story can also be switched to {' or '.join(others)}." if others else ""),
        "**Seen by:** people who can read the channel, its moderators, and whoever runs me.",
        f"`/privacy export` gives you a copy and `/privacy forget` erases it, {reach}. "
        + (
            "`/privacy optin` lets you take part again."
            if _opted_out(scene)
            else "`/privacy optout` makes me ignore you."
        ),
    ]
    return Answer("\n".join(lines))


@family.command("privacy export", "Get what is stored about you, as a file.")
async def export(scene: Scene, _call: Call) -> Later:
    _require_one_person(scene)
    if not scene.is_discreet:
        raise Refusal("Everyone here would see the file. Send me /privacy export in a private chat.")
    spaces = await _reach(scene)
    if not scene.room.first_in(_EXPORT_SECONDS, f"own data {scene.person.id}"):
        raise Refusal("You can have one copy a minute. Try again shortly.")

    async def work() -> Answer:
        file, left_out = await own_data(scene.core.database, scene.person, spaces, scene.abilities.file_bytes)
        text = f"This is what I store about you {_where(scene)}."
        if left_out:
            text += (
                f" {counted(left_out, 'file')} of yours did not fit; whoever runs me can get them for you."
            )
        return Answer(text, file=file)

    return Later(work)


@family.command("privacy forget", "Erase all that you wrote, for good. It asks first.")
async def forget(scene: Scene, call: Call) -> Answer | Later:
    _require_one_person(scene)
    core, place, person = scene.core, scene.place, scene.person
    if not call.seal:
        return _ask_to_forget(scene)
    asked, _, seal = call.seal.partition(".")
    if seal != digest((person.id, place.space, asked)):
        raise Refusal("That button is someone else's. Send /privacy forget to erase your own data.")
    if not asked.isdecimal() or time.time() - int(asked) > _CONFIRM_SECONDS:
        raise Refusal("That button has expired. Send /privacy forget again.")
    # An erasure holds up whole channels, and even blocked people and strangers may ask for one.
    once = Limit(f"forget {place.space} {person.id}", "requests", "minute", 1, "for erasing your data")
    core.requests.spend([once], 1)
    if place.private:
        stored.drop_preferences(scene.db, person.id)
    scene.after(lambda: core.private_entries.pop(person.id, None))
    scene.after(lambda: core.share.forget(person.id))

    async def work() -> Answer:
        outcome = Outcome()
        try:
            if place.private:
                everywhere = core.share.everywhere(
                    core, erasure.erase_in_own_spaces, place.platform, person.id
                )
                for part in await everywhere:
                    outcome.add(part)
                await retention.erase_private_chat(core, place.space)
            else:
                await erasure.erase(core, Target(place.space, person=person.id), outcome)
            outcome.on_disk = not await erasure.scrub(core)
            outcome.on_server = core.database.is_postgres
        except Exception:
            log.exception("A person's data could not be erased")
            raise Refusal("The erasure stopped halfway. Send /privacy forget again to finish it.") from None
        return Answer(
            f"I have forgotten you {_where(scene)}. {outcome.report()} "
            "Your own posts stay in the chat until you delete them."
        )

    return Later(work)


@family.command("privacy optout", "Have me ignore your posts here, so that none is stored or sent on.")
async def opt_out(scene: Scene, _call: Call) -> Answer:
    _require_one_person(scene)
    standings.declare(scene, Standing(scene.place.space, "opted_out", scene.person.id))
    return Answer(
        f"From now on I ignore your posts in this {'chat' if scene.place.private else 'whole space'}. "
        "`/privacy forget` erases the earlier ones, and `/privacy optin` lets you take part again."
    )


@family.command("privacy optin", "Take part again, after opting out.")
async def opt_in(scene: Scene, _call: Call) -> Answer:
    if not _opted_out(scene):
        return Answer("You have not opted out here.")
    standings.withdraw(scene, "opted_out", scene.person.id)
    return Answer("Your posts count again from now on.")


def _ask_to_forget(scene: Scene) -> Answer:
    asked = str(int(time.time()))
    seal = f"{asked}.{digest((scene.person.id, scene.place.space, asked))}"
    more = (
        "Every story, character and setting of this private chat goes too."
        if scene.place.private
        else "To be forgotten everywhere, ask in a private chat with me."
    )
    return Answer(
        f"This erases all that **{escape(scene.person.name)}** wrote {_where(scene)}: messages, files, "
        "edits, pins and personas, and what repeats them in summaries and my replies. "
        f"{more} It cannot be undone, and "
        "`/privacy export` gives you a copy first. Spending totals and blocks stay.",
        (button("🗑 Forget me", "privacy forget", 0, "", seal),),
    )


async def _reach(scene: Scene) -> list[str]:
    return (
        await stored.spaces_of(scene.db, scene.place.platform) if scene.place.private else [scene.place.space]
    )


def _where(scene: Scene) -> str:
    return "in every chat that we share" if scene.place.private else "in every channel of this space"


def _opted_out(scene: Scene) -> bool:
    return scene.person.id in scene.space.standings["opted_out"]


def _require_one_person(scene: Scene) -> None:
    if scene.person.shared:
        raise Refusal(
            "Several people can post under this name. Ask from your own account, or a moderator can purge it."
        )


def _recipient(backend: Backend) -> str:
    settings = backend.settings
    if settings.provider in ("local", "mock"):
        return "a model on the machine that I run on"
    if settings.provider == "acp":
        return "an agent program, and whichever provider that uses"
    host = urlsplit(settings.base_url or "").hostname
    if host is None:
        return _COMPANIES.get(settings.provider, settings.provider)
    # The address of a server inside the operator's own network is not for members to know.
    public = (
        "." in host
        and host.rpartition(".")[2].isalpha()
        and not host.endswith((".local", ".internal", ".lan"))
    )
    return escape(host) if public else "a server chosen by whoever runs me"
