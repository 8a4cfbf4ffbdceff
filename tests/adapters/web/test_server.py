import logging
import socket
import stat
import subprocess
import sys

import pytest

from adapters.cli import config, serving
from adapters.cli.logs import redacting_formatter
from bot.errors import SetupError
from tests import databases
from tests.adapters.web.client import TOKEN, Client, serving_alone, web_table

MOCK = {"main": {"provider": "mock"}}


async def test_every_route_but_the_health_check_and_the_page_needs_the_token(api):
    story = await api.create()
    stranger, guesser = Client(api.http, api.url, None), Client(api.http, api.url, "a-guess")
    assert await stranger.get("/healthz") == {"status": "ok"}
    paths = (await stranger.get("/openapi.json"))["paths"]
    del paths["/healthz"]
    assert {"/api/sessions", "/api/sessions/{session_id}/chat", "/api/sessions/{session_id}/info"} < set(
        paths
    )
    for path, methods in paths.items():
        path = path.format(session_id=story.session, message_id=1, character_id=1)
        for method in methods:
            for client in (stranger, guesser):
                assert (await client.request(method, path))[0] == 401, path
    assert (await stranger.request("GET", f"/api/sessions?token={TOKEN}"))[0] == 401

    async with stranger.open("GET", "/") as page:
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert page.headers["Referrer-Policy"] == "no-referrer"


async def test_bad_requests_get_a_sentence_and_change_nothing(api):
    story = await api.create()

    async def endless():
        for _ in range(9):
            yield b" " * 1_000_000

    cases = [
        (
            story,
            "POST",
            "/chat",
            {"json": {"message": "Hi"}, "headers": {"Origin": "https://else.example"}},
            403,
        ),
        (story, "POST", "/chat", {"json": {"message": "Hi"}, "headers": {"Origin": "null"}}, 403),
        (story, "POST", "/chat", {"json": {}}, 422),
        (story, "POST", "/chat", {"json": {"message": " \n\0"}}, 422),
        (story, "POST", "/chat", {"json": {"message": "((brb))"}}, 422),
        (story, "POST", "/chat", {"json": {"message": 7}}, 422),
        (story, "POST", "/chat", {"json": {"message": "\ud800"}}, 422),
        (
            story,
            "POST",
            "/chat",
            {"data": b"{not json", "headers": {"Content-Type": "application/json"}},
            422,
        ),
        (
            story,
            "POST",
            "/chat",
            {"data": b"\xff\xfe\xfd", "headers": {"Content-Type": "application/json"}},
            400,
        ),
        (story, "POST", "/chat", {"json": {"message": "a" * 2_000_001}}, 413),
        (story, "POST", "/chat", {"data": endless()}, 413),
        (story, "POST", "/chat", {"json": {"message": "a" * 8_000_001}}, 413),
        (story, "GET", "/chat", {"headers": {"Last-Event-ID": "yesterday"}}, 422),
        (story, "POST", "/commands", {"json": {"command": "/dance"}}, 422),
        (story, "POST", "/commands", {"json": {"command": "/pin", "message_id": "9" * 19}}, 422),
        (story, "POST", "/presses", {"json": {"action": "nonsense"}}, 422),
        (story, "GET", "/export", {}, 409),
        (story, "GET", f"/messages/{'9' * 19}", {}, 404),
        (api.at("9" * 30), "GET", "/info", {}, 404),
        (api.at("²"), "GET", "/info", {}, 404),
        (api, "POST", "/api/sessions", {"json": {"model": "unknown"}}, 422),
        (api, "POST", "/api/sessions", {"json": {"title": "0" * 201}}, 422),
        (story, "POST", "/presses", {"json": {"action": "0" * 201}}, 422),
        (story, "POST", "/chat", {"data": {"message": "Hi"}}, 422),
        (api, "POST", "/api/sessions", {"json": {"mode": "sleep"}}, 422),
    ]
    for number, (client, method, path, options, expected) in enumerate(cases):
        status, body = await client.request(method, path, **options)
        assert status == expected, (number, body)
        assert 10 < len(body["detail"]) < 200, number
    assert await story.texts() == []
    assert len((await api.get("/api/sessions"))["sessions"]) == 1
    assert (await story.request("GET", "/info", headers={"Origin": api.url}))[0] == 200


@databases.sqlite_only
async def test_without_a_token_one_is_made_kept_privately_and_never_logged(tmp_path, caplog):
    file, tokens = tmp_path / "web-token", set()
    for _ in range(2):
        async with serving_alone(tmp_path, web_table(token=None), models=MOCK) as api:
            assert (await api.request("GET", "/api/sessions"))[0] == 401
            api.token = file.read_text().strip()
            await api.get("/api/sessions")
            tokens.add(api.token)
    (token,) = tokens
    assert token not in caplog.text
    assert str(file) in caplog.text
    assert sys.platform == "win32" or stat.S_IMODE(file.stat().st_mode) == 0o600


async def test_a_taken_port_is_one_sentence(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        tables = {"storage": {"url": f"sqlite:///{tmp_path}/db"}, "web": {"port": port}, "models": MOCK}
        settings = config.Config.model_validate(tables)
        with pytest.raises(SetupError, match=rf"^Cannot serve the page on 127.0.0.1 port {port} .*web\.port"):
            async with serving.open_hub(settings) as hub:
                await serving.serve(hub, serving.platforms(settings))


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("prot = 1", "web.prot is not a known key; did you mean port"),
        ("port = 70000", "web.port is wrong"),
        ('token = "two words"', "web.token is wrong"),
        ('public_url = "tales.example"', "web.public_url is wrong"),
    ],
)
def test_a_wrong_web_table_is_explained(tmp_path, line, said):
    (tmp_path / "config.toml").write_text(f"[web]\n{line}\n")
    with pytest.raises(SetupError, match=said):
        config.load(tmp_path / "config.toml")


def test_the_token_is_blanked_in_the_log():
    formatter = redacting_formatter(config.Config.model_validate({"web": {"token": TOKEN}}), "%(message)s")
    assert formatter.format(logging.makeLogRecord({"msg": f"got {TOKEN}"})) == "got [secret]"


def test_the_server_is_not_imported_unless_it_is_configured():
    code = (
        "import sys; from adapters.cli import main; main.serving.platforms(main.config.Config());"
        "print({'fastapi', 'uvicorn', 'starlette'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


async def test_a_body_of_many_values_is_refused_but_a_message_may_look_like_one(api):
    story = await api.create()
    for body in (b"[" * 100_000, b'{"message": "Hi", "x": [' + b"{}," * 100 + b"0]}"):
        status, answer = await story.request("POST", "/messages", data=body)
        assert (status, answer["detail"]) == (422, "A body holds at most 100 JSON values.")
    message = '\\"{[,' * 200
    await story.chat(message)
    assert len(await story.texts()) == 2
