"""The shape of one topic's tree.

Messages sit in runs, and forks only lie between runs. Each run knows whether it is on the path, and
positions grow along every path, so no read has to follow parent links. The topic's id is also that
of its root run, which stays empty so that the first message can fork.
"""

import time
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, FromClause, Select, bindparam, exists, func, literal_column, select

from storage.database import Db
from storage.ids import new_id
from storage.records import TURN, Message, Run
from storage.schema import columns, messages, runs

END = (1 << 63) - 1
RUN_SPAN = 128 * TURN
"""A run ends after this many positions, which bounds the rows that a fork has to move."""

_RUN, _MESSAGE = columns(runs, Run), columns(messages, Message)
_other, _earlier = runs.alias("other"), messages.alias("earlier")
_ON_PATH = (runs.c.topic_id == bindparam("topic")) & runs.c.on_path
_INSERT_RUN, _INSERT_MESSAGE = runs.insert(), messages.insert()

_TIP = (
    select(
        *_RUN,
        select(func.max(messages.c.position)).where(messages.c.run_id == runs.c.id).scalar_subquery(),
        exists().where(_other.c.parent_id == runs.c.id),
    )
    .where(_ON_PATH)
    .order_by(runs.c.start.desc())
    .limit(1)
)

_first_run_start = select(func.max(_other.c.start)).where(
    _other.c.topic_id == bindparam("topic"), _other.c.on_path, _other.c.start <= bindparam("after")
)
IN_STRETCH = (
    select()
    .join_from(runs, messages, messages.c.run_id == runs.c.id)
    .where(_ON_PATH, runs.c.start.between(_first_run_start.scalar_subquery(), bindparam("upto")))
    .where(messages.c.position > bindparam("after"), messages.c.position <= bindparam("upto"))
)
_STRETCH = IN_STRETCH.add_columns(*_MESSAGE).limit(bindparam("limit"))
_LIVE = _STRETCH.where(messages.c.deleted_at.is_(None))
_OLDEST_FIRST = (runs.c.start, messages.c.position)
_NEWEST_FIRST = (runs.c.start.desc(), messages.c.position.desc())
_FROM_START, _FROM_END = _LIVE.order_by(*_OLDEST_FIRST), _LIVE.order_by(*_NEWEST_FIRST)

_own, _below = runs.alias("own"), runs.alias("below")


def _is_take(run: FromClause) -> ColumnElement[bool]:
    """A branch that was deleted, or left with nothing in it, is no longer offered."""
    speaks = exists().where(_earlier.c.run_id == run.c.id, _earlier.c.deleted_at.is_(None))
    goes_on = exists().where(_below.c.parent_id == run.c.id, _below.c.deleted_at.is_(None))
    return run.c.deleted_at.is_(None) & (run.c.selected | speaks | goes_on)


_IS_TAKE = _is_take(runs)
_HAS_HIDDEN_TAKE = exists().where(_other.c.parent_id == runs.c.id, ~_other.c.selected, _is_take(_other))
_STANDING = (
    select(
        *_RUN,
        exists().where(
            _earlier.c.run_id == bindparam("run"),
            _earlier.c.position < bindparam("position"),
            _earlier.c.deleted_at.is_(None),
        ),
    )
    .join_from(_own, runs, runs.c.parent_id == _own.c.parent_id)
    .where(_own.c.id == bindparam("run"), _IS_TAKE | (runs.c.id == _own.c.id))
    .order_by(runs.c.id)
)

