import io
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import docx
import pytest
from markdown_it import MarkdownIt

from bot.delivery import markup
from bot.formats.writers import markdown
from bot.formats.writers.book import Part, Passage, Story
from tests.bot.transfer.files import CHAT, HOST, begin, exported, long_chat, read_jsonl

DRAFT = b"## Salt & <Smoke>\n\nShe *ran* **far**.\n\n***\n\n<b>No</b> &amp; done.\n\n## Two\n\nDawn."


def epub_pages(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        first = archive.infolist()[0]
        assert (first.filename, first.compress_type) == ("mimetype", zipfile.ZIP_STORED)
        names = [name for name in archive.namelist() if name.endswith((".xhtml", ".opf"))]
        return {name: ElementTree.fromstring(archive.read(name)) for name in names}


def rendered(data):
    return ElementTree.fromstring(
        f"<x>{MarkdownIt().enable(['table', 'strikethrough']).render(data.decode())}</x>"
    )


def text_of(format, data):
    if format == "docx":
        return "\n".join(paragraph.text for paragraph in docx.Document(io.BytesIO(data)).paragraphs)
    pages = epub_pages(data).values() if format == "epub" else [rendered(data)]
    return "".join(text for page in pages for text in page.itertext())


@pytest.fixture
async def written(play):
    await begin(play)
    await play.import_file(HOST, "Tides.md", DRAFT)
    await play.command(HOST, "/note A secret twist.")
    play.model.will_say("A dropped take.", "The \x07bell\ufffe rang.", "A deleted reply.")
    await play.say("Mira", "Write the bell.")
    await play.command("Mira", "/regen")
    await play.say("Tomas", "And more.")
    await play.command("Tomas", "/delete", target=play.posts[-1])
    await play.command("Tomas", "/roll 3d6")
    await play.command(HOST, "/compact")
    return play


@pytest.mark.parametrize("format", ["md", "docx", "epub"])
async def test_a_book_holds_the_chosen_branch_and_nothing_else(written, format):
    transcript = text_of(format, await exported(written, f"/export {format} transcript", "Ines"))
    manuscript = text_of(format, await exported(written, f"/export manuscript {format}", "Ines"))
    usual = text_of(format, await exported(written, f"/export {format}"))

    for text in (transcript, manuscript):
        for kept in ("Tides", "Salt & <Smoke>", "She ran far.", "<b>No</b> &amp; done.", "The bell rang."):
            assert kept in text
        assert "Written by Hana, Mira and Tomas." in text
        assert "language model" in text
        assert not any(left in text for left in ("dropped", "deleted", "twist", "Reply "))
    for chatter in ("Write the bell.", "3d6", "Narrator"):
        assert chatter in transcript
        assert chatter not in manuscript
        assert (chatter in usual) == (format == "md")


async def test_books_keep_chapters_emphasis_and_scene_breaks(written):
    paragraphs = docx.Document(io.BytesIO(await exported(written, "/export docx"))).paragraphs
    assert [p.text for p in paragraphs if p.style.name == "Heading 1"] == ["Salt & <Smoke>", "Two", "Credits"]
    assert [run.text for p in paragraphs for run in p.runs if run.italic] == ["ran"]
    assert [run.text for p in paragraphs for run in p.runs if run.bold] == ["far"]
    assert [p.style.name for p in paragraphs[3:6]] == ["First Paragraph", "Scene Break", "First Paragraph"]

    pages = epub_pages(await exported(written, "/export epub"))
    links = {link.text: link.get("href") for link in pages["book/contents.xhtml"].iterfind(".//{*}a")}
    assert list(links) == ["Salt & <Smoke>", "Two", "Credits"]
    chapter = pages[f"book/{links['Salt & <Smoke>']}"]
    for page in (chapter, rendered(await exported(written, "/export md"))):
        assert page.findtext(".//{*}em") == "ran"
        assert "far" in [strong.text for strong in page.iterfind(".//{*}strong")]
        assert page.find(".//hr") is not None or page.find(".//{*}p[@class='break']") is not None


@pytest.mark.parametrize(
    "text",
    [
        *("1984. A year", "- a dash", "+ a plus", "a\n==", "    indented", "[OOC]: hi", "<sighs> &lt; \\"),
        *("2*3*4 a_b_c _", "a | b\n-|-", "![x](https://a.example/b)", "`a * b`", "*a **b** c*\nd", "~~~ x"),
        *("> quoted\n> twice", "```\n  <a>\n\n*b*\n```", "*one\ntwo*", "# Title", "||a\n\nb||", "<!-- x"),
    ],
)
def test_markdown_reads_as_the_chat_showed_it(text):
    story = Story(
        title="T", parts=[Part("", [Passage(text)])], people=[], model_wrote=False, transcript=False
    )

    assert text_of("md", markdown.write(story)).split() == ["T", *markup.parse(text).text.split(), "Credits"]


async def test_a_tavern_chat_comes_back_the_same(play):
    def undated(data):
        return [
            {k: v for k, v in r.items() if k not in ("send_date", "swipe_info")} for r in read_jsonl(data)
        ]

    await begin(play)
    await play.import_file(HOST, "chat.jsonl", CHAT)
    first = await exported(play, "/export jsonl")
    for ours, theirs in zip(read_jsonl(first)[1:], read_jsonl(CHAT)[1:], strict=True):
        assert theirs.items() <= ours.items()
    assert b"The ghost is Ash." in first

    await play.import_file(HOST, "again.jsonl", first)
    assert undated(await exported(play, "/export jsonl")) == undated(first)

    for_members = await exported(play, "/export jsonl", "Ines")
    assert b"ghost" not in for_members
    assert b"lying" not in for_members
    assert b"aside" not in await exported(play, "/export md")


async def test_a_long_story_is_exported_in_full(play):
    await begin(play)
    await play.import_file(HOST, "long.jsonl", long_chat(4000))
    data = await exported(play, "/export epub transcript")

    assert len(epub_pages(data)) > 5
    lines = [line for line in text_of("epub", data).splitlines() if line.startswith("Line ")]
    assert lines == [f"Line {n}." for n in range(4000)]


async def test_refusals_say_what_to_do(play):
    assert "no story" in (await play.command(HOST, "/export")).text
    await begin(play)
    assert "still empty" in (await play.command(HOST, "/export")).text
    await play.command(HOST, "/roll d6")
    assert "Try a transcript" in (await play.command(HOST, "/export docx")).text
    assert "Choose md" in (await play.command(HOST, "/export pdf")).text
    assert "Only md" in (await play.command(HOST, "/export backup manuscript")).text

    play.platform.abilities = replace(play.platform.abilities, file_bytes=10)
    answer = await play.command(HOST, "/export")
    assert (answer.refused, answer.file) == (True, None)
    assert "forktale export md --style transcript --channel test:hall" in answer.text
