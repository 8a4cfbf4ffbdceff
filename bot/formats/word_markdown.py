"""Write WordprocessingML elements, stripped of their namespaces, as Markdown."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Final
from xml.etree.ElementTree import Element

# Tracked deletions, the second copy of a text box, and the reading aids over Japanese words.
_UNSEEN: Final = frozenset({"del", "moveFrom", "Fallback", "rt"})
_CHARACTERS: Final = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_OFF: Final = ("0", "false", "off")


def _find(element: Element, *tags: str) -> Iterator[Element]:
    """Yield the outermost descendants with these tags, through links, insertions and other wrappers."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _find(child, *tags)


def _value(sources: Iterable[Element], group: str, *path: str) -> str | None:
    """Return a property from the first source that sets it. A bare flag gives ""."""
    for source in sources:
        found = source.find(group)
        for tag in path:
            found = None if found is None else found.find(tag)
        if found is not None:
            return found.get("val", "")
    return None


def _emphasise(text: str, marker: str) -> str:
    """Markers must touch their words, and do not reach across lines."""
    return re.sub(r"\S(?:.*\S)?", lambda line: f"{marker}{line[0]}{marker}", text) if marker else text


class MarkdownWriter:
    """Writes one document in order, counting its list items as it goes."""

    def __init__(self, styles: Iterable[Element], numbering: Iterable[Element]) -> None:
        self._styles = {style.get("styleId", ""): style for style in styles if style.tag == "style"}
        definitions = list(numbering)
        shapes = {item.get("abstractNumId"): item for item in definitions if item.tag == "abstractNum"}
        self._levels = {
            (item.get("numId"), level.get("ilvl")): level
            for item in definitions
            if item.tag == "num" and (shape := shapes.get(_value([item], "abstractNumId"))) is not None
            for level in shape.findall("lvl")
        }
        self._counts: dict[str, dict[int, int]] = {}

    def blocks(self, element: Element) -> Iterator[str]:
        if element.tag == "p":
            yield self._paragraph(element)
            for box in _find(element, "txbxContent"):
                yield from self.blocks(box)
        elif element.tag == "tbl":
            yield self._table(element)
        elif element.tag not in _UNSEEN:
            for child in element:
                yield from self.blocks(child)

    def note(self, note: Element) -> str:
        text = self._line(note)
        return text and f"[^{note.tag[0]}{note.get('id')}]: {text}"

    def _line(self, element: Element) -> str:
        return " ".join(" ".join(self.blocks(element)).split())

    def _table(self, table: Element) -> str:
        rows = [self._cells(row) for row in _find(table, "tr")]
        if not any(map(any, rows)):
            return ""
        rows.insert(1, ["---"] * len(rows[0]))
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def _cells(self, row: Element) -> list[str]:
        cells = []
        for cell in _find(row, "tc"):
            # Blanks after a merged cell keep its neighbours under their headings.
            span = int(_value([cell], "tcPr", "gridSpan") or 1)
            cells += [self._line(cell).replace("|", r"\|"), *[""] * (min(span, 64) - 1)]
        return cells

    def _paragraph(self, paragraph: Element) -> str:
        styles = self._lineage(_value([paragraph], "pPr", "pStyle"))
        heading = self._heading(styles)
        runs = [(run, text) for run in _find(paragraph, "r") if (text := self._text(run))]
        # Word breaks a phrase into runs at every edit, so equal neighbours are joined first.
        phrases = groupby(runs, lambda pair: self._marker(pair[0], [] if heading else styles))
        line = "".join(_emphasise("".join(text for _, text in run), marker) for marker, run in phrases)
        return line.strip() and (heading or self._bullet([paragraph, *styles])) + line.strip()

    def _lineage(self, style_id: str | None) -> list[Element]:
        """Return a style and those it is based on, nearest first."""
        styles: list[Element] = []
        while style_id in self._styles and self._styles[style_id] not in styles:
            styles.append(self._styles[style_id])
            style_id = _value(styles[-1:], "basedOn")
        return styles

    def _heading(self, styles: list[Element]) -> str:
        # A style's id is translated with Word's interface; its name is always English.
        for style in styles:
            if match := re.fullmatch(r"title|heading ([1-9])", _value([style], "name") or "", re.IGNORECASE):
                return "#" * min(int(match[1] or 1), 6) + " "
        return ""

    def _bullet(self, sources: list[Element]) -> str:
        list_id = _value(sources, "pPr", "numPr", "numId") or ""
        depth = min(int(_value(sources, "pPr", "numPr", "ilvl") or 0), 8)
        level = self._levels.get((list_id, str(depth)))
        if level is None:
            return ""
        counts = {above: count for above, count in self._counts.get(list_id, {}).items() if above <= depth}
        counts[depth] = counts[depth] + 1 if depth in counts else int(_value([level], "start") or 1)
        self._counts[list_id] = counts
        numbered = _value([level], "numFmt") not in ("bullet", "none")
        return "    " * depth + (f"{counts[depth]}. " if numbered else "- ")

    def _marker(self, run: Element, inherited: list[Element]) -> str:
        sources = [run, *self._lineage(_value([run], "rPr", "rStyle")), *inherited]
        bold, italic = (_value(sources, "rPr", flag) not in (None, *_OFF) for flag in "bi")
        return "**" * bold + "*" * italic

    def _text(self, run: Element) -> str:
        if _value([run], "rPr", "vanish") not in (None, *_OFF):
            return ""
        text = ""
        for child in run:
            if child.tag == "t":
                text += child.text or ""
            elif child.tag == "ruby":
                text += "".join(map(self._text, _find(child, "r")))
            elif child.tag in ("footnoteReference", "endnoteReference"):
                text += f"[^{child.tag[0]}{child.get('id')}]"
            else:
                text += _CHARACTERS.get(child.tag, "")
        return text
