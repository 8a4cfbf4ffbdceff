"""Files to import, made on the spot."""

import base64
import json
import struct
import zlib
from io import BytesIO
from typing import Any

import pytest
from PIL import Image

from bot.formats.importing import UnreadableError, read_import


async def content_of(data: bytes) -> Any:
    return (await read_import("Saga.txt", data)).content


async def ignored_in(data: bytes) -> str:
    return "\n".join((await read_import("Saga.txt", data)).ignored)


async def refusal_of(data: bytes) -> str:
    with pytest.raises(UnreadableError) as refusal:
        await read_import("Saga.txt", data)
    return str(refusal.value)


def as_json(value: Any, indent: int | None = None) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=indent).encode()


def as_lines(*values: Any) -> bytes:
    return b"".join(as_json(value) + b"\n" for value in values)


def card(version: int = 2, **fields: Any) -> dict[str, Any]:
    data = {"name": "Ilse", "description": "Keeps the ferry.", "first_mes": "Mind the step."} | fields
    return {"spec": f"chara_card_v{version}", "spec_version": f"{version}.0", "data": data}


def picture(kind: str = "PNG", size: tuple[int, int] = (4, 4)) -> bytes:
    buffer = BytesIO()
    Image.new("RGB", size, "teal").save(buffer, kind)
    return buffer.getvalue()


def chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def card_chunk(keyword: str, raw: Any) -> bytes:
    return chunk(b"tEXt", keyword.encode() + b"\0" + base64.b64encode(as_json(raw)))


def png(*chunks: bytes, size: tuple[int, int] = (4, 4)) -> bytes:
    """The chunks go after the pixels, where SillyTavern puts them."""
    plain = picture(size=size)
    return plain[:-12] + b"".join(chunks) + plain[-12:]
