import logging
import subprocess
import sys
from pathlib import Path

import pytest

from adapters.cli.config import load
from adapters.cli.logs import redacting_formatter
from bot.errors import SetupError
from bot.session.policy import Policy

ROOT = Path(__file__).parents[3]
MOCK = '[models.main]\nprovider = "mock"\n'


def written(folder, content):
    file = folder / "config.toml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        ('[discord]\ntokne = "hunter2"', "discord.tokne is not a known key; did you mean token"),
        (MOCK + 'api_kye = "hunter2"', "models.main.api_kye is not a known key; did you mean api_key"),
        ('[Telegram]\ntoken = "hunter2"', "Telegram is not a known key; did you mean telegram"),
        ('[defaults]\nreply = "hunter2"', "defaults.reply is wrong: input should be 'mention', 'always'"),
        (MOCK + '[defaults]\nmodel = "big"', "there is no [models.big] table"),
        ('[models.main]\nmodel = "x"', "models.main.provider is missing"),
        ('[access]\nowners = ["mira"]', 'written as "discord:123" or "telegram:456"'),
        ('[models."my model"]\nprovider = "mock"', "at most 32 letters, digits, dots and dashes"),
        ("[discord]\ntoken = hunter2", "not valid TOML: Invalid value (at line 2, column 9)"),
        (MOCK.encode("utf-16"), "save it again with the encoding UTF-8"),
        pytest.param("#" * 1_000_001, "too large to be a config", id="large"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep list"),
        pytest.param("a." * 200 + "a = 1", "nested too deeply", id="deep key"),
        pytest.param("a = " + "9" * 5000, "a number with too many digits", id="long number"),
        ("[work]\nworkspace_mb = inf", "work.workspace_mb is wrong: input should be a finite number"),
    ],
)
def test_a_wrong_config_gets_one_sentence_without_its_values(tmp_path, content, sentence):
    with pytest.raises(SetupError) as raised:
        load(written(tmp_path, content))

    assert sentence in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    clean = load(written(tmp_path, MOCK))

    assert load(written(tmp_path, "\ufeff" + MOCK.replace("\n", "\r\n"))) == clean


def test_the_environment_gives_the_token_that_the_file_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setenv("TELEGRAM_TOKEN", "1:abc")
    config = load(written(tmp_path, '[telegram]\napi_url = "http://127.0.0.1:1"'))

    assert config.telegram.token.get_secret_value() == "1:abc"


def test_the_example_config_is_closed_and_mentions_every_setting():
    example = ROOT / "config.example.toml"
    config = load(example)

    assert not config.access.open
    assert config.limits.enabled
    assert config.defaults == Policy()
    assert [name for name in Policy.model_fields if f"{name} = " not in example.read_text()] == []


def test_secrets_are_blanked_in_messages_and_tracebacks(tmp_path):
    formatter = redacting_formatter(load(written(tmp_path, '[telegram]\ntoken = "1:hunter2"')), "%(message)s")
    error = ValueError("GET /bot1:hunter2/getMe")
    record = logging.LogRecord("x", logging.ERROR, "", 0, "at %s", ("1:hunter2",), (ValueError, error, None))

    assert formatter.format(record) == "at [secret]\nValueError: GET /bot[secret]/getMe"


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        ("colour = 1", "colour is not a known key"),
        (MOCK + '[storage]\nurl = "mysql://root:hunter2@db/x"', "must name an SQLite file"),
        (MOCK + '[storage]\nurl = "sqlite:///config.toml"', "file is not a database"),
    ],
)
def test_the_program_says_it_with_no_traceback(tmp_path, content, sentence):
    written(tmp_path, content)
    program = Path(sys.executable).with_name("forktale")
    result = subprocess.run([program], cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    assert result.returncode == 1
    assert sentence in result.stderr
    assert len(result.stderr.splitlines()) == 1