# Built once: composing a statement costs more than running it, and a switch runs dozens.
_RUNS = select(*_RUN).order_by(runs.c.start.desc(), runs.c.id)
_RUN_BY_ID = _RUNS.where(runs.c.id == bindparam("run"))
_CHILDREN = _RUNS.where(runs.c.parent_id == bindparam("run"))
_TAKES_UNDER, _CHOSEN_UNDER = _CHILDREN.where(_IS_TAKE), _CHILDREN.where(runs.c.selected)
_FORKED = _RUNS.where(_ON_PATH, _HAS_HIDDEN_TAKE).limit(bindparam("limit"))
_HEAD = (
    select(*_MESSAGE)
    .where(messages.c.run_id == bindparam("run"), messages.c.deleted_at.is_(None))
    .order_by(messages.c.position)
    .limit(1)
)
_is_turning = (~runs.c.selected | runs.c.deleted_at.is_not(None)).label("is_turning")
_hidden = select(runs.c.id, runs.c.parent_id, _is_turning).where(~runs.c.on_path)
_up = _hidden.where(runs.c.id == bindparam("run")).cte("up", recursive=True)
_up = _up.union_all(_hidden.join_from(_up, runs, runs.c.id == _up.c.parent_id))
_WAY_UP = _RUNS.where(runs.c.id.in_(select(_up.c.id)))
_TURNINGS = _RUNS.where(runs.c.id.in_(select(_up.c.id).where(_up.c.is_turning)))
# Nested, because the SQLite driver opens no transaction for a statement that starts with WITH.
_down = select(_own.c.id).where(_own.c.id == bindparam("run")).cte("down", recursive=True, nesting=True)
_down = _down.union_all(
    select(_other.c.id).join(_down, _other.c.parent_id == _down.c.id).where(_other.c.selected)
)
_ENTER = runs.update().where(runs.c.id.in_(select(_down.c.id))).values(on_path=True)
_start_on_path = select(_own.c.start).where(_own.c.id == bindparam("run"), _own.c.on_path).scalar_subquery()
_LEAVE = runs.update().where(_ON_PATH, runs.c.start >= _start_on_path).values(on_path=False)
# Spelled out, so that the partial index is read.
_NAMED = _RUNS.where(runs.c.topic_id == bindparam("topic"), runs.c.name != literal_column("''"), _IS_TAKE)
_CHANGE_RUN = runs.update().where(runs.c.id == bindparam("run"))


class Tip(NamedTuple):
    """Where the path ends."""

    run: Run
    position: int
    forked: bool
    """Branches hang here, none of them chosen."""


class Standing(NamedTuple):
    """Where a message stands among its alternatives."""

    run: Run
    opens_run: bool
    takes: list[Run]
    """Oldest first, its own run among them."""

    @property
    def number(self) -> int:
        return self.takes.index(self.run) + 1


