"""Several real `forktale run` processes on one new PostgreSQL database, which records who writes what."""

import asyncio
import contextlib
import re
import signal
import socket
import sys
from collections import Counter
from pathlib import Path

import tomlkit

from bot.workers.partitions import TELEGRAM_PARTITIONS, Kind, Partition, partition_of
from tests import databases
from tests.harness import Bot

ROOT = Path(__file__).resolve().parents[2]
TOKEN = "the-operator-token-0123456789"
SECRET = "the-webhook-secret-0123456789"
PROGRAM = "from adapters.cli.main import app; app()"

# Each worker names itself in its address. The triggers fire at the commit.
_WITNESS = [
    "CREATE TABLE witness (n bigserial, at float8, worker text, what text, about jsonb)",
    """CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO witness (at, worker, what, about) VALUES (extract(epoch FROM clock_timestamp()),
            current_setting('fleet.worker', true), TG_TABLE_NAME, to_jsonb(NEW) - 'text' - 'owed');
        RETURN NULL; END $$""",
    *(
        f"CREATE CONSTRAINT TRIGGER witness AFTER INSERT OR UPDATE ON {table} "
        "DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION witness()"
        for table in ("tenures", "sessions", "runs", "messages", "slots", "posts")
    ),
]
_WRITES = """
    SELECT w.worker, w.what, (about->>'kind')::text, (about->>'number')::int, c.space_id, c.private
    FROM witness w LEFT JOIN topics t ON t.id = (about->>'topic_id')::bigint
    LEFT JOIN sessions s ON s.id = t.session_id
    LEFT JOIN channels c ON c.id = coalesce(about->>'channel_id', s.channel_id) ORDER BY n
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


async def soon(condition, seconds=40):
    """Like `until`, for conditions that cost a query or a file."""
    async with asyncio.timeout(seconds):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    return value


class Member:
    def __init__(self, name, folder):
        self.name, self.config, self._log = name, folder / f"{name}.toml", folder / f"{name}.log"
        self.child, self.web, self.webhook = None, f"http://127.0.0.1:{free_port()}", free_port()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def partitions(self):
        """As its log has it."""
        owned = set()
        for verb, name in re.findall(r"(Serving|Handed over|Left|Joined as) (\w+/\d+|worker)", self.log):
            owned = owned | {name} if verb == "Serving" else set() if verb == "Joined as" else owned - {name}
        return owned

    async def start(self, program=PROGRAM):
        with self._log.open("ab") as log:
            self.child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-c", program, "run", "--config", self.config),
                cwd=ROOT,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    async def kill(self):
        if self.child and self.child.returncode is None:
            self.child.kill()
            await self.child.wait()

    def freeze(self):
        self.child.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.child.send_signal(signal.SIGCONT)


class Fleet:
    """It takes the same `tables` as `Bot`."""

    def __init__(
        self, chat, model, folder, size, *, webhook=False, web=False, witness=True, program=PROGRAM, **tables
    ):
        self.chat, self._program = chat, program
        tables = Bot(chat, model, folder, **tables).tables
        self.url = tables["storage"]["url"]
        self.sql = databases.connect(self.url)
        self.workers = [Member(name, Path(folder)) for name in "abcdef"[:size]]
        self.kind = Kind[chat.name.upper()]
        self.total = chat.gateway.recommended_shards if chat.name == "discord" else TELEGRAM_PARTITIONS
        for statement in _WITNESS if witness else ():
            self.sql.execute(statement)
        if webhook:
            chat.updates.webhook_urls = [f"http://127.0.0.1:{each.webhook}/" for each in self.workers]
        for each in self.workers:
            own = tables | {"storage": {"url": f"{self.url}?fleet.worker={each.name}"}}
            if webhook:
                hook = {"webhook_url": chat.updates.webhook_urls[0], "webhook_secret": SECRET}
                own["telegram"] = tables["telegram"] | hook | {"webhook_port": each.webhook}
            if web:
                own["web"] = {"port": int(each.web.rpartition(":")[2]), "token": TOKEN}
            each.config.write_text(tomlkit.dumps(own))

    async def __aenter__(self):
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self.__aexit__)
            for each in self.workers:
                await each.start(self._program)
            await self.settled()
            stack.pop_all()
        return self

    async def __aexit__(self, *_):
        for each in self.workers:
            await each.kill()
        self.sql.close()

    async def settled(self, seconds=90):
        """Until the living have even shares, and the platform is connected."""

        def even():
            living = [each for each in self.workers if each.child.returncode is None]
            counts = [len(self.partitions_of(each)) for each in living]
            shards = self.chat.name != "discord" or self.chat.gateway.live_shards == list(range(self.total))
            return sum(counts) == self.total and max(counts) - min(counts) <= 1 and shards

        try:
            await soon(lambda: even() and self.chat.connected, seconds)
        except TimeoutError:
            raise AssertionError(self.log) from None

    @property
    def log(self):
        return "\n".join(f"--- {each.name}\n{each.log}" for each in self.workers)

    def partitions_of(self, worker):
        return {name for name in worker.partitions if name.startswith(self.chat.name)}

    def space(self, channel):
        if self.chat.name == "telegram":
            return f"telegram:{self.chat._open(channel).raw['id']}"
        where = self.chat.channel(channel)
        return f"discord:{where.id if channel.startswith('@') else where.guild}"

    def partition(self, channel):
        return str(partition_of(self.space(channel), channel.startswith("@"), {self.kind: self.total}))

    def owner(self, channel):
        living = (each for each in self.workers if each.child.returncode is None)
        return next(each for each in living if self.partition(channel) in each.partitions)

    def channels(self, count):
        """Spread over the partitions."""
        servers = len(getattr(self.chat, "servers", ()))
        return [f"{n % servers}/hall{n}" if servers else f"hall{n}" for n in range(count)]

    def channel_of(self, worker):
        return next(channel for channel in self.channels(100) if self.owner(channel) is worker)

    def value(self, query):
        return self.sql.execute(query).fetchone()[0]

    def writes(self):
        """How many rows were committed by the worker whose tenure it was, and how many by another."""
        holders, counts = {}, Counter(own=0, foreign=0)
        for worker, what, kind, number, space, private in self.sql.execute(_WRITES):
            if what == "tenures":
                holders[Partition(Kind(int(kind)), number)] = worker
            elif space:
                holder = holders[partition_of(space, private, {self.kind: self.total})]
                counts["own" if holder == worker else "foreign"] += 1
        return counts
