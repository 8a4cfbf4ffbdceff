"""Run one command inside bubblewrap.

Files go in and come out as tar streams, and live on a tmpfs of fixed size in between. So the command
can write to no disk, and a link that it leaves is only a tar header that we skip.
"""

import asyncio
import io
import os
import posixpath
import re
import shutil
import signal
import tarfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE

from bot.agent.settings import WorkSettings
from bot.agent.workspace import MB, ROOT, ToolError
from bot.errors import SetupError

MAX_PROCESSES = 64
MAX_OUTPUT_BYTES = MB
_AT_ONCE = 2
_TMP_BYTES = 64 * MB
_PAGE_BYTES = 4096
_WATCH_SECONDS = 0.1
# The kernel does not hold root to a process limit.
_AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
_WALLS = (
    "--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent --new-session "
    "--hostname sandbox --clearenv --setenv PATH /usr/bin:/bin --setenv HOME /tmp --setenv LANG C.UTF-8 "
    "--ro-bind /usr /usr --ro-bind-try /bin /bin --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64 "
    "--ro-bind-try /etc/alternatives /etc/alternatives --proc /proc --dev /dev --remount-ro /dev "
    f"--size {_TMP_BYTES} --tmpfs /tmp"
)
# Standard output carries the files and then the exit code; all that the command prints goes to the other.
_SCRIPT = """tar -xmf - --no-same-owner || exit
"$(command -v bash || echo sh)" -c "$1" </dev/null >&2
code=$?
chmod -R u+rwX . 2>/dev/null
tar -cf - . && printf %03d $code"""


@dataclass(slots=True)
class Outcome:
    output: bytearray = field(default_factory=bytearray)
    code: int = 0
    stopped: str = ""
    """Why the command was cut off, in which case no files come back."""
    files: dict[str, bytes] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    """Links, pipes and the like."""


