"""What a reply keeps outside its row while it runs: its tool rounds, and the question that it waits on."""

from sqlalchemy import select

from storage.database import Db
from storage.records import Question, ToolUse
from storage.schema import columns, live_rounds, questions


def save_round(db: Db, message_id: int, number: int, uses: list[ToolUse]) -> None:
    db.write(live_rounds.delete().filter_by(message_id=message_id, number=number))
    db.write(live_rounds.insert(), {"message_id": message_id, "number": number, "uses": uses})


async def rounds_of(db: Db, message_id: int) -> dict[int, list[ToolUse]]:
    """By their numbers, in order."""
    query = select(live_rounds.c.number, live_rounds.c.uses).filter_by(message_id=message_id)
    return {row.number: row.uses for row in await db.rows(query.order_by(live_rounds.c.number))}


def drop_rounds(db: Db, message_id: int) -> None:
    db.write(live_rounds.delete().filter_by(message_id=message_id))


def add_question(db: Db, question: Question) -> None:
    db.write(questions.insert(), question._asdict())


async def question_of(db: Db, message_id: int) -> Question | None:
    rows = await db.rows(select(*columns(questions, Question)).filter_by(message_id=message_id))
    return Question(*rows[0]) if rows else None


def drop_question(db: Db, question: Question) -> None:
    db.write(questions.delete().filter_by(id=question.id))
