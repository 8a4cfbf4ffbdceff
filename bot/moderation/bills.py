"""What was used in a space, added up."""

import asyncio
import time

from bot.context.prices import listed_rates
from bot.models.interface import Usage
from bot.moderation.limits import DAY
from storage import usage
from storage.database import Db
from storage.records import UsageTotal


async def report(
    db: Db, space_id: str, since: float, by: usage.Grouping, person_id: str = ""
) -> list[UsageTotal]:
    """The dearest first. A day's key counts days from 1970. A cost leaves out models with no known price."""
    parts = await usage.totals(db, space_id, since, by, person_id)
    found: dict[str, UsageTotal] = {}
    for priced in await asyncio.to_thread(lambda: [_priced(*each) for each in parts]):
        name = time.strftime("%Y-%m-%d", time.gmtime(int(priced.key) * DAY)) if by == "day" else priced.key
        part = priced._replace(name=(by == "person" and priced.name) or name)
        found[part.key] = summed([found[part.key], part]) if part.key in found else part
    return sorted(found.values(), key=lambda total: (-(total.cost or 0), -total.input_tokens))


def summed(parts: list[UsageTotal]) -> UsageTotal:
    calls, sent, written, read, cached = (
        sum(column) for column in zip(*(p[2:7] for p in parts), strict=True)
    )
    costs = [part.cost for part in parts if part.cost is not None]
    cost, saved = sum(costs) if costs else None, sum(part.saved for part in parts)
    return UsageTotal(parts[0].key, parts[0].name, calls, sent, written, read, cached, cost, saved)


def _priced(provider: str, model: str, total: UsageTotal) -> UsageTotal:
    rates = listed_rates(provider, model, total.input_tokens // total.calls) if total.cost is None else None
    used = Usage(total.input_tokens, total.output_tokens, total.cache_read_tokens, total.cache_write_tokens)
    return total._replace(cost=rates.cost(used), saved=rates.saved(used)) if rates else total
