"""Files made on the spot, and the two ways that reading one can end."""

import zlib
from collections.abc import Mapping
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from bot.formats.documents import UnreadableError, read_document

_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


async def text_of(data: bytes) -> str:
    document = await read_document("misnamed.png", data)
    assert (document.image, document.data) == (None, data)
    return document.text


async def refusal_of(data: bytes) -> str:
    with pytest.raises(UnreadableError) as refusal:
        await read_document("file.txt", data)
    return str(refusal.value)


def archive(files: Mapping[str, str | bytes]) -> bytes:
    buffer = BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as package:
        for name, content in files.items():
            package.writestr(name, content)
    return buffer.getvalue()


def word_file(body: str, **parts: str) -> bytes:
    parts["document"] = f"<body>{body}</body>"
    return archive(
        {f"word/{name}.xml": f'<{name} xmlns="{_NAMESPACE}">{xml}</{name}>' for name, xml in parts.items()}
    )


def page(*lines: str) -> bytes:
    return b"BT /F 10 Tf 12 TL 20 770 Td %b ET" % "".join(f"({line})' " for line in lines).encode("cp1252")


def pdf_file(*pages: bytes, trailer: bytes = b"") -> bytes:
    """Equal pages share one content stream."""
    streams = {content: number for number, content in enumerate(dict.fromkeys(pages), 3)}
    kids = b" ".join(b"%d 0 R" % (3 + len(streams) + index) for index in range(len(pages)))
    font = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count %d/Kids[%b]/MediaBox[0 0 612 792]/Resources%b>>" % (len(pages), kids, font),
        *(
            b"<</Filter/FlateDecode/Length %d>>stream\n%b\nendstream" % (len(packed), packed)
            for packed in map(zlib.compress, streams)
        ),
        *(b"<</Type/Page/Parent 2 0 R/Contents %d 0 R>>" % streams[content] for content in pages),
    ]
    body = bytearray(b"%PDF-1.4\n")
    table = bytearray(b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1))
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    end = b"trailer<</Size %d/Root 1 0 R%b>>\nstartxref\n%d\n%%%%EOF" % (len(objects) + 1, trailer, len(body))
    return bytes(body + table + end)
