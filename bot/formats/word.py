"""Open a DOCX package and feed its parts to the Markdown writer."""

import zlib
from collections.abc import Iterator
from io import BytesIO
from posixpath import dirname, join
from xml.etree.ElementTree import Element, ParseError, iterparse
from zipfile import BadZipFile, ZipFile

from bot.formats.limits import MAX_UNPACKED_BYTES, MB, UnreadableError, require_length
from bot.formats.word_markdown import MarkdownWriter


def read_word(data: bytes) -> str:
    blocks: list[str] = []
    length = 0
    try:
        with ZipFile(BytesIO(data)) as package:
            for block in filter(None, _blocks(package)):
                blocks.append(block)
                length += len(block) + 2
                require_length(length - 2)
    except (BadZipFile, ParseError, zlib.error, EOFError) as error:
        raise UnreadableError("it is damaged or cut off; save it and send it again") from error
    if not blocks:
        raise UnreadableError("the document has no text; if it holds pictures, send them on their own")
    return "\n\n".join(blocks)


def _blocks(package: ZipFile) -> Iterator[str]:
    main = _main_part(package)
    if sum(entry.file_size for entry in package.infolist()) > MAX_UNPACKED_BYTES:
        raise UnreadableError(f"it unpacks to more than {MAX_UNPACKED_BYTES // MB} MB; split it into parts")

    def part(name: str) -> Iterator[Element]:
        return _elements(package, join(dirname(main), f"{name}.xml"), depth=1)

    writer = MarkdownWriter(part("styles"), part("numbering"))
    for element in _elements(package, main, depth=2):
        yield from writer.blocks(element)
    for kind in ("footnotes", "endnotes"):
        yield from map(writer.note, part(kind))


def _main_part(package: ZipFile) -> str:
    if any(entry.flag_bits & 1 for entry in package.infolist()):
        raise UnreadableError("it is an archive with a password; unpack it and send the files themselves")
    names = package.namelist()
    # Word for the web calls it document2.xml.
    for name in names:
        if name.startswith("word/document") and name.endswith(".xml"):
            return name
    if "mimetype" in names or "[Content_Types].xml" in names:
        raise UnreadableError("it is a document, but not a Word one; save it as .docx, PDF or plain text")
    raise UnreadableError("it is an archive; unpack it and send the files themselves")


def _elements(package: ZipFile, name: str, depth: int) -> Iterator[Element]:
    """Yield a part's elements at `depth` one by one: a novel's whole tree would take hundreds of MB."""
    if name not in package.namelist():
        return
    ancestors: list[Element] = []
    with package.open(name) as stream:
        for event, element in iterparse(stream, ("start", "end")):
            if event == "start":
                ancestors.append(element)
                continue
            ancestors.pop()
            # Strict and transitional files use the same names in different namespaces.
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {key.rpartition("}")[2]: value for key, value in element.items()}
            if len(ancestors) == depth:
                yield element
                ancestors[-1].remove(element)
