"""Commands that show the bill and cap it."""

import csv
import io
import re
from dataclasses import replace
from typing import cast, get_args

from bot.commands.registry import Call, Family, Later, Option, first_word, fixed
from bot.commands.whom import keep_name, listed, person_meant
from bot.delivery.markup import escape
from bot.delivery.platform import Answer, File
from bot.errors import Refusal
from bot.moderation import audit, bills, ledger, limits, standings
from bot.moderation.limits import DAY, EACH_CHANNEL, EACH_PERSON, THE_SPACE, Measure, Period, amount_text
from bot.session import rights
from bot.session.calls import rates_for
from bot.session.rules import Role
from bot.session.scene import Scene
from storage.records import Standing, UsageTotal
from storage.usage import Grouping

family = Family("Moderation")
for_everyone = Family("People")

_TARGETS = {EACH_PERSON: "each person", EACH_CHANNEL: "each channel", THE_SPACE: "this space"}
_SPELLINGS = {"people": EACH_PERSON, "user": EACH_PERSON, "server": THE_SPACE, "group": THE_SPACE}
_PERIODS: dict[str, Period] = {
    **dict.fromkeys(("minute", "min"), "minute"),
    **dict.fromkeys(("day", "daily"), "day"),
    **dict.fromkeys(("month", "monthly"), "month"),
}
_AMOUNT = re.compile(
    r"(?P<dollar>\$)? ?(?P<number>\d{1,3}(?:,\d{3}){1,4}|\d{1,12}(?:\.\d{1,6})?|\.\d{1,6}) ?"
    r"(?P<scale>[km]\b)? ?(?P<unit>\$|usd|dollars?|tokens?|requests?)? ?(?:/ ?|a |per )?(?P<period>[a-z]+)?"
)
_EXAMPLES = ("5 requests/minute", "$0.50/day", "$20/month", "200k tokens/day", "off")
_ROWS = 15
_GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)


@family.command(
    "mod limit",
    "Cap requests, tokens or money, or list the caps.",
    Option("whose", "person (each), channel (this), channels (each) or space", fixed("channel", *_TARGETS)),
    Option("person", "One person, in place of that", kind="person"),
    Option("amount", "As in $0.50/day, 200k tokens/month or 5 requests/minute; or off", fixed(*_EXAMPLES)),
    moderators_only=True,
)
async def limit(scene: Scene, call: Call) -> Answer | None:
    if not scene.core.config.limits.enabled:
        raise Refusal("The owner has turned all limits off, with enabled = false under [limits].")
    if not call.text:
        own = [await _phrase(scene, *each) for each in list(limits.set_in(scene.space))]
        ceiling = [str(each) for each in _ceiling(scene) if each.measure != "unpriced_tokens"]
        lines = [
            "**The owner's limits**",
            *map(escape, ceiling),
            "**Set here**",
            *map(escape, own or ["None."]),
        ]
        return Answer("\n".join(lines))
    target, name, rest = await _target(scene, call)
    # With its subject, the audit's entry loses the name when that person is erased.
    subject_id = target.partition(f"{EACH_PERSON}=")[2]
    held = [key for key in scene.space.standings["limit"] if key.split()[0] == target]
    if rest.lower() in ("off", "none", "default"):
        if not held:
            raise Refusal(f"No limit is set for {name}. /mod limit lists those that are.")
        for key in held:
            standings.withdraw(scene, "limit", key)
        audit.record(scene, "lifted the limits", name, subject_id=subject_id)
        return Answer(f"The limits set for {escape(name)} are lifted. /mod limit lists those that remain.")
    measure, period, amount = _read_amount(rest)
    one_person = target.startswith(EACH_PERSON)
    for most in _ceiling(scene):
        covers = one_person or most.whose != "for each person"
        if covers and (most.measure, most.period) == (measure, period) and amount > most.amount:
            raise Refusal(f"That is above the owner's limit of {most}.")
    standing = Standing(scene.place.space, "limit", f"{target} {measure} {period}", detail=repr(amount))
    before = scene.space.standings["limit"].get(standing.subject)
    standings.declare(scene, standing)
    phrase = f"{amount_text(measure, amount)} a {period} for {name}"
    was = amount_text(measure, float(before.detail)) if before else ""
    audit.record(scene, "set a limit", phrase, subject_id=subject_id, before=was)
    unpriced = measure == "cost" and rates_for(scene.core, scene.backend, 0) is None
    warning = " This story's model has no known price, so only a limit in tokens holds it back." * unpriced
    return Answer(escape(f"The limit is now {phrase}.{warning}"))


def _ceiling(scene: Scene) -> list[limits.Limit]:
    return list(scene.payer.owners_limits(scene.core.config.limits))


async def _phrase(scene: Scene, target: str, measure: Measure, period: Period, amount: float) -> str:
    kind, _, key = target.partition("=")
    whose = _TARGETS.get(target) or (
        await listed(scene, key) if kind == EACH_PERSON else audit.channel_name(scene, key)
    )
    return f"{amount_text(measure, amount)} a {period} for {whose}"


