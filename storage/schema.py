"""The tables. `migrations/` creates them, and a test keeps the two in step."""

from typing import Any, NamedTuple

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)

metadata = MetaData()

# Only a plain INTEGER key is SQLite's row id, which saves an index. It is 64 bits wide there too.
_Id = BigInteger().with_variant(Integer, "sqlite")
_Json = JSON(none_as_null=True)


def _key(name: str = "id", kind: Any = _Id) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def columns(table: Table, record: type[NamedTuple]) -> list[Column[Any]]:
    """The columns that fill `record`, in its order."""
    return [table.c[name] for name in record._fields]


allowed_spaces = Table("allowed_spaces", metadata, _key(kind=Text))

proxied_spaces = Table("proxied_spaces", metadata, _key(kind=Text))

owners = Table("owners", metadata, _key(kind=Text))

settings = Table(
    "settings",
    metadata,
    _key("space_id", Text),
    _key("channel_id", Text),  # Empty for the whole space.
    _key("name", Text),
    _required("value", Text),
)

preferences = Table("preferences", metadata, _key("person_id", Text), _key("name", Text))

receipts = Table("receipts", metadata, _key(kind=Text), _required("created_at", Double))

channels = Table(
    "channels",
    metadata,
    _key(kind=Text),
    _required("space_id", Text),
    Column("parent_id", Text),
    _required("private", Boolean),
    Column("session_id", _Id),
    _required("told_listening", Boolean),
)

sessions = Table(
    "sessions",
    metadata,
    _key(),
    _required("channel_id", Text, index=True),
    _required("topic_id", _Id),
    Column("host_id", Text),
    _required("active_at", Double),
    Column("mode", Text),
    _required("started", Boolean),
    _required("title", Text),
    Column("model", Text),
    Column("system", Text),
    Column("reply_due", Double),
    Column("last_deletion", _Json),
    _required("token_scale", Double),
    _required("requested_at", Double),
    Column("pauses", _Json),
    _required("has_personas", Boolean),
    _required("note", Text),
    Column("canon", _Json),
    Column("soul", Text),
    Column("queue", Text),
    Column("agent", _Json),
)

topics = Table("topics", metadata, _key(), _required("session_id", _Id, index=True), _required("name", Text))

runs = Table(
    "runs",
    metadata,
    _key(),
    _required("topic_id", _Id),
    Column("parent_id", _Id),
    _required("start", BigInteger),
    _required("selected", Boolean),
    _required("on_path", Boolean),
    _required("name", Text),
    Column("deleted_at", Double),
    Index("ix_runs_parent", "parent_id", "selected"),
    Index("ix_runs_path", "topic_id", "on_path", "start"),
)

messages = Table(
    "messages",
    metadata,
    _key(),
    _required("topic_id", _Id),
    _required("run_id", _Id),
    _required("position", BigInteger),
    _required("role", Text),
    _required("author_id", Text),
    _required("author_name", Text),
    _required("tokens", BigInteger),
    _required("status", Text),
    Column("deleted_at", Double),
    _required("indexed", Boolean, server_default=false()),
    _required("kind", Text),
    Column("character_id", _Id),
    Column("lore", _Json),
    Column("tool_rounds", _Json),
    Column("quotes", BigInteger),
    Column("origin_id", _Id),  # For a fork's copy, the message that was first written.
    _required("note", Text),
    _required("text", Text),
    Column("attachments", _Json),
    _required("reasoning", Text, server_default=""),
    Index("ix_messages_run", "run_id", "position"),
)

# A long fork's earlier part, while it is still being copied.
copies = Table(
    "copies",
    metadata,
    _key("topic_id"),
    _required("source_id", _Id),
    _required("after", BigInteger),
    _required("upto", BigInteger),
    _required("run_id", _Id),
    _required("next_id", _Id),
    _required("reasoning", Boolean),
)

revisions = Table(
    "revisions",
    metadata,
    _key(),
    _required("message_id", _Id, index=True),
    _required("replaced_by", Text),
    _required("text", Text),
)

files = Table(
    "files", metadata, _key("digest", Text), _required("text", Text), _required("data", LargeBinary)
)

slots = Table(
    "slots",
    metadata,
    _key(),
    _required("channel_id", Text),
    _required("kind", Text),
    Column("message_id", _Id, index=True),
    Column("quote", BigInteger),
    _required("marked", Boolean),
    _required("sent", BigInteger, server_default="0"),
    _required("version", BigInteger, server_default="0"),
    Column("owed", _Json),
)

posts = Table(
    "posts",
    metadata,
    _key("space_id", Text),
    _key("id", BigInteger),
    _required("channel_id", Text),
    Column("message_id", _Id, index=True),
    Column("slot_id", _Id, index=True),
    _required("size", BigInteger),
    _required("digest", Text),
    _required("speaker", Text),
    _required("voice", Text),
    Index("ix_posts_channel", "channel_id", "id"),
)

summaries = Table(
    "summaries",
    metadata,
    _key(),
    _required("topic_id", _Id),
    _required("first", BigInteger),
    _required("last", BigInteger),
    _required("end_id", _Id),
    _required("level", BigInteger),
    _required("state", Text),
    Column("anchor_id", _Id),
    _required("live", Boolean),
    _required("children", _Json),
    _required("text", Text),
    Index("ix_summaries_stretch", "topic_id", "last"),
)

passages = Table(
    "passages",
    metadata,
    _key(),
    _required("message_id", _Id, index=True),
    _required("source", Text),
    _required("text", Text),
)

