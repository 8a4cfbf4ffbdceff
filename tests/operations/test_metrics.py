import json
import logging
import re
import socket
import subprocess
import sys

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from adapters.cli.config import Config
from adapters.cli.json_logs import JsonLines
from adapters.cli.logs import redacting_formatter
from bot.errors import SetupError
from tests.emulators.models import Script
from tests.harness import Bot, until
from tests.process import ROOT
from tests.scenarios.conftest import HALL, Group


def scraper(caplog):
    """Its results go by a sample's name and its labels' values."""
    url = re.search(r"http://127\.0\.0\.1:\d+/metrics", caplog.text)[0]

    async def scrape():
        async with aiohttp.ClientSession() as session, session.get(url) as response:
            families = text_string_to_metric_families(await response.text())
        samples = (sample for family in families for sample in family.samples if "le" not in sample.labels)
        return {(each.name.removeprefix("forktale_"), *each.labels.values()): each.value for each in samples}

    return scrape


async def test_metrics_count_a_turn_and_name_nobody(chat, model, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    main = model.config() | {"context_window": 128_000, "price": {"input": 2, "cached_input": 1, "output": 8}}
    async with Bot(chat, model, tmp_path, metrics={"port": 0}, models={"main": main}) as bot:
        group, scrape = Group(bot), scraper(caplog)
        stream = Script("The gate opens.", hold_after=1, cached_tokens=5)
        model.will_say(Script(status=429, retry_after=0), stream)
        await chat.say(HALL, "mira", "I push the gate.")
        await group.sees("The")
        during = await scrape()
        chat.flood(HALL, 1)
        stream.release()
        await group.sees("opens.", "🔄")
        await group.quiet()
        after = await scrape()

    for queue in ("model_calls", f"{chat.name}_deliveries"):
        assert (during["queue_depth", queue], after["queue_depth", queue]) == (1, 0)
    assert ("queue_depth", f"{chat.name}_events") in after
    assert after["model_faults_total", "rate_limit", "main"] == after["flood_waits_total", chat.name] == 1
    assert after["model_calls_total", "main", "done"] == after["first_text_seconds_count", "main"] == 1
    assert after["intake_seconds_count", chat.name] == after["delivery_seconds_count", chat.name] == 1
    sent, cached, written = (
        after["tokens_total", kind, "main"] for kind in ("input", "cache_read", "output")
    )
    assert (sent, cached) == (model.requests[-1].input_tokens, 5)
    assert after["cost_usd_total", "main"] == pytest.approx(((sent - 5) * 2 + 5 + written * 8) / 1e6)
    assert not re.search(r"\d|mira|gate|hall", " ".join(label for key in after for label in key[1:]))


async def test_a_port_in_use_is_named(chat, model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        bot = Bot(chat, model, tmp_path, metrics={"port": taken.getsockname()[1]})
        with pytest.raises(SetupError, match=r"Cannot serve metrics .*in use.*metrics\.port"):
            await bot.start()
            await until(bot._task.done)
            await bot._task


def test_prometheus_is_not_imported_unless_it_is_configured():
    code = "import sys, adapters.cli.main; sys.exit('prometheus_client' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_a_json_log_line_holds_no_secret_and_no_words_of_an_error():
    key = 'sk-with"a-quote'
    config = Config.model_validate({"models": {"main": {"provider": "openai", "api_key": key}}})
    try:
        int("I open the letter")
    except ValueError:
        record = logging.LogRecord(
            "bot.hub", logging.ERROR, "", 0, "Bad key %s\nagain", (key,), sys.exc_info()
        )

    line = JsonLines(redacting_formatter(config, "%(message)s")).format(record)

    entry = json.loads(line)
    assert (entry["level"], entry["error"]) == ("error", "ValueError")
    assert entry["message"] == "Bad key [secret]\nagain"
    assert entry["stack"][0].startswith(__file__)
    assert "letter" not in line
    assert "\n" not in line
