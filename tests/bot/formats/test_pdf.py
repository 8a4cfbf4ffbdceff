import asyncio

import psutil
import pytest

from bot.formats.documents import UnreadableError, read_document
from bot.formats.limits import MAX_PAGES
from tests.bot.formats.samples import page, pdf_file, refusal_of, text_of


def slow_pdf() -> bytes:
    return pdf_file(*[b"q Q " * 500_000] * 4000)


def readers() -> list[psutil.Process]:
    children = psutil.Process().children()
    return [c for c in children if c.status() != psutil.STATUS_ZOMBIE and "bot.formats.worker" in c.cmdline()]


async def test_pages_come_in_order() -> None:
    data = pdf_file(page("Zoë lit the lan-", "tern.", "It rained."), b"", page("The end."))
    assert await text_of(data) == "Zoë lit the lantern.\nIt rained.\n\nThe end."


async def test_a_scan_is_refused() -> None:
    assert "OCR" in await refusal_of(pdf_file(b"0 0 100 100 re f"))


async def test_an_encrypted_file_is_refused() -> None:
    key = b"<" + b"ab" * 32 + b">"
    lock = b"/ID[<01><01>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O%b/U%b>>" % (key, key)
    assert "password" in await refusal_of(pdf_file(page("Secret"), trailer=lock))


async def test_a_cut_off_file_is_refused() -> None:
    assert "cut off" in await refusal_of(pdf_file(page("One"), page("Two"))[:400])


async def test_a_damaged_file_is_refused() -> None:
    assert "damaged; save a new copy" in await refusal_of(b"%PDF-1.4\nnothing\n%%EOF")


async def test_too_many_pages_are_refused() -> None:
    assert "5,000 pages" in await refusal_of(pdf_file(*[page("Again")] * (MAX_PAGES + 1)))


async def test_a_slow_file_is_stopped() -> None:
    with pytest.raises(UnreadableError, match=r"more than 0\.5 seconds"):
        await read_document("slow.pdf", slow_pdf(), seconds=0.5)
    assert readers() == []


async def test_cancelling_stops_the_reader() -> None:
    reading = asyncio.create_task(read_document("slow.pdf", slow_pdf()))
    while not readers() and not reading.done():  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    reading.cancel()
    with pytest.raises(asyncio.CancelledError):
        await reading
    assert readers() == []


async def test_files_that_arrive_together_are_all_read() -> None:
    names = ["One", "Two", "Three"]
    assert await asyncio.gather(*(text_of(pdf_file(page(name))) for name in names)) == names
