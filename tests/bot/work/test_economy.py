import logging

from benchmarks import work
from tests.emulators import mcp_server

# Importing the benchmarks silences it, and other tests read the claim code there.
logging.getLogger("bot.moderation.access").disabled = False


async def test_the_economies_cut_what_one_job_sends_and_is_billed():
    async with mcp_server.over_http(100) as (server, _):
        (_, all_sent, all_billed), (_, sent, billed) = [
            await work.measure("anthropic", server, work.RUNS[name], to_the_end=False)
            for name in ("all off", "all on")
        ]
    assert sent <= 0.6 * all_sent
    assert billed <= 0.3 * all_billed
