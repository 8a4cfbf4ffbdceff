"""How soon the page shows a story of 50,000 messages and 2,000 branches, and how smoothly it scrolls."""

import asyncio
import statistics
import tempfile
import time

from tests.adapters.web.browser import chromium
from tests.adapters.web.client import long_story, serving_alone, web_table

MESSAGES, EVERY, OPENINGS = 50_000, 24, 5

# From the start of navigation to the frame after the text and the map are both there.
_TIME_OPENING = """
window.opened = new Promise((resolve) => {
  const look = () => document.querySelector("article") && document.querySelector(".branch")
    ? requestAnimationFrame(() => resolve(performance.now())) : requestAnimationFrame(look);
  look();
});
"""
_SCROLL = """async ([id, pixels, frames]) => {
  const [scroller, gaps] = [document.getElementById(id), []];
  let [last, stalls] = [await new Promise(requestAnimationFrame), 0];
  while (gaps.length < frames) {
    const before = scroller.scrollTop;
    scroller.scrollTop -= pixels;
    stalls += scroller.scrollTop === before;
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return [gaps, stalls, scroller.querySelectorAll("article, .branch").length];
}"""


async def time_requests(story):
    hidden = (await story.get("/tree", limit=1))["branches"][0]["head"]
    for path in ("/overview", "/messages", f"/messages?through={hidden}", "/tree", "/info"):
        times = []
        for _ in range(9):
            began = time.perf_counter()
            await story.get(path)
            times.append((time.perf_counter() - began) * 1000)
        print(f"GET {path.partition('=')[0]:18} median {statistics.median(times):4.0f} ms")


async def time_page(browser, link):
    openings = []
    for _ in range(OPENINGS):
        page = await browser.new_page(viewport={"width": 1280, "height": 800})  # With an empty cache.
        await page.add_init_script(_TIME_OPENING)
        await page.goto(link)
        openings.append(await page.evaluate("window.opened"))
        if len(openings) < OPENINGS:
            await page.close()
    print(f"Opens in {', '.join(f'{ms:.0f}' for ms in openings)} ms")
    for name, pixels in (("reader", 60), ("map", 120)):
        gaps, stalls, drawn = await page.evaluate(_SCROLL, [name, pixels, 600])
        print(
            f"Scrolling the {name} {pixels} px a frame: {1000 / statistics.mean(gaps):.0f} frames a second, "
            f"p99 {statistics.quantiles(gaps, n=100)[-1]:.0f} ms, longest {max(gaps):.0f} ms, "
            f"{stalls} of {len(gaps)} frames waited for data, {drawn} rows drawn"
        )


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with serving_alone(folder, web_table(), models={"main": {"provider": "mock"}}) as api:
            story = await long_story(api, messages=MESSAGES, every=EVERY)
            await story.chat("On we go.")  # As in use, the earlier story is now behind a summary.
            await api.hub.idle((await api.hub.atlas.as_operator(int(story.session))).place)
            count = (await story.get("/info"))["message_count"]
            print(f"{count:,} messages on the path, and {MESSAGES // EVERY + 1:,} other takes")
            await time_requests(story)
            async with chromium() as browser:
                await time_page(browser, (await story.command("/web"))["text"].split()[0])


if __name__ == "__main__":
    asyncio.run(main())