class Sandbox:
    def __init__(self, settings: WorkSettings) -> None:
        self._settings = settings
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def check(self) -> None:
        try:
            outcome = await self.run("true", {})
            problem = outcome.stopped and (outcome.output.decode(errors="replace") or outcome.stopped)
        except ToolError as error:
            problem = str(error)
        if problem:
            raise SetupError(
                f"work.shell is on, but the sandbox cannot run ({' '.join(problem.split()).rstrip('.')}); "
                "it needs Linux with bubblewrap 0.8 or later and user namespaces, or set shell = false."
            )

    async def run(self, command: str, files: Mapping[str, bytes]) -> Outcome:
        if not (bwrap := shutil.which("bwrap")):
            raise ToolError("bubblewrap is not installed.")
        async with self._slots:
            archive = await asyncio.to_thread(_pack, files)
            spare = self._settings.workspace_files * _PAGE_BYTES
            room = len(archive) + int(self._settings.workspace_mb * MB) + spare
            reading, writing = os.pipe()
            os.set_blocking(reading, False)
            try:
                arguments = self._arguments(bwrap, command, room, writing)
                child = await asyncio.create_subprocess_exec(
                    *arguments,
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=PIPE,
                    pass_fds=[writing],
                    cwd="/",
                    env={"PATH": os.defpath},
                    start_new_session=True,
                )
                return await self._attend(child, archive, room, reading)
            except OSError as error:
                raise ToolError(f"The sandbox could not start: {error}.") from None
            finally:
                os.close(reading)
                os.close(writing)

    def _arguments(self, bwrap: str, command: str, room: int, info: int) -> list[str]:
        memory = self._settings.shell_memory_mb * MB
        return [
            *(_AS_NOBODY if os.geteuid() == 0 else ()),
            bwrap,
            *_WALLS.split(),
            *f"--size {room} --tmpfs {ROOT} --chdir {ROOT} --remount-ro / --info-fd {info}".split(),
            *f"nice prlimit --data={memory} --nproc={MAX_PROCESSES} --nofile=256 --core=0".split(),
            f"--fsize={max(room, _TMP_BYTES)}",
            *("sh", "-c", _SCRIPT, "sh", command),
        ]

    async def _attend(
        self, child: asyncio.subprocess.Process, archive: bytes, room: int, info: int
    ) -> Outcome:
        outcome, returned, told = Outcome(), bytearray(), bytearray()

        def first_process() -> int | None:
            with suppress(BlockingIOError):
                told.extend(os.read(info, _PAGE_BYTES))
            found = re.search(rb'"child-pid": *(\d+)\D', told)
            return int(found[1]) if found else None

        def stop(reason: str) -> None:
            if outcome.stopped:
                return
            outcome.stopped = reason
            if child.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                    # All inside end with it. Just after the start it would not yet die with its parent.
                    if first := first_process():
                        os.kill(first, signal.SIGKILL)

        async def collect(stream: asyncio.StreamReader | None, into: bytearray, most: int, past: str) -> None:
            while stream and (chunk := await stream.read(1 << 16)):
                if len(into) + len(chunk) > most:
                    stop(past)
                into += chunk[: most - len(into)]

        assert child.stdin
        child.stdin.write(archive)
        child.stdin.close()
        ending = asyncio.gather(
            collect(child.stderr, outcome.output, MAX_OUTPUT_BYTES, "it printed more than 1 MB"),
            collect(child.stdout, returned, room + MB, "its files are larger than the workspace"),
            child.wait(),
        )
        seconds, megabytes = self._settings.shell_seconds, self._settings.shell_memory_mb
        deadline = time.monotonic() + seconds
        try:
            while not (await asyncio.wait([ending], timeout=_WATCH_SECONDS))[0]:
                if time.monotonic() > deadline:
                    stop(f"it ran for more than {seconds:g} seconds")
                elif (first := first_process()) and _memory(first) > megabytes * MB:
                    stop(f"it used more than {megabytes} MB of memory")
        finally:
            if not ending.done():
                stop("it was stopped")
                await asyncio.wait([ending])
        if not outcome.stopped and (child.returncode or not returned[-3:].isdigit()):
            outcome.stopped = "the sandbox ended early"
        if not outcome.stopped:
            outcome.code = int(returned[-3:])
            await asyncio.to_thread(_unpack, returned, outcome, room)
        return outcome


def _memory(first_process: int) -> int:
    """What the sandbox's processes hold together, since the kernel's limit is for each alone."""
    pages = 0
    with suppress(OSError):
        inside = Path(f"/proc/{first_process}/root/proc")
        # Until the sandbox has its own root, this is the machine's /proc.
        for process in inside.glob("[0-9]*") if inside.stat().st_dev != Path("/proc").stat().st_dev else ():
            with suppress(OSError):
                _, resident, from_files, *_ = (process / "statm").read_text().split()
                pages += int(resident) - int(from_files)
    return pages * os.sysconf("SC_PAGE_SIZE")


def _pack(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive:
        for path, data in files.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(data), 0o755 if data.startswith(b"#!") else 0o644
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def _unpack(returned: bytearray, outcome: Outcome, room: int) -> None:
    """In memory: nothing is extracted to a disk."""
    try:
        with tarfile.open(fileobj=io.BytesIO(returned), mode="r:", encoding="utf-8") as archive:
            for member in archive:
                path = posixpath.normpath(member.name)
                twin = outcome.files.get(posixpath.normpath(member.linkname)) if member.islnk() else None
                if (room := room - member.size - len(twin or b"")) < 0:
                    outcome.stopped = "its files are larger than the workspace"
                    return
                if twin is not None:
                    outcome.files[path] = twin
                elif member.isreg() and (content := archive.extractfile(member)):
                    outcome.files[path] = content.read()
                elif not member.isdir():
                    outcome.skipped.append(path)
    except tarfile.TarError:
        outcome.stopped = "its files could not be read back"