async def _target(scene: Scene, call: Call) -> tuple[str, str, str]:
    """As it is stored, as it is called, and the rest of the text."""
    word, rest = first_word(call.text)
    word, someone = _SPELLINGS.get(word, word), (f"{scene.place.platform}:", "@")
    if word == "channel":
        return f"channel={scene.place.channel}", "this channel", rest
    if word in _TARGETS and not rest.startswith(someone):
        return word, _TARGETS[word], rest
    if word not in _TARGETS and not call.post and not word.startswith(someone):
        raise Refusal("Say whose limit it is, as in /mod limit person $0.50/day or /mod limit space $5/day.")
    person, rest = await person_meant(scene, replace(call, text=rest) if word in _TARGETS else call)
    keep_name(scene, person)
    return f"person={person.id}", person.name, rest


def _read_amount(text: str) -> tuple[Measure, Period, float]:
    found = _AMOUNT.fullmatch(" ".join(text.lower().split()))
    unit = found and (
        found["unit"] or found["dollar"] or ("r" if found["period"] in ("minute", "min") else "")
    )
    if not found or not unit or (found["period"] and found["period"] not in _PERIODS):
        raise Refusal(f"Give an amount with its unit, as in {', '.join(_EXAMPLES[:-1])}; or off.")
    measure = cast(Measure, {"t": "tokens", "r": "requests"}.get(unit[0], "cost"))
    period = _PERIODS.get(found["period"]) or ("minute" if measure == "requests" else "day")
    if (measure == "requests") != (period == "minute"):
        raise Refusal("Requests are limited by the minute, and tokens and money by the day or month.")
    scale = {"k": 1e3, "m": 1e6}.get(found["scale"], 1)
    return measure, period, float(found["number"].replace(",", "")) * scale


@for_everyone.command(
    "usage",
    "Show what you have used, or as a moderator everyone's.",
    Option("period", "today, if left out, or month", fixed("today", "month")),
    Option("by", "How to divide it, or csv for a file", fixed(*_GROUPINGS, "csv")),
)
async def usage(scene: Scene, call: Call) -> Later:
    words = {word.removesuffix("s") for word in call.text.lower().split()} - {"by", "this", "today", "me"}
    if words - {"month", "csv", *_GROUPINGS}:
        raise Refusal(f"Choose today or month, and perhaps one of {', '.join(_GROUPINGS)} and csv.")
    everyone = rights.role(scene) >= Role.MODERATOR and "me" not in call.text.lower().split()
    period: Period = "month" if words & {"month", "day"} else "day"
    chosen: list[Grouping] = [each for each in _GROUPINGS if each in words]
    groupings = chosen or (["person", "channel", "model", "action"] if everyone else ["model", "action"])
    since, person_id = ledger.first_day(period, ledger.today()) * DAY, "" if everyone else scene.person.id
    title = f"**{'Usage' if everyone else 'Your usage'} here {'today' if period == 'day' else 'this month'}**"
    await scene.core.ledger.refresh(scene.payer.limits(scene.core.config.limits))
    standing = _limit_lines(scene)

    async def work() -> Answer:
        async with scene.core.database.transaction() as db:
            found = {by: await bills.report(db, scene.place.space, since, by, person_id) for by in groupings}
        if "csv" in words:
            return Answer(title, file=File("usage.csv", _csv(found)))
        if not (parts := found[groupings[0]]):
            return Answer("\n".join([f"{title}: nothing yet.", *standing]))
        total = bills.summed(parts)
        saved = f", which saved {amount_text('cost', total.saved)}" * (total.saved > 0)
        share = total.cache_read_tokens / max(1, total.input_tokens)
        lines = [
            f"{title}: {escape(_figures(total))}",
            escape(f"{share:.0%} of the input was cached{saved}."),
        ]
        for by, totals in found.items():
            lines.append(f"**By {by}**")
            lines += [escape(f"{_name(scene, by, each)}: {_figures(each)}") for each in totals[:_ROWS]]
            lines += [f"/usage csv has {len(totals) - _ROWS} more."] * (len(totals) > _ROWS)
        return Answer("\n".join([*lines, *standing]))

    return Later(work)


def _limit_lines(scene: Scene) -> list[str]:
    core = scene.core
    binding = ledger.binding(scene.payer.limits(core.config.limits), rates_for(core, scene.backend, 0))
    # What other spaces spend is the owner's business.
    shown = [each for each in binding if each.account != limits.EVERYTHING or scene.is_owner]
    lines = [
        escape(f"{amount_text(each.measure, core.ledger.spent(each)).partition(' ')[0]} of {each}")
        for each in shown
    ]
    return ["**Limits**", *lines] if lines else []


def _name(scene: Scene, by: Grouping, total: UsageTotal) -> str:
    return audit.channel_name(scene, total.key) if by == "channel" else total.name


def _figures(total: UsageTotal) -> str:
    cost = "price unknown" if total.cost is None else amount_text("cost", total.cost)
    calls = f"{total.calls:,} call{'s' * (total.calls != 1)}"
    return f"{cost}, {calls}, {total.input_tokens:,} tokens in, {total.output_tokens:,} out"


def _csv(found: dict[Grouping, list[UsageTotal]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["by", "id", *UsageTotal._fields[1:-2], "cost_usd", "saved_usd"])
    for by, totals in found.items():
        for key, name, *counts, cost, saved in totals:
            dollars = ["" if amount is None else f"{amount:.6f}" for amount in (cost, saved)]
            writer.writerow([by, _inert(key), _inert(name), *counts, *dollars])
    return text.getvalue().encode("utf-8-sig")


def _inert(cell: str) -> str:
    """A spreadsheet takes a cell that starts with a sign for a formula, and some split at a semicolon."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@＝＋－＠])", r"\1'", cell)