class Tree:
    def __init__(self, db: Db, topic_id: int) -> None:
        self.db, self.topic_id = db, topic_id
        self._tip: Tip | None = None

    @classmethod
    def plant(cls, db: Db) -> "Tree":
        tree = cls(db, new_id())
        root = Run(tree.topic_id, tree.topic_id, None, 0)
        db.write(_INSERT_RUN, root._asdict())
        tree._tip = Tip(root, 0, forked=True)
        return tree

    async def tip(self) -> Tip:
        if self._tip is None:
            *fields, position, forked = (await self.db.rows(_TIP, topic=self.topic_id))[0]
            run = Run(*fields)
            self._tip = Tip(run, position or 0, forked or run.parent_id is None)
        return self._tip

    def forget_tip(self) -> None:
        self._tip = None

    async def first(self, limit: int, after: int = 0, upto: int = END, role: str = "") -> list[Message]:
        """The earliest messages of the path within the positions, deleted ones aside."""
        return await self._read(_FROM_START, limit, after, upto, role)

    async def last(self, limit: int, after: int = 0, upto: int = END, role: str = "") -> list[Message]:
        """The latest ones, still in story order."""
        return (await self._read(_FROM_END, limit, after, upto, role))[::-1]

    async def last_by(self, author_id: str) -> Message | None:
        found = await self._read(_FROM_END.where(messages.c.author_id == author_id), 1, 0, END, "user")
        return found[0] if found else None

    async def count(self, kind: Literal["chapter", "roll"], after: int = 0) -> int:
        """How many messages of a kind the path holds beyond a position."""
        # Spelled out and not joined, so that only the partial index of these kinds is read.
        on_path = select(runs.c.on_path).where(runs.c.id == messages.c.run_id).scalar_subquery()
        query = select(func.count()).where(
            messages.c.topic_id == self.topic_id, messages.c.kind == literal_column(f"'{kind}'")
        )
        query = query.where(messages.c.position > after, messages.c.deleted_at.is_(None), on_path)
        return int(await self.db.value(query))

    async def others_wrote(self, after: int, than: str) -> bool:
        return bool(await self._read(_FROM_START.where(messages.c.author_id != than), 1, after, END, "user"))

    async def standing(self, message: Message) -> Standing:
        rows = await self.db.rows(_STANDING, run=message.run_id, position=message.position)
        takes = [Run(*row[:-1]) for row in rows]
        own = next(run for run in takes if run.id == message.run_id)
        return Standing(own, False, [own]) if rows[0][-1] else Standing(own, True, takes)

    async def run(self, run_id: int) -> Run | None:
        found = await self._runs(_RUN_BY_ID, run_id)
        return found[0] if found and found[0].topic_id == self.topic_id else None

    async def children(self, run_id: int | None) -> list[Run]:
        return sorted(await self._runs(_TAKES_UNDER, run_id))

    async def named(self, name: str = "") -> list[Run]:
        """Those that can still be reached: all, or the one of this name in any letter case."""
        found = [Run(*row) for row in await self.db.rows(_NAMED, topic=self.topic_id)]
        found = [run for run in found if name.casefold() in ("", run.name.casefold())]
        return [run for run in found if not any(step.deleted_at for step in await self.turnings_to(run))]

    async def forks(self, limit: int) -> list[list[Run]]:
        """The takes at each of the path's latest forks, the latest fork first."""
        parents = await self.db.rows(_FORKED, topic=self.topic_id, limit=limit)
        return [await self.children(Run(*parent).id) for parent in parents]

    async def head(self, run: Run) -> Message | None:
        """The first message of a branch, deleted ones aside."""
        if rows := await self.db.rows(_HEAD, run=run.id):
            return Message(*rows[0])
        onward = await self._runs(_CHOSEN_UNDER, run.id)
        return await self.head(onward[0]) if onward else None

    async def append(self, message: Message, *, new_turn: bool = False, selected: bool = True) -> Message:
        """Put `message` at the end of the path, and return it with its place filled in.

        A reply with `new_turn` follows the replies before it, where otherwise it would stand beside them.
        Unless `selected`, it hangs there as a hidden take and the path ends where it did.
        """
        run, position, forked = await self.tip()
        new_turn = new_turn or message.role == "user"
        position += (TURN - position % TURN) * new_turn + (message.role != "user")
        if not selected:
            return self._add_message(message, self._add_run(run.id, position, selected=False).id, position)
        if forked or (new_turn and position - run.start >= RUN_SPAN):
            run = self._add_run(run.id, position)
        self._tip = Tip(run, position, forked=False)
        return self._add_message(message, run.id, position)

    async def add_take(self, beside: Message, message: Message, *, selected: bool = True) -> Message:
        """Add an alternative to `beside` and all that follows it."""
        old = await self.fork_at(beside)
        if selected:
            self.leave(old)
        run = self._add_run(old.parent_id, beside.position, selected=selected)
        return self._add_message(message, run.id, beside.position)

    async def insert_reply(self, turn_start: int, message: Message) -> Message:
        """Put `message` after the turn's last reply. What followed now follows it."""
        turn_end = turn_start + TURN - 1
        tip = await self.tip()
        if tip.position <= turn_end and not tip.forked:
            return await self.append(message)
        last = (await self._read(_STRETCH.order_by(*_NEWEST_FIRST), 1, 0, turn_end, ""))[0]
        run_id, position = last.run_id, max(last.position, turn_start) + 1
        children = await self._runs(_CHILDREN, run_id)
        if any(child.start <= position for child in children):
            # Hidden replies already hold this place, so the new one joins only the branch on screen.
            onward = next((child for child in children if child.selected), None)
            if onward is None:
                return await self.append(message)
            run_id = onward.id
            self.change(run_id, start=position)
        self._tip = None
        return self._add_message(message, run_id, position)

    async def fork_at(self, message: Message) -> Run:
        """The run that opens with `message`, split off now if need be."""
        run, opens_run, _ = await self.standing(message)
        if opens_run:
            return run
        tail = Run(new_id(), self.topic_id, run.id, message.position, on_path=run.on_path)
        self.db.write(runs.update().where(runs.c.parent_id == run.id).values(parent_id=tail.id))
        self.db.write(_INSERT_RUN, tail._asdict())
        moved = (messages.c.run_id == run.id) & (messages.c.position >= message.position)
        self.db.write(messages.update().where(moved).values(run_id=tail.id))
        self._tip = None
        return tail

    async def set_aside(self, message_id: int, under: int | None) -> None:
        """Take one message off the path and make it a hidden take under the run `under`."""
        message = Message(*(await self.db.rows(select(*_MESSAGE).where(messages.c.id == message_id)))[0])
        run = self._add_run(under, message.position, selected=False)
        self.db.write(messages.update().where(messages.c.id == message.id).values(run_id=run.id))
        # An emptied run is spliced out, and the takes beside it move up with the message.
        if await self.db.value(select(messages.c.id).where(messages.c.run_id == message.run_id).limit(1)):
            return
        emptied = await self.run(message.run_id)
        assert emptied is not None
        self.change(run.id, name=emptied.name)
        self.db.write(runs.update().where(runs.c.parent_id == emptied.id).values(parent_id=emptied.parent_id))
        self.db.write(runs.delete().where(runs.c.id == emptied.id))

    def leave(self, run: Run) -> None:
        """End the path just before `run`."""
        self.change(run.id, selected=False)
        self.db.write(_LEAVE, {"topic": self.topic_id, "run": run.id})

    async def way_to(self, run: Run) -> list[Run]:
        """The hidden runs from where the path must turn, down to `run`."""
        return (await self._runs(_WAY_UP, run.id))[::-1]

    async def turnings_to(self, run: Run) -> list[Run]:
        """Those of `way_to` that are not the chosen take, or are deleted: a few, of perhaps thousands."""
        return (await self._runs(_TURNINGS, run.id))[::-1]

    async def follow(self, way: list[Run]) -> None:
        """Turn the path onto `way`, and on through the takes that were last chosen beyond it."""
        for old in await self._runs(_CHOSEN_UNDER, way[0].parent_id):
            self.leave(old)
        for run in way:
            if not run.selected:
                siblings = runs.update().where(runs.c.parent_id == run.parent_id)
                self.db.write(siblings.values(selected=runs.c.id == run.id))
        self.db.write(_ENTER, {"run": way[0].id})
        self._tip = None

    def discard(self, run: Run) -> None:
        """The path stays where it is until it is turned onto another take."""
        self.change(run.id, deleted_at=time.time())

    def change(self, run_id: int, **values: Any) -> None:
        self.db.write(_CHANGE_RUN, {"run": run_id, **values})
        self._tip = None

    def _add_run(self, parent_id: int | None, start: int, *, selected: bool = True) -> Run:
        run = Run(new_id(), self.topic_id, parent_id, start, selected, selected)
        self.db.write(_INSERT_RUN, run._asdict())
        self._tip = None
        return run

    def _add_message(self, message: Message, run_id: int, position: int) -> Message:
        message = message._replace(topic_id=self.topic_id, run_id=run_id, position=position)
        self.db.write(_INSERT_MESSAGE, message._asdict())
        return message

    async def _runs(self, query: Select[*tuple[Any, ...]], run_id: int | None) -> list[Run]:
        return [Run(*row) for row in await self.db.rows(query, run=run_id)]

    async def _read(
        self, query: Select[*tuple[Any, ...]], limit: int, after: int, upto: int, role: str
    ) -> list[Message]:
        if role:
            query = query.where(messages.c.role == role)
        rows = await self.db.rows(query, topic=self.topic_id, after=max(after, 0), upto=upto, limit=limit)
        return [Message(*row) for row in rows]
