"""Put a backup's characters and lorebooks in a space's library, beside those that it has."""

from bot.errors import Refusal
from bot.events import Place
from bot.formats.cards import card_from
from bot.session import casting, library
from bot.session.scene import Scene
from storage import library as stored
from storage.backup import Rows
from storage.database import Db
from storage.records import Item

_SECRET_BOOK = casting.own_book_name("", secret=True)


def require_unreserved(name: str) -> None:
    """A character brings the book of its name, and a book replaces its namesake."""
    if name.casefold().startswith(casting.OWN_BOOK.casefold()) and ":" in name:
        raise Refusal("That name is kept for the lore that /lore writes. Give it another.")


async def share_items(db: Db, place: Place, rows: Rows) -> None:
    """Where the space has a character or book of the same name, the story uses that one.

    Never another channel's secrets, though: whoever imports becomes the host, and could read them.
    """
    here, theirs = await stored.books_and_cast(db, place.channel), {}
    for kind in ("character", "book"):
        for key, name in (await stored.names(db, place.space, kind)).items():
            if key in here or not name.startswith(_SECRET_BOOK):
                theirs[kind, name.casefold()] = key
    moved = {}
    for item in rows.get("item", ()):
        if item["kind"] == "character":
            require_unreserved(card_from(item["data"]).name)
        if shared := theirs.get((item["kind"], item["name"].casefold())):
            moved[item["id"]], item["id"] = shared, shared
    for message in rows["message"] if moved else ():
        message["character_id"] = moved.get(message["character_id"], message["character_id"])


async def add_items(scene: Scene, rows: Rows) -> list[str]:
    """Never in place of the space's own, which other channels use and which may hold secrets."""
    if not rows.get("item"):
        return []
    db, space, differing = scene.db, scene.place.space, []
    known = {kind: await stored.names(db, space, kind) for kind in ("character", "book")}
    for row in sorted(rows["item"], key=lambda row: row["id"]):
        item = Item(row["id"], space, row["kind"], row["name"], row["data"])
        names = known[item.kind]
        if item.id not in names:
            if len(names) >= library.MAX_ITEMS:
                raise Refusal(f"The library holds at most {library.MAX_ITEMS} {item.kind}s. Remove some.")
            names[item.id] = item.name
            stored.add(db, item, **{k: v for k, v in row.items() if k not in (*Item._fields, "in_use")})
        elif (await stored.get(db, item.id)).data != item.data:
            differing.append(f"its version of the {item.kind} {item.name} (the one already here stays)")
        if row["in_use"]:
            stored.use(db, scene.place.channel, item.id)
    if sum(item.kind == "character" for item in await library.channel_items(scene)) > library.MAX_CAST:
        raise Refusal(f"A cast has at most {library.MAX_CAST} characters. /character leave makes room.")
    casting.library_changed(scene)
    return differing
