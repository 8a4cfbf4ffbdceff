"""A story as a Word document, set like a book. Every look is a named style, so an editor can change it."""

import io
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from html import escape
from typing import TypeAlias

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.ns import nsdecls
from docx.oxml.parser import parse_xml
from docx.shared import Mm, Pt

from bot.delivery.markup import Style
from bot.formats.writers.book import Block, Piece, Story, blocks, nesting

_SERIF, _MONOSPACE = "Times New Roman", "Courier New"
_Layout: TypeAlias = dict[str, object]
_CENTRED: _Layout = {"alignment": WD_ALIGN_PARAGRAPH.CENTER}
_JUSTIFIED: _Layout = {"alignment": WD_ALIGN_PARAGRAPH.JUSTIFY}
_SET_OFF: _Layout = {"left_indent": Mm(8), "right_indent": Mm(8), "space_before": Pt(6), "space_after": Pt(6)}
_CHAPTER: _Layout = {
    "space_before": Pt(72),
    "space_after": Pt(28),
    "page_break_before": True,
    "keep_with_next": True,
}

# Style -> its size in points and its paragraph format.
_STYLES: dict[str, tuple[float, _Layout]] = {
    "Title": (26, _CENTRED | {"space_before": Pt(140), "space_after": Pt(20)}),
    "Subtitle": (13, _CENTRED),
    "Heading 1": (17, _CENTRED | _CHAPTER),
    "Body Text": (11, _JUSTIFIED | {"first_line_indent": Mm(5)}),
    "First Paragraph": (11, _JUSTIFIED),
    "Lines": (11, {"left_indent": Mm(5), "space_before": Pt(6), "space_after": Pt(6)}),
    "Speaker": (10, {"space_before": Pt(9), "keep_with_next": True}),
    "Speech": (11, {"space_after": Pt(4)}),
    "Quote": (10.5, _SET_OFF),
    "Code": (9, _SET_OFF),
    "Scene Break": (11, _CENTRED | _SET_OFF | {"keep_with_next": True}),
    "Credit": (11, _CENTRED | {"space_after": Pt(6)}),
    "Footer": (9, _CENTRED),
}
_STYLE_OF = {"speaker": "Speaker", "quote": "Quote", "code": "Code", "break": "Scene Break"}
# In the order that the file format prescribes.
_RUN_PROPERTIES = {
    Style.CODE: f'<w:rFonts w:ascii="{_MONOSPACE}" w:hAnsi="{_MONOSPACE}"/>',
    Style.BOLD: "<w:b/><w:bCs/>",
    Style.ITALIC: "<w:i/><w:iCs/>",
    Style.STRIKE: "<w:strike/>",
    Style.UNDERLINE: '<w:u w:val="single"/>',
}
_TEXT = '<w:t xml:space="preserve">'
_BREAKS = str.maketrans({"\n": f"</w:t><w:br/>{_TEXT}", "\t": f"</w:t><w:tab/>{_TEXT}"})
_LONGEST_PROPERTY = 255


def write(story: Story) -> bytes:
    document = docx.Document()
    ids = _define_styles(document)
    _lay_out(document)
    about = document.core_properties
    about.title, about.author = story.title[:_LONGEST_PROPERTY], ", ".join(story.people)[:_LONGEST_PROPERTY]
    about.comments, about.created = "", datetime.now(UTC)
    about.modified = about.created
    # `add_paragraph` searches the whole body each time, which would take hours for a long story.
    end = document.element.body.sectPr
    for style, pieces, new_page in _paragraphs(story):
        properties = f'<w:pPr><w:pStyle w:val="{ids[style]}"/>{"<w:pageBreakBefore/>" * new_page}</w:pPr>'
        end.addprevious(parse_xml(f"<w:p {nsdecls('w')}>{properties}{_runs(pieces)}</w:p>"))
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _paragraphs(story: Story) -> Iterator[tuple[str, Sequence[Piece], bool]]:
    """Each one's style and text, and whether it starts a page where its style would not."""
    yield "Title", [Piece(story.title)], False
    yield "Subtitle", [Piece(", ".join(story.people))], False
    for part in story.parts:
        if part.title:
            yield "Heading 1", [Piece(part.title)], False
        style = ""
        for number, block in enumerate(blocks(part)):
            style = _style(block, style, story.transcript)
            pieces = [Piece("* * *")] if block.shape == "break" else block.pieces
            yield style, pieces, not number and not part.title
    yield "Heading 1", [Piece("Credits")], False
    for line in story.credits:
        yield "Credit", [Piece(line)], False


def _style(block: Block, before: str, transcript: bool) -> str:
    if block.shape != "paragraph":
        return _STYLE_OF[block.shape]
    if transcript:
        return "Speech"
    if "\n" in block.text:
        return "Lines"  # Justifying would stretch each line across the page.
    return "Body Text" if before in ("Body Text", "First Paragraph") else "First Paragraph"


def _runs(pieces: Sequence[Piece]) -> str:
    written: list[str] = []
    for (closing, _, _), (text, spans) in zip(nesting(pieces), [*pieces, Piece("")], strict=True):
        written += (_run(f" ({span.detail})", set()) for span in closing if span.style is Style.LINK)
        if text:
            written.append(_run(text, {span.style for span in spans}))
    return "".join(written)


def _run(text: str, styles: set[Style]) -> str:
    properties = "".join(xml for style, xml in _RUN_PROPERTIES.items() if style in styles)
    content = escape(text, quote=False).translate(_BREAKS)
    return f"<w:r>{properties and f'<w:rPr>{properties}</w:rPr>'}{_TEXT}{content}</w:t></w:r>"


def _define_styles(document: Document) -> dict[str, str]:
    """Returns each style's id."""
    styles, ids = document.styles, {}
    normal = styles["Normal"]
    normal.font.name = _SERIF
    normal.paragraph_format.space_after, normal.paragraph_format.line_spacing = Pt(0), 1.15
    normal.paragraph_format.widow_control = True
    for name, (size, layout) in _STYLES.items():
        # The template's own bring theme fonts, colours and rules with them.
        if built_in := name in styles:
            styles[name].delete()
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, builtin=built_in)
        style.base_style, style.quick_style, style.font.size = normal, True, Pt(size)
        for setting, value in layout.items():
            setattr(style.paragraph_format, setting, value)
        ids[name] = style.style_id
    styles["Speaker"].font.bold = styles["Speaker"].font.small_caps = styles["Subtitle"].font.italic = True
    styles["Code"].font.name = _MONOSPACE
    styles["Heading 1"].element.pPr.append(parse_xml(f'<w:outlineLvl {nsdecls("w")} w:val="0"/>'))
    return ids


def _lay_out(document: Document) -> None:
    """A5, with a number on each page but the title's."""
    section = document.sections[0]
    section.page_width, section.page_height = Mm(148), Mm(210)
    section.left_margin = section.right_margin = section.top_margin = Mm(19)
    section.bottom_margin, section.footer_distance = Mm(23), Mm(12)
    section.different_first_page_header_footer = True
    number = f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>'
    section.footer.part.element[0].append(parse_xml(number))