# How many of a topic's passages hold each term. The full-text index could only tell by counting them.
term_counts = Table(
    "term_counts",
    metadata,
    _key("topic_id", BigInteger),
    _key("term", BigInteger),
    _required("passages", BigInteger),
    sqlite_with_rowid=False,
)

pins = Table(
    "pins",
    metadata,
    _key(),
    _required("session_id", _Id, index=True),
    _required("text", Text),
    _required("author_id", Text),
    Column("message_id", _Id),
)

library = Table(
    "library",
    metadata,
    _key(),
    _required("space_id", Text, index=True),
    _required("kind", Text),
    _required("name", Text),
    _required("data", _Json),
    Column("avatar", LargeBinary),
    Column("original", LargeBinary),
)

in_use = Table("in_use", metadata, _key("channel_id", Text), _key("item_id", BigInteger))

personas = Table(
    "personas",
    metadata,
    _key("session_id", BigInteger),
    _key("person_id", Text),
    _required("name", Text),
    _required("description", Text),
)

contests = Table(
    "contests",
    metadata,
    _key(),
    _required("topic_id", _Id, index=True),
    _required("takes", _Json),
    Column("deadline", Double),
    _required("voting", Boolean),
    Column("tally_slot", _Id),
)

votes = Table(
    "votes", metadata, _key("contest_id", BigInteger), _key("person_id", Text), _required("message_id", _Id)
)

usage = Table(
    "usage",
    metadata,
    _key(),
    _required("space_id", Text),
    _required("channel_id", Text),
    _required("session_id", _Id, index=True),
    Column("message_id", _Id),
    _required("person_id", Text),
    _required("action", Text),
    _required("provider", Text),
    _required("model", Text),
    _required("estimate", BigInteger),
    _required("reported", Boolean),
    _required("input_tokens", BigInteger),
    _required("output_tokens", BigInteger),
    _required("cache_read_tokens", BigInteger),
    _required("cache_write_tokens", BigInteger),
    _required("created_at", Double),
    _required("person_name", Text),
    Column("cost", Double),
    _required("saved", Double),
    Index("ix_usage_space", "space_id", "created_at"),
)

# Running totals, so that a limit is checked without adding up the usage. They outlast erasure.
spending = Table(
    "spending",
    metadata,
    _key("account", Text),
    _key("day", BigInteger),
    _required("tokens", BigInteger),
    _required("unpriced_tokens", BigInteger),
    _required("cost", Double),
)

standings = Table(
    "standings",
    metadata,
    _key("space_id", Text),
    _key("kind", Text),
    _key("subject", Text),
    Column("until", Double),
    _required("detail", Text),
)

audit = Table(
    "audit",
    metadata,
    _key(),
    _required("space_id", Text),
    _required("channel_id", Text),
    _required("actor_id", Text),
    _required("actor_name", Text),
    _required("action", Text),
    Column("message_id", _Id, index=True),
    _required("subject_id", Text),
    _required("detail", Text),
    _required("before", Text),
    Index("ix_audit_space", "space_id", "id"),
)

departures = Table("departures", metadata, _key("space_id", Text), _required("left_at", Double))

workspace_files = Table(
    "workspace_files",
    metadata,
    _key("session_id", BigInteger),
    _key("path", Text),
    _required("size", BigInteger),
    _required("message_id", _Id),  # The reply that last wrote it.
    Column("data", LargeBinary),  # None where it hides an attachment that was removed.
)

queued = Table(
    "queued",
    metadata,
    _key(),
    _required("session_id", _Id, index=True),
    _required("author_id", Text),
    _required("author_name", Text),
    _required("text", Text),
    Column("attachments", _Json),
    Column("post", BigInteger),
    _required("steers", Boolean),
    Column("slot_id", _Id),
    Column("after_id", _Id),
    Column("quotes", BigInteger),
)

# A row for each, so that saving one rewrites no other. They move into the message when the reply ends.
live_rounds = Table(
    "live_rounds",
    metadata,
    _key("message_id", BigInteger),
    _key("number", BigInteger),
    _required("uses", _Json),
)

questions = Table(
    "questions",
    metadata,
    _key(),
    _required("message_id", _Id),
    _required("kind", Text),
    _required("text", Text),
    _required("deadline", Double),
    _required("asker_id", Text),
    _required("asker_name", Text),
    _required("call", BigInteger),
)


def _index_where(name: str, column: Column[Any], condition: Any, *then_by: Column[Any]) -> None:
    """Index only the few rows that a start or a sweep looks for."""
    Index(name, column, *then_by, sqlite_where=condition, postgresql_where=condition)


_index_where("ix_messages_streaming", messages.c.topic_id, messages.c.status == "streaming")
_index_where("ix_messages_unindexed", messages.c.topic_id, ~messages.c.indexed, messages.c.id)
_index_where("ix_messages_deleted", messages.c.deleted_at, messages.c.deleted_at.is_not(None))
_index_where("ix_messages_attachments", messages.c.topic_id, messages.c.attachments.is_not(None))
_index_where("ix_messages_origin", messages.c.origin_id, messages.c.origin_id.is_not(None))
_index_where(
    "ix_messages_counted",
    messages.c.topic_id,
    (messages.c.kind == "chapter") | (messages.c.kind == "roll"),
    messages.c.kind,
    messages.c.position,
)
_index_where("ix_runs_named", runs.c.topic_id, runs.c.name != "")
_index_where("ix_slots_owed", slots.c.channel_id, slots.c.owed.is_not(None))
_index_where("ix_slots_marked", slots.c.channel_id, slots.c.marked == True)  # noqa: E712
