"""The core's face to pages and programs. A call that is turned down raises `Refusal`."""

from collections.abc import AsyncGenerator, Callable

from bot.atlas import acting, overview, passages
from bot.atlas.following import Follower
from bot.atlas.sending import Sender
from bot.atlas.sights import Branch, Branches, Info, Listing, News, Overview, Passage, Passages, Spending
from bot.atlas.visits import OPERATOR, PLATFORM, Missing, Visit, looking
from bot.commands import catalogue
from bot.commands.registry import Command
from bot.delivery.board import place_of
from bot.delivery.platform import Answer, File
from bot.errors import Refusal
from bot.session import rights
from bot.session.core import Core
from bot.session.rules import Role
from bot.transfer import exporting
from bot.transfer.exporting import Format, Style
from storage import atlas, library
from storage.records import TURN, Channel, Session
from storage.tree import END

_OPENING = 90


class Atlas:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.sender = Sender(core)
        self.withdraw_links: Callable[[str, str], None] = lambda space, person: None

    def open(self, link_for: Callable[[Visit], str], withdraw: Callable[[str, str], None]) -> None:
        """Call when the page is served, with how to make a link and how to end a person's in a space."""
        self.withdraw_links = withdraw
        self._core.owners.add(PLATFORM, OPERATOR)
        self._core.web_link = lambda place, person, key: link_for(Visit(key, place, person, by_link=True))

    async def as_operator(self, session_id: int) -> Visit:
        async with self._core.database.transaction() as db:
            found = await atlas.find_session(db, session_id)
        if found is None:
            raise Missing("There is no session with that id.")
        return Visit(session_id, place_of(found[0]), OPERATOR, by_link=False)

    async def create(self, title: str, mode: str | None, model: str | None) -> int:
        return await acting.create(self._core, title, mode, model)

    async def sessions(self, before: int | None, limit: int) -> list[Listing]:
        async with self._core.database.transaction() as db:
            return [_listing(*found) for found in await atlas.latest_sessions(db, before or END, limit)]

    async def listing(self, visit: Visit) -> Listing:
        async with looking(self._core, visit) as scene:
            return _listing(scene.channel, scene.session)

    async def info(self, visit: Visit) -> Info:
        return await overview.info(self._core, visit)

    async def overview(self, visit: Visit) -> Overview:
        return await overview.overview(self._core, visit)

    async def spending(self, visit: Visit, days: int) -> Spending:
        return await overview.spending(self._core, visit, days)

    async def messages(
        self, visit: Visit, through: int | None, after: int | None, before: int | None, limit: int
    ) -> Passages:
        async with looking(self._core, visit) as scene:
            return await passages.page(scene, through, after, before, limit)

    async def message(self, visit: Visit, message_id: int) -> Passage:
        async with looking(self._core, visit) as scene:
            return await passages.whole(scene, message_id)

    async def takes(self, visit: Visit, message_id: int) -> list[Passage]:
        async with looking(self._core, visit) as scene:
            return await passages.takes(scene, message_id)

    async def tree(self, visit: Visit, cursor: str | None, limit: int) -> Branches:
        """`cursor` is the `next` of the page before: two numbers and a dash."""
        async with looking(self._core, visit) as scene:
            topic_id = scene.session.topic_id
        start, key = (min(int(part), END) for part in (cursor or f"{END}-0").split("-"))
        rows = await atlas.stretches(self._core.database, topic_id, (start, key), limit + 1)
        last = rows[limit - 1] if len(rows) > limit else None
        return Branches([_branch(row) for row in rows[:limit]], f"{last.start}-{last.id}" if last else None)

    async def avatar(self, visit: Visit, character_id: int) -> bytes | None:
        async with looking(self._core, visit) as scene:
            known = character_id in await library.names(scene.db, visit.place.space, "character")
            return await library.blob(scene.db, character_id, "avatar") if known else None

    async def export(self, visit: Visit, format: Format, style: Style | None) -> File:
        async with looking(self._core, visit) as scene:
            if rights.role(scene) < Role.MODERATOR and (reason := rights.shut_out(scene)):
                raise Refusal(reason)
            order = await exporting.order(scene, format, style)
            rights.spend_request(scene, calls_model=False)
        return await exporting.write(self._core.database, order)

    async def follow(self, visit: Visit, cursor: str | None, *, styled: bool) -> AsyncGenerator[News | None]:
        async with looking(self._core, visit):
            return Follower(self._core, visit, cursor, styled=styled).everything()

    async def commands(self, visit: Visit) -> list[Command]:
        """Those that this visitor can type."""
        async with looking(self._core, visit) as scene:
            moderator = rights.role(scene) >= Role.MODERATOR
        typed = (each for each in catalogue.COMMANDS.values() if moderator or not each.moderators_only)
        return [each for each in typed if acting.reaches(visit, each)]

    async def command(self, visit: Visit, line: str, message_id: int) -> Answer | None:
        return await acting.command(self._core, visit, line, message_id)

    async def press(self, visit: Visit, action: str, text: str | None) -> Answer | None:
        return await acting.press(self._core, visit, action, text)


def _listing(channel: Channel, session: Session) -> Listing:
    return Listing(str(session.id), session.title, channel.id, session.active_at)


def _branch(row: atlas.Stretch) -> Branch:
    return Branch(
        id=str(row.id),
        parent=str(row.parent_id) if row.parent_id else None,
        position=row.start,
        turn=row.start // TURN,
        on_path=row.on_path,
        name=row.name,
        size=row.size,
        head=str(row.head_id) if row.head_id else None,
        role=row.role,
        author=row.author_name or "",
        opening=passages.opening_of(row.opening or "", _OPENING),
    )
