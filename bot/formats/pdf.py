"""The text of a PDF's pages."""

from contextlib import closing

from pypdfium2 import PdfDocument, PdfiumError, raw

from bot.formats.limits import MAX_PAGES, UnreadableError, require_length


def read_pdf(data: bytes) -> str:
    # PDFium may rebuild a cut-off file from what is left, and the missing pages would go unnoticed.
    if data.rfind(b"%%EOF") < data.rfind(b"endobj"):
        raise UnreadableError("the PDF is cut off; download or save it again")
    try:
        with closing(PdfDocument(data)) as document:
            text = "\n\n".join(filter(None, _pages(document)))
    except PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableError("it is encrypted; save a copy with no password") from error
        raise UnreadableError("the PDF is damaged; save a new copy and send that") from error
    require_length(len(text))
    if not any(map(str.isalnum, text)):
        raise UnreadableError(
            "the PDF has no text, so it is probably a scan; run OCR on it, or send its pages as pictures"
        )
    return text


def _pages(document: PdfDocument) -> list[str]:
    if len(document) > MAX_PAGES:
        raise UnreadableError(f"it has more than {MAX_PAGES:,} pages; split it into smaller files")
    pages: list[str] = []
    length = 0
    for page in document:
        with closing(page):
            text = page.get_textpage().get_text_range()
        # PDFium puts U+FFFE where it joined a word that was hyphenated at the end of a line.
        pages.append(text.replace("\ufffe", "").replace("\r\n", "\n").strip())
        length += len(pages[-1])
        require_length(length)
    return pages
