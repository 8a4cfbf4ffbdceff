"""Pictures, made to fit what model providers accept."""

from io import BytesIO
from typing import Final

from PIL import ExifTags, Image, ImageOps

from bot.formats.limits import AVATAR_SIDE, MAX_PICTURE_BYTES, MAX_PICTURE_SIDE, MAX_PIXELS, UnreadableError

_SENT_AS_IS: Final = ("PNG", "JPEG", "GIF", "WEBP")
_CONVERTED: Final = ("BMP", "TIFF", "AVIF")
_LOSSLESS: Final = ("PNG", "GIF", "BMP", "TIFF")

# Pillow's own limit would refuse a 200-megapixel phone photo, which is cheap to decode at a smaller scale.
Image.MAX_IMAGE_PIXELS = None


def read_picture(data: bytes) -> tuple[str, bytes]:
    """Return the media type and the bytes to send."""
    try:
        picture = Image.open(BytesIO(data), formats=_SENT_AS_IS + _CONVERTED)
        small = max(picture.size) <= MAX_PICTURE_SIDE and len(data) < MAX_PICTURE_BYTES
        _load(picture)
        if small and _is_plain(picture):
            return f"image/{picture.format}".lower(), data
        return _encode(_fit(picture), lossless=picture.format in _LOSSLESS)
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise UnreadableError("the picture is damaged or cut off; send it again as JPEG or PNG") from error


def read_avatar(data: bytes) -> bytes:
    """Return a small PNG that holds nothing but pixels."""
    try:
        picture = Image.open(BytesIO(data), formats=_SENT_AS_IS + _CONVERTED)
        _load(picture)
        avatar = _fit(picture, AVATAR_SIDE)
        avatar.info.clear()
        return _save(avatar, "PNG")
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise UnreadableError("the picture is damaged") from error


def _load(picture: Image.Image) -> None:
    # Only a JPEG can be decoded at a smaller scale; for other formats this does nothing.
    picture.draft(None, (MAX_PICTURE_SIDE, MAX_PICTURE_SIDE))
    if picture.width * picture.height > MAX_PIXELS:
        raise UnreadableError(f"it has more than {MAX_PIXELS // 10**6} megapixels; scale it down")
    picture.load()


def _is_plain(picture: Image.Image) -> bool:
    """Providers ignore EXIF rotation, and some refuse animations."""
    return (
        picture.format in _SENT_AS_IS
        and picture.mode != "CMYK"
        and picture.getexif().get(ExifTags.Base.Orientation, 1) == 1
        and not getattr(picture, "is_animated", False)
    )


def _fit(picture: Image.Image, side: int = MAX_PICTURE_SIDE) -> Image.Image:
    if picture.mode.startswith("I;16"):
        # Converting clips 16-bit grey to white instead of scaling it.
        picture = picture.convert("I").point(lambda level: level / 256)
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    if picture.mode != mode:
        picture = picture.convert(mode)
    picture.thumbnail((side, side))
    return ImageOps.exif_transpose(picture)


def _encode(picture: Image.Image, *, lossless: bool) -> tuple[str, bytes]:
    """Prefer PNG for what came lossless, since the small print of a screenshot blurs as JPEG."""
    if lossless or picture.mode == "RGBA":
        png = _save(picture, "PNG")
        if len(png) < MAX_PICTURE_BYTES:
            return "image/png", png
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    # At this quality even pure noise of the largest size stays under the byte limit.
    return "image/jpeg", _save(flat, "JPEG", quality=85)


def _save(picture: Image.Image, kind: str, **options: int) -> bytes:
    buffer = BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()
