import struct
from io import BytesIO

import docx

from bot.formats.limits import MAX_CHARACTERS, MAX_UNPACKED_BYTES
from tests.bot.formats.samples import refusal_of, text_of, word_file


def run(text: str) -> str:
    return f"<r><t>{text}</t></r>"


async def test_a_document_becomes_markdown_in_order() -> None:
    document = docx.Document()
    document.add_heading("The Cave", 2)
    paragraph = document.add_paragraph("Мира ")
    paragraph.add_run("never ").italic = True
    paragraph.add_run("once ", "Emphasis")
    paragraph.add_run("looked").bold = True
    paragraph.add_run(" back.\nNever.").bold = False
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Who"
    for (row, column), text in {(0, 2): "HP", (1, 0): "Mira", (1, 1): "a|b\nc", (1, 2): "7"}.items():
        table.cell(row, column).text = text
    for text, style in [("Rope", "List Number"), ("Lamp", "List Number"), ("Cheese", "List Bullet")]:
        document.add_paragraph(text, style)
    buffer = BytesIO()
    document.save(buffer)

    assert (await text_of(buffer.getvalue())).split("\n\n") == [
        "## The Cave",
        "Мира *never once* **looked** back.\nNever.",
        "| Who |  | HP |\n| --- | --- | --- |\n| Mira | a\\|b c | 7 |",
        "1. Rope",
        "2. Lamp",
        "- Cheese",
    ]


async def test_the_text_is_what_a_reader_would_see() -> None:
    box = f"<txbxContent><p>{run('Sidebar')}</p></txbxContent>"
    data = word_file(
        f"<sdt><sdtContent><p><del>{run('Cut')}</del><ins>{run('New ')}</ins>"
        f"<hyperlink>{run('link ')}</hyperlink><r><rPr><vanish/></rPr><t>Hidden</t></r>"
        f"<r><ruby><rt>{run('りゅう')}</rt><rubyBase>{run('竜')}</rubyBase></ruby></r>"
        f'<r><footnoteReference id="2"/><Choice>{box}</Choice><Fallback>{box}</Fallback></r>'
        "</p></sdtContent></sdt>",
        footnotes=f'<footnote id="0"><p/></footnote><footnote id="2"><p>{run("A dragon.")}</p></footnote>',
    )
    assert await text_of(data) == "New link 竜[^f2]\n\nSidebar\n\n[^f2]: A dragon."


async def test_a_document_with_no_text_is_refused() -> None:
    assert "no text" in await refusal_of(word_file("<p/>"))


async def test_a_damaged_document_is_refused() -> None:
    assert "cut off" in await refusal_of(word_file(f"<p>{run('Once')}</p>")[:-30])
    assert "damaged" in await refusal_of(word_file("<p>"))


async def test_a_crash_of_the_reader_is_a_refusal() -> None:
    assert "too complex" in await refusal_of(word_file("<sdt>" * 5000 + "</sdt>" * 5000))


async def test_unpacked_size_is_checked_before_unpacking() -> None:
    data = bytearray(word_file("<not even XML"))
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, MAX_UNPACKED_BYTES + 1)
    assert "unpacks to more than 200 MB" in await refusal_of(bytes(data))


async def test_too_much_text_is_refused() -> None:
    assert "characters" in await refusal_of(word_file(f"<p>{run('a' * (MAX_CHARACTERS // 4))}</p>" * 5))
