"""Read what is stored of one person, for them to see before they have it erased."""

from typing import Any

from sqlalchemy import Select, func, select

from storage import schema
from storage.backup import Row, _all
from storage.database import Database
from storage.schema import audit, channels, messages, revisions, runs, sessions, topics


async def words_of(database: Database, space_id: str, person_id: str) -> dict[str, list[Row]]:
    """What is stored of one person in a space, and nothing that others wrote or that is kept from players."""
    usage, pins, personas, queued = schema.usage, schema.pins, schema.personas, schema.queued
    own = (messages.c.author_id == person_id) & (messages.c.role == "user")
    there = select(channels.c.id).filter_by(space_id=space_id)
    stories = select(sessions.c.id).where(sessions.c.channel_id.in_(there))
    wanted = (
        messages.c[name] for name in ("id", "author_name", "text", "attachments", "deleted_at", "origin_id")
    )
    written = (
        select(
            func.coalesce(messages.c.origin_id, messages.c.id).label("time"), sessions.c.channel_id, *wanted
        )
        .join_from(sessions, topics, topics.c.session_id == sessions.c.id)
        .join(runs, runs.c.topic_id == topics.c.id)
        .join(messages, messages.c.run_id == runs.c.id)
        .where(sessions.c.channel_id.in_(there), own)
    )
    queries: dict[str, Select[*tuple[Any, ...]]] = {
        "messages": written.order_by(messages.c.id),
        "earlier_wordings": select(
            revisions.c.id.label("time"), revisions.c.message_id, revisions.c.text
        ).where(revisions.c.message_id.in_(written.with_only_columns(messages.c.id))),
        "waiting": select(queued.c.id.label("time"), queued.c.text, queued.c.attachments).where(
            queued.c.author_id == person_id, queued.c.session_id.in_(stories)
        ),
        "pins": select(pins.c.id.label("time"), pins.c.text).where(
            pins.c.author_id == person_id, pins.c.message_id.is_(None), pins.c.session_id.in_(stories)
        ),
        "personas": select(personas.c.name, personas.c.description).where(
            personas.c.person_id == person_id, personas.c.session_id.in_(stories)
        ),
        "actions": select(audit.c.id.label("time"), audit.c.channel_id, audit.c.action).filter_by(
            space_id=space_id, actor_id=person_id
        ),
        "model_calls": select(
            usage.c.id.label("time"),
            *(
                usage.c[name]
                for name in ("action", "provider", "model", "input_tokens", "output_tokens", "cost")
            ),
        ).filter_by(space_id=space_id, person_id=person_id),
        "standings": select(schema.standings.c.kind, schema.standings.c.until).filter_by(
            space_id=space_id, subject=person_id
        ),
    }
    async with database.snapshot() as connection:
        return {name: await _all(connection, query) for name, query in queries.items()}
