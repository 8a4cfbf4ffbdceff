"""A running bot's API, as a program uses it."""

import asyncio
import contextlib
import json
import socket

import aiohttp

from adapters.cli import serving
from adapters.cli.config import Config
from bot.atlas.acting import new_place
from bot.atlas.visits import OPERATOR
from bot.events import Request, Upload
from tests import databases
from tests.harness import until

TOKEN = "the-operators-own-token"
HALL = "hall"


def web_table(**settings):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return {"port": spare.getsockname()[1], "token": TOKEN} | settings


@contextlib.asynccontextmanager
async def serving_alone(folder, web, **tables):
    """The whole program with only `[web]`, as the operator's `Client`."""
    storage = {"url": databases.url(folder)}
    config = Config.model_validate({"storage": storage, "web": web} | tables)
    async with serving.open_hub(config) as hub:
        task = asyncio.create_task(serving.serve(hub, serving.platforms(config)))
        try:
            async with connected(web, task) as client:
                client.hub = hub
                yield client
        finally:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task


@contextlib.asynccontextmanager
async def connected(web, task=None):
    async with aiohttp.ClientSession() as http:
        client = Client(http, f"http://127.0.0.1:{web['port']}", TOKEN)
        async with asyncio.timeout(30):
            while not (task and task.done()):
                with contextlib.suppress(aiohttp.ClientConnectionError):
                    await client.request("GET", "/healthz")
                    break
                await asyncio.sleep(0.01)
        yield client


class Client:
    """With a `session`, paths are under that session's."""

    def __init__(self, http, url, token, session=None):
        self.http, self.url, self.token, self.session = http, url, token, session

    def at(self, session):
        return Client(self.http, self.url, self.token, session)

    def open(self, method, path, headers=None, **options):
        under = f"/api/sessions/{self.session}" if self.session else ""
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | (headers or {})
        return self.http.request(method, f"{self.url}{under}{path}", headers=headers, **options)

    async def request(self, method, path, **options):
        """The status, and the body as JSON if it is that."""
        async with self.open(method, path, **options) as response:
            is_json = response.content_type == "application/json"
            return response.status, await (response.json() if is_json else response.read())

    async def get(self, path, **query):
        status, body = await self.request("GET", path, params=query)
        assert status == 200, body
        return body

    async def post(self, path, **body):
        return await self.request("POST", path, json=body)

    async def create(self, **body):
        status, created = await self.post("/api/sessions", **body)
        assert status == 200, created
        return self.at(created["session_id"])

    async def through(self, link):
        """As the holder of a link."""
        holder = Client(self.http, self.url, link.partition("#key=")[2])
        (only,) = (await holder.get("/api/sessions"))["sessions"]
        return holder.at(only["session_id"])

    async def chat(self, message):
        async with self.open("POST", "/chat", json={"message": message}) as response:
            assert response.status == 200, await response.text()
            return [event async for event in events_of(response)]

    async def command(self, command, message=None):
        status, answer = await self.post("/commands", command=command, message_id=message and message["id"])
        assert status == 200, answer
        return answer

    async def messages(self, **query):
        return (await self.get("/messages", **query))["messages"]

    async def texts(self, **query):
        return [message["text"] for message in await self.messages(**query)]

    async def settled(self):
        async with asyncio.timeout(15):
            while (await self.get("/info"))["status"] in ("streaming", "compacting"):  # noqa: ASYNC110
                await asyncio.sleep(0.01)


async def events_of(response):
    """Each event's data, with its `id` if it has one."""
    event = {}
    async for line in response.content:
        name, _, value = line.decode().rstrip("\n").partition(": ")
        if name == "data":
            event |= json.loads(value)
        elif name == "id":
            event["id"] = value
        elif event:
            yield event
            event = {}


async def up_to(events, kind, content=""):
    """The events up to and including the first of that kind and with those words."""
    seen = []
    async with asyncio.timeout(15):
        while not seen or seen[-1]["type"] != kind or content not in seen[-1].get("content", ""):
            seen.append(await anext(events))
    return seen


def joined(events, kind="chunk"):
    return "".join(event["content"] for event in events if event["type"] == kind)


async def link_for(chat, person, channel=HALL):
    """What /web gives that person."""

    def links():
        return [post for post in chat.posts(channel) if "#key=" in post.text]

    before = len(links())
    await chat.command(channel, person, "web")
    await until(lambda: len(links()) > before)
    return links()[-1].text.split()[0]


async def long_story(api, *, messages, every):
    """An imported chat. One message in `every`, which must be even, is a reply with a second take."""
    filler = "The road went on between the hills, and *nobody* said a word about the light behind them. " * 3
    lines = [{"chat_metadata": {}}]
    for number in range(messages):
        takes = [f"Passage {number}, take {n}. {filler}" for n in ((1, 2) if number % every == 1 else (1,))]
        line = {"name": "Wren" if number % 2 else "Mira", "is_user": not number % 2, "mes": takes[0]}
        lines.append(line | ({"swipes": takes, "swipe_id": 0} if len(takes) > 1 else {}))
    data = "\n".join(map(json.dumps, lines)).encode()

    async def read():
        return data

    request = Request(place=new_place(), person=OPERATOR, upload=Upload("chat.jsonl", len(data), read))
    answer = await api.hub.command(request, "import")
    assert not answer.refused, answer.text
    return api.at((await api.get("/api/sessions"))["sessions"][0]["session_id"])
