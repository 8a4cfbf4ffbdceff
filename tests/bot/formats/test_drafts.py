from io import BytesIO

import docx
import pytest

from tests.bot.formats.imports import content_of


async def outline(data):
    draft = await content_of(data)
    return draft.title, [(chapter.title, chapter.text) for chapter in draft.chapters]


@pytest.mark.parametrize(
    ("text", "title", "chapters"),
    [
        ("Just prose.", "Saga", [("", "Just prose.")]),
        (
            "# Ferry\n\nFor Bo.\n\n## Fog\nA\n### Noon\nB",
            "Ferry",
            [("", "For Bo."), ("Fog", "A\n### Noon\nB")],
        ),
        ("# Fog\nA\n# Sun #\nB", "Saga", [("Fog", "A"), ("Sun", "B")]),
        ("---\ntitle: 'Ferry'\n---\n# Fog\nA", "Ferry", [("Fog", "A")]),
        ("Fog\n---\nA\n\nIt ended.\n---\nB", "Saga", [("Fog", "A\n\nIt ended.\n---\nB")]),
        ("## Fog\n```\n## no\n```\n~~~\n## Sun\nB", "Saga", [("Fog", "```\n## no\n```\n~~~"), ("Sun", "B")]),
        (
            "CHAPTER IV\nA\n\n**Chapter Twenty-One: Sun**\nB",
            "Saga",
            [("CHAPTER IV", "A"), ("Chapter Twenty-One: Sun", "B")],
        ),
        ("Chapter 1\n\nChapter two was hard.", "Saga", [("Chapter 1", "Chapter two was hard.")]),
        ("第一章 雾\n甲\n第二章\n乙", "Saga", [("第一章 雾", "甲"), ("第二章", "乙")]),
        (
            "Chapter 1\nChapter 2\n\nChapter 1\nA\nChapter 2\nB",
            "Saga",
            [("", "Chapter 1\nChapter 2"), ("Chapter 1", "A"), ("Chapter 2", "B")],
        ),
    ],
)
async def test_chapters_come_from_headings_and_chapter_lines(text, title, chapters):
    assert await outline(text.encode()) == (title, chapters)


@pytest.mark.parametrize(
    "text", ["{{char}} wakes.", "[OOC: later]", "[1] A note.", "{Aside} Go.", '["Hi," she said.]']
)
async def test_prose_may_start_with_a_bracket(text):
    assert await outline(text.encode()) == ("Saga", [("", text)])


async def test_a_word_draft_keeps_its_title_chapters_and_italics():
    document, buffer = docx.Document(), BytesIO()
    document.add_heading("Ferry", 0)
    document.add_heading("Fog", 1)
    document.add_paragraph("It ").add_run("rang").italic = True
    document.add_paragraph().add_run("Chapter 2").bold = True
    document.add_paragraph("Dawn.")
    document.save(buffer)
    assert await outline(buffer.getvalue()) == ("Ferry", [("Fog", "It *rang*"), ("Chapter 2", "Dawn.")])
