"""A card with its picture, from each of the containers that cards come in."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Final
from zipfile import ZipFile

from bot.cast.records import Card
from bot.formats.card_png import decode_base64, png_picture, read_png_card
from bot.formats.cards import card_fields, card_from, is_card
from bot.formats.charx import cover, read_asset, read_charx_card, require_intact
from bot.formats.json_text import parse_json, read_values
from bot.formats.limits import UnreadableError
from bot.formats.values import Fields, as_fields, as_name, as_objects, as_text

_EMBEDDED: Final = re.compile(r"embedd?ed://|__asset:", re.IGNORECASE)
_SCRIPTS: Final = ("regex_scripts", "tavern_helper", "TavernHelper_scripts")
_RISU_SCRIPTS: Final = ("customScripts", "triggerscript", "virtualscript", "backgroundHTML")


@dataclass(frozen=True, slots=True)
class Unpacked:
    """A card whose picture has not been decoded yet."""

    card: Card
    picture: bytes | None
    original: bytes | None

    @property
    def spec(self) -> str:
        return as_name(self.card.raw.get("spec")) or "v1"


def from_json(raw: Fields, ignored: set[str]) -> Unpacked:
    card = _card(raw, ignored)
    return Unpacked(card, _inline(_icon(card)), None)


def from_png(data: bytes, ignored: set[str]) -> Unpacked:
    return Unpacked(_card(parse_json(read_png_card(data)), ignored), png_picture(data), data)


def from_charx(archive: ZipFile, data: bytes, ignored: set[str]) -> Unpacked:
    card = _card(next(read_values(read_charx_card(archive))), ignored)
    require_intact(archive)
    if any(name.endswith(".risum") for name in archive.namelist()):
        ignored.add("the RisuAI module, with its scripts and lore (kept, never run)")
    uri = _icon(card)
    scheme = _EMBEDDED.match(uri)
    picture = read_asset(archive, uri[scheme.end() :]) if scheme else _inline(uri)
    return Unpacked(card, picture or cover(archive, data), data)


def _card(raw: Any, ignored: set[str]) -> Card:
    if not is_card(raw) and "name" not in card_fields(as_fields(raw)):
        raise UnreadableError("the JSON inside is not a character card")
    card = card_from(raw, ignored)
    fields = card_fields(raw)
    if card == Card(raw=raw, name="Unnamed") and not as_name(fields.get("name")):
        raise UnreadableError("the character card is empty")
    extensions = as_fields(fields.get("extensions"))
    risu = as_fields(extensions.get("risuai"))
    if any(map(extensions.get, _SCRIPTS)) or any(map(risu.get, _RISU_SCRIPTS)):
        ignored.add("scripts (kept, never run)")
    assets = as_objects(fields.get("assets"))
    links = [fields.get("avatar"), *(asset.get("uri") for asset in assets)]
    if any(as_text(link).lower().startswith(("http://", "https://")) for link in links):
        ignored.add("links to pictures and other assets (never fetched)")
    icon = _icon_asset(assets)
    others = any(asset is not icon and asset.get("uri") != "ccdefault:" for asset in assets)
    if others or risu.get("emotions") or risu.get("additionalAssets"):
        ignored.add("assets other than the avatar (kept, not shown)")
    if (world := as_name(extensions.get("world"))) and card.book is None:
        ignored.add(f"the linked lorebook “{world[:80]}”, which is not in this file")
    return card


def _icon_asset(assets: list[Fields]) -> Fields:
    icons = [asset for asset in assets if as_name(asset.get("type")).lower() == "icon"]
    return min(icons, key=lambda icon: as_name(icon.get("name")).lower() != "main", default={})


def _icon(card: Card) -> str:
    fields = card_fields(card.raw)
    return as_text(_icon_asset(as_objects(fields.get("assets"))).get("uri") or fields.get("avatar")).strip()


def _inline(uri: str) -> bytes | None:
    if uri.startswith("data:"):
        with suppress(ValueError):
            return decode_base64(uri.partition(",")[2].encode())
    return None
