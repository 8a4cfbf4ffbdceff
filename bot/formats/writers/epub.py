"""A story as EPUB 3."""

import io
import uuid
import zipfile
from collections.abc import Iterator
from datetime import UTC, datetime
from html import escape
from typing import NamedTuple

from bot.delivery.markup import Span, Style
from bot.formats.writers.book import Block, Part, Story, blocks, nesting

_PAGE_CHARACTERS = 100_000
"""E-readers lay out a whole file at once, and the older ones refuse a large one."""

_XML = '<?xml version="1.0" encoding="utf-8"?>\n'
_CONTAINER = (
    f'{_XML}<container version="1.0" xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
    '<rootfile full-path="book/package.opf" media-type="application/oebps-package+xml"/>'
    "</rootfiles></container>"
)
_STYLES = """\
h1, h2 { font-weight: normal; text-align: center; margin: 3em 0 2em; }
h1 { font-size: 2em; margin-top: 30%; }
p { margin: 0; orphans: 2; widows: 2; }
p + p { text-indent: 1.4em; }
.transcript p { margin-bottom: 0.5em; text-indent: 0; }
p.speaker { font-weight: bold; margin: 1em 0 0.1em; page-break-after: avoid; }
p.centred { margin-bottom: 0.5em; text-align: center; text-indent: 0; }
p.break { margin: 1em 0; text-align: center; text-indent: 0; }
p.break + p { text-indent: 0; }
blockquote { margin: 0.8em 2em; }
pre { font-size: 0.85em; white-space: pre-wrap; }
nav ol { list-style: none; }
"""
_TAGS = {Style.ITALIC: "em", Style.BOLD: "strong", Style.UNDERLINE: "u", Style.STRIKE: "s"}
_TAGS |= {Style.CODE: "code", Style.PRE: "code"}


class _Page(NamedTuple):
    title: str
    """Its line in the table of contents, if it has one."""
    body: str


def write(story: Story) -> bytes:
    pages = {f"page{number}": page for number, page in enumerate(_pages(story))}
    links = (f'<li><a href="{k}.xhtml">{escape(p.title)}</a></li>' for k, p in pages.items() if p.title)
    contents = f'<nav epub:type="toc"><h2>Contents</h2><ol>{"".join(links)}</ol></nav>'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        # First and unpacked, which is how readers tell the format.
        archive.writestr("mimetype", "application/epub+zip", zipfile.ZIP_STORED)
        archive.writestr("META-INF/container.xml", _CONTAINER)
        archive.writestr("book/package.opf", _package(story, list(pages)))
        archive.writestr("book/styles.css", _STYLES)
        for key, page in (pages | {"contents": _Page("Contents", contents)}).items():
            archive.writestr(f"book/{key}.xhtml", _document(story, page))
    return file.getvalue()


def _pages(story: Story) -> Iterator[_Page]:
    yield _Page("", f"<h1>{escape(story.title)}</h1>{_centred(', '.join(story.people))}")
    for part in story.parts:
        for number, body in enumerate(_bodies(part)):
            yield _Page("" if number else part.title or story.title, body)
    yield _Page("Credits", "<h2>Credits</h2>" + "".join(map(_centred, story.credits)))


def _bodies(part: Part) -> Iterator[str]:
    written, size = [f"<h2>{escape(part.title)}</h2>"] if part.title else [], 0
    for block in blocks(part):
        written.append(_block(block))
        size += len(written[-1])
        if size > _PAGE_CHARACTERS and block.shape != "speaker":
            yield "\n".join(written)
            written, size = [], 0
    if written:
        yield "\n".join(written)


def _centred(text: str) -> str:
    return f'<p class="centred">{escape(text)}</p>'


def _block(block: Block) -> str:
    match block.shape:
        case "break":
            return '<p class="break">* * *</p>'
        case "speaker":
            return f'<p class="speaker">{escape(block.text)}</p>'
        case "code":
            return f"<pre>{escape(block.text)}</pre>"
    written: list[str] = []
    for closing, opening, text in nesting(block.pieces):
        written += (f"</{_TAGS[span.style]}>" if span.style in _TAGS else _address(span) for span in closing)
        written += (f"<{_TAGS[span.style]}>" for span in opening if span.style in _TAGS)
        written.append(escape(text, quote=False).replace("\n", "<br/>"))
    paragraph = f"<p>{''.join(written)}</p>"
    return f"<blockquote>{paragraph}</blockquote>" if block.shape == "quote" else paragraph


def _address(span: Span) -> str:
    """As text, because one malformed address in a link makes the whole book invalid."""
    return f" ({escape(span.detail)})" if span.style is Style.LINK else ""


def _document(story: Story, page: _Page) -> str:
    return (
        f"{_XML}<!DOCTYPE html>\n"
        '<html xmlns="http://www.w3.org/1999/xhtml" xmlns:epub="http://www.idpf.org/2007/ops">'
        f"<head><title>{escape(page.title or story.title)}</title>"
        '<link rel="stylesheet" href="styles.css"/></head>'
        f'<body class="{"transcript" if story.transcript else "manuscript"}">\n{page.body}\n</body></html>'
    )


def _package(story: Story, pages: list[str]) -> str:
    item = '<item id="{0}" href="{0}.xhtml" media-type="application/xhtml+xml"{1}/>'
    spine = [pages[0], *["contents"] * (len(story.parts) > 1), *pages[1:]]
    return "\n".join(
        [
            f'{_XML}<package xmlns="http://www.idpf.org/2007/opf" version="3.0" unique-identifier="id">',
            '<metadata xmlns:dc="http://purl.org/dc/elements/1.1/">',
            f'<dc:identifier id="id">{uuid.uuid4().urn}</dc:identifier>',
            f"<dc:title>{escape(story.title)}</dc:title>",
            "<dc:language>und</dc:language>",
            *(f"<dc:creator>{escape(name)}</dc:creator>" for name in story.people),
            f'<meta property="dcterms:modified">{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}</meta>',
            '</metadata><manifest><item id="styles" href="styles.css" media-type="text/css"/>',
            item.format("contents", ' properties="nav"'),
            *(item.format(key, "") for key in pages),
            "</manifest><spine>",
            *(f'<itemref idref="{key}"/>' for key in spine),
            "</spine></package>",
        ]
    )
