import gzip
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.formats.limits import MAX_CHARACTERS, MAX_FILE_BYTES, UnreadableError
from bot.formats.text import read_text
from tests.bot.formats.samples import archive, refusal_of, text_of

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
async def test_unicode_text_is_read_with_any_line_ends(encoding: str) -> None:
    assert await text_of("# Café\r\nЁлка\r龙 🐉\n".encode(encoding)) == "# Café\nЁлка\n龙 🐉\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Zoë’s café", "cp1252"),
        ("Мира вошла в пещеру", "cp1251"),
        ("Мира вошла в пещеру", "utf-16-le"),
        ("竜が目を覚ます", "shift_jis"),
        ("竜が目を覚ます", "iso2022_jp"),
        ("巨龙醒来了", "gbk"),
        ("용이 깨어난다", "euc_kr"),
    ],
)
async def test_an_encoding_that_would_be_a_guess_is_refused(text: str, encoding: str) -> None:
    assert "save it as UTF-8" in await refusal_of(text.encode(encoding))


@pytest.mark.parametrize(
    "text", ["BMW, a history", "PK was here", "ID3 tags", "See %PDF-1.7", "\x1b[31merror\x1b[0m", "7"]
)
async def test_text_that_resembles_another_format_is_text(text: str) -> None:
    assert await text_of(text.encode()) == text


REFUSED = {
    "empty": (b"", "empty"),
    "blank": (b"\xef\xbb\xbf \r\n", "empty"),
    "binary": (b"\x7fELF\2\1\1\0\0", "binary"),
    "cut off": ("龙".encode()[:2], "intact"),
    "half a pair": (b"\xff\xfea\0\0\xd8a\0", "intact"),
    "doc": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "save it as .docx"),
    "rtf": (rb"{\rtf1 Hello}", "RTF"),
    "heic": (b"\0\0\0\x18ftypheic", "JPEG"),
    "video": (b"\0\0\0\x18ftypmp42", "video"),
    "gzip": (gzip.compress(b"story"), "unpack"),
    "zip": (archive({"story.txt": "Once"}), "unpack"),
    "odt": (archive({"mimetype": "application/vnd.oasis.opendocument.text"}), "not a Word one"),
}


@pytest.mark.parametrize("kind", REFUSED)
async def test_a_refusal_names_its_cause(kind: str) -> None:
    data, cause = REFUSED[kind]
    assert cause in await refusal_of(data)


async def test_size_limits() -> None:
    assert len(await text_of("я".encode() * MAX_CHARACTERS)) == MAX_CHARACTERS
    assert "4,000,000 characters" in await refusal_of(b"a" * (MAX_CHARACTERS + 1))
    assert "20 MB" in await refusal_of(b"a" * (MAX_FILE_BYTES + 1))


@quick
@given(st.sampled_from([b"", b"\xff\xfe", b"\xef\xbb\xbf"]), st.binary(max_size=12))
def test_any_bytes_are_refused_or_can_be_stored(mark: bytes, data: bytes) -> None:
    try:
        text = read_text(mark + data)
    except UnreadableError:
        return
    assert text.encode().decode() == text
    assert not {"\0", "\r"} & set(text)


def test_importing_the_reader_loads_no_parser() -> None:
    script = "import sys, bot.formats.documents; print({'PIL', 'pypdfium2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
