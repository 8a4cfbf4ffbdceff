"""Checks of this machine: the config file, the database and the web page's port."""

import errno
import os
import shlex
import socket
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from bot.findings import Finding, failure, good, warning
from storage.checkup import examine, examine_server
from storage.database import CannotOpenError, sqlite_path

_ANY_HOST = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}


def privacy(file: Path, holds: str) -> list[Finding]:
    # Windows keeps permissions elsewhere.
    if sys.platform == "win32" or not file.stat().st_mode & 0o066:
        return []
    fix = f"chmod 600 {shlex.quote(str(file))}"
    return [warning(f"{file} holds {holds}, and other users of this machine can open it; run: {fix}")]


async def database(url: str) -> AsyncIterator[Finding]:
    try:
        if path := sqlite_path(url):
            for finding in _database(path):
                yield finding
        else:
            name, current = await examine_server(url)
            yield good(f"{name} answers{'' if current else ', and the next start will set up its tables'}.")
    except CannotOpenError as error:
        yield failure(error)


def _database(path: Path) -> list[Finding]:
    folder = next(each for each in path.absolute().parents if os.path.exists(each))  # noqa: PTH110
    fix = "change its permissions, or storage.url"
    if not folder.is_dir():
        return [failure(f"{folder} is a file, so it cannot hold the database; change storage.url.")]
    # SQLite writes its log beside the database.
    if not os.access(folder, os.W_OK | os.X_OK):
        return [failure(f"This user cannot write in {folder}, the database's place; {fix}.")]
    if not path.exists():
        return [good(f"The first start will create {path.absolute()}.")]
    if not path.is_file():
        return [failure(f"{path} is not a file; end storage.url with a file's name, such as forktale.db.")]
    if not os.access(path, os.R_OK | os.W_OK):
        return [failure(f"This user cannot read and write {path}; {fix}.")]
    state = "is sound" if examine(path) else "is sound, and the next start will bring its tables up to date"
    return [good(f"{path} {state}."), *privacy(path, "every story")]


async def web_port(host: str, port: int) -> AsyncIterator[Finding]:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.socket(family) as probe:
            if sys.platform != "win32":
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(address)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None)
        if number == errno.EACCES:
            yield failure(f"This user may not listen on port {port}; set web.port above 1023.", "port")
        elif number != errno.EADDRINUSE:
            yield failure(f"{host} is not an address of this machine; correct or remove web.host.")
        elif await _is_forktale(_ANY_HOST.get(host, host), port):
            yield good(f"Forktale is serving port {port} on {host}.")
        else:
            yield failure(f"Another program is using port {port}; stop it, or change web.port.", "port")
    else:
        yield good(f"Port {port} on {host} is free.")


async def _is_forktale(host: str, port: int) -> bool:
    import aiohttp
    import yarl

    address = yarl.URL.build(scheme="http", host=host, port=port, path="/openapi.json")
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=3)) as session,
            session.get(address, allow_redirects=False) as response,
        ):
            return response.ok and b'"title":"Forktale"' in await response.content.read(1000)
    except (aiohttp.ClientError, OSError):
        return False
