import random
from io import BytesIO
from typing import Any

import pytest
from PIL import ExifTags, Image

from bot.formats.documents import read_document
from bot.formats.limits import MAX_PICTURE_BYTES, MAX_PICTURE_SIDE
from bot.formats.pictures import read_picture
from tests.bot.formats.samples import refusal_of


def saved(picture: Image.Image, kind: str, **options: Any) -> bytes:
    buffer = BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def noise(side: int) -> Image.Image:
    return Image.frombytes("RGB", (side, side), random.Random(1).randbytes(3 * side * side))


def sent(data: bytes) -> Image.Image:
    media_type, content = read_picture(data)
    picture = Image.open(BytesIO(content))
    assert media_type == picture.get_format_mimetype()
    assert len(content) < MAX_PICTURE_BYTES
    return picture


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "webp"])
async def test_a_small_picture_is_sent_as_it_is(kind: str) -> None:
    data = saved(noise(16), kind)
    document = await read_document("notes.txt", data)
    assert (document.text, document.image, document.data) == ("", f"image/{kind}", data)


@pytest.mark.parametrize("kind", ["bmp", "tiff"])
async def test_other_formats_are_converted(kind: str) -> None:
    document = await read_document("map", saved(noise(16), kind))
    assert document.image == "image/png"
    assert Image.open(BytesIO(document.data)).tobytes() == noise(16).tobytes()


async def test_avif_is_not_taken_for_the_video_whose_container_it_shares() -> None:
    assert (await read_document("map", saved(noise(16), "avif"))).image == "image/jpeg"


@pytest.mark.parametrize(("size", "upright"), [((40, 20), (20, 40)), ((3200, 400), (196, 1568))])
def test_a_photo_is_turned_upright(size: tuple[int, int], upright: tuple[int, int]) -> None:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture = sent(saved(Image.new("RGB", size), "jpeg", exif=exif))
    assert (picture.size, dict(picture.getexif())) == (upright, {})


def test_scaling_keeps_transparency() -> None:
    picture = sent(saved(Image.new("RGBA", (3136, 100)), "png"))
    assert (picture.size, picture.getpixel((0, 0))) == ((1568, 50), (0, 0, 0, 0))


def test_scaling_keeps_deep_grey() -> None:
    assert sent(saved(Image.new("I;16", (2000, 10), 0x8000), "png")).getpixel((0, 0)) == (128, 128, 128)


def test_the_heaviest_picture_fits() -> None:
    assert sent(saved(noise(MAX_PICTURE_SIDE), "bmp")).size == (MAX_PICTURE_SIDE, MAX_PICTURE_SIDE)


def test_an_animation_gives_its_first_frame() -> None:
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    picture = sent(saved(first, "gif", save_all=True, append_images=[second]))
    assert (picture.format, picture.getpixel((0, 0))) == ("PNG", (255, 0, 0))


@pytest.mark.parametrize("kind", ["png", "jpeg"])
async def test_a_cut_off_picture_is_refused(kind: str) -> None:
    assert "cut off" in await refusal_of(saved(noise(64), kind)[:1500])


async def test_too_many_pixels_are_refused_before_decoding() -> None:
    header = saved(Image.new("1", (11_000, 11_000)), "png", compress_level=1)[:100]
    assert "120 megapixels" in await refusal_of(header)
