"""The first schema."""

import sqlalchemy as sa
from alembic import op

from storage.migrations.fresh import make_search_index

revision = "0001"
down_revision = None

_Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "allowed_spaces",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "audit",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("space_id", sa.Text(), nullable=False),
        sa.Column("channel_id", sa.Text(), nullable=False),
        sa.Column("actor_id", sa.Text(), nullable=False),
        sa.Column("actor_name", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("message_id", _Id, nullable=True),
        sa.Column("subject_id", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("before", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_audit_message_id"), "audit", ["message_id"])
    op.create_index("ix_audit_space", "audit", ["space_id", "id"])
    op.create_table(
        "channels",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("space_id", sa.Text(), nullable=False),
        sa.Column("parent_id", sa.Text(), nullable=True),
        sa.Column("private", sa.Boolean(), nullable=False),
        sa.Column("session_id", _Id, nullable=True),
        sa.Column("told_listening", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "contests",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("topic_id", _Id, nullable=False),
        sa.Column("takes", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("deadline", sa.Double(), nullable=True),
        sa.Column("voting", sa.Boolean(), nullable=False),
        sa.Column("tally_slot", _Id, nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_contests_topic_id"), "contests", ["topic_id"])
    op.create_table(
        "copies",
        sa.Column("topic_id", _Id, autoincrement=False, nullable=False),
        sa.Column("source_id", _Id, nullable=False),
        sa.Column("after", sa.BigInteger(), nullable=False),
        sa.Column("upto", sa.BigInteger(), nullable=False),
        sa.Column("run_id", _Id, nullable=False),
        sa.Column("next_id", _Id, nullable=False),
        sa.Column("reasoning", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("topic_id"),
    )
    op.create_table(
        "departures",
        sa.Column("space_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("left_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("space_id"),
    )
    op.create_table(
        "files",
        sa.Column("digest", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "handovers",
        sa.Column("address", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("taker", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("address", "id"),
    )
    op.create_table(
        "holds",
        sa.Column("account", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("worker", sa.BigInteger(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("unpriced_tokens", sa.BigInteger(), nullable=False),
        sa.Column("cost", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "id"),
    )
    op.create_table(
        "in_use",
        sa.Column("channel_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("item_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("channel_id", "item_id"),
    )
    op.create_table(
        "library",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("space_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("data", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("avatar", sa.LargeBinary(), nullable=True),
        sa.Column("original", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_library_space_id"), "library", ["space_id"])
    op.create_table(
        "live_rounds",
        sa.Column("message_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("uses", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("message_id", "number"),
    )
    op.create_table(
        "messages",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("topic_id", _Id, nullable=False),
        sa.Column("run_id", _Id, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("author_id", sa.Text(), nullable=False),
        sa.Column("author_name", sa.Text(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("deleted_at", sa.Double(), nullable=True),
        sa.Column("indexed", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("character_id", _Id, nullable=True),
        sa.Column("lore", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("tool_rounds", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("quotes", sa.BigInteger(), nullable=True),
        sa.Column("origin_id", _Id, nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("attachments", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("reasoning", sa.Text(), server_default="", nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "ix_messages_attachments",
        "messages",
        ["topic_id"],
        sqlite_where=sa.text("attachments IS NOT NULL"),
        postgresql_where=sa.text("attachments IS NOT NULL"),
    )
    op.create_index(
        "ix_messages_counted",
        "messages",
        ["topic_id", "kind", "position"],
        sqlite_where=sa.text("kind = 'chapter' OR kind = 'roll'"),
        postgresql_where=sa.text("kind = 'chapter' OR kind = 'roll'"),
    )
    op.create_index(
        "ix_messages_deleted",
        "messages",
        ["deleted_at"],
        sqlite_where=sa.text("deleted_at IS NOT NULL"),
        postgresql_where=sa.text("deleted_at IS NOT NULL"),
    )
    op.create_index(
        "ix_messages_origin",
        "messages",
        ["origin_id"],
        sqlite_where=sa.text("origin_id IS NOT NULL"),
        postgresql_where=sa.text("origin_id IS NOT NULL"),
    )
    op.create_index("ix_messages_run", "messages", ["run_id", "position"])
    op.create_index(
        "ix_messages_streaming",
        "messages",
        ["topic_id"],
        sqlite_where=sa.text("status = 'streaming'"),
        postgresql_where=sa.text("status = 'streaming'"),
    )
    op.create_index(
        "ix_messages_unindexed",
        "messages",
        ["topic_id", "id"],
        sqlite_where=sa.text('"indexed" = 0'),
        postgresql_where=sa.text("NOT indexed"),
    )
    op.create_table(
        "notes",
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "key"),
    )
    op.create_table(
        "owners",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "passages",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("message_id", _Id, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_passages_message_id"), "passages", ["message_id"])
    op.create_table(
        "personas",
        sa.Column("session_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("person_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("session_id", "person_id"),
    )
    op.create_table(
        "pins",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("session_id", _Id, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("author_id", sa.Text(), nullable=False),
        sa.Column("message_id", _Id, nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_pins_session_id"), "pins", ["session_id"])
    op.create_table(
        "posts",
        sa.Column("space_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("channel_id", sa.Text(), nullable=False),
        sa.Column("message_id", _Id, nullable=True),
        sa.Column("slot_id", _Id, nullable=True),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("speaker", sa.Text(), nullable=False),
        sa.Column("voice", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("space_id", "id"),
    )
    op.create_index("ix_posts_channel", "posts", ["channel_id", "id"])
    op.create_index(op.f("ix_posts_message_id"), "posts", ["message_id"])
    op.create_index(op.f("ix_posts_slot_id"), "posts", ["slot_id"])
    op.create_table(
        "preferences",
        sa.Column("person_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("person_id", "name"),
    )
    op.create_table(
        "proxied_spaces",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "questions",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("message_id", _Id, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("deadline", sa.Double(), nullable=False),
        sa.Column("asker_id", sa.Text(), nullable=False),
        sa.Column("asker_name", sa.Text(), nullable=False),
        sa.Column("call", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "queued",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("session_id", _Id, nullable=False),
        sa.Column("author_id", sa.Text(), nullable=False),
        sa.Column("author_name", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("attachments", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("post", sa.BigInteger(), nullable=True),
        sa.Column("steers", sa.Boolean(), nullable=False),
        sa.Column("slot_id", _Id, nullable=True),
        sa.Column("after_id", _Id, nullable=True),
        sa.Column("quotes", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_queued_session_id"), "queued", ["session_id"])
    op.create_table(
        "receipts",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "revisions",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("message_id", _Id, nullable=False),
        sa.Column("replaced_by", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_revisions_message_id"), "revisions", ["message_id"])
    op.create_table(
        "runs",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("topic_id", _Id, nullable=False),
        sa.Column("parent_id", _Id, nullable=True),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("selected", sa.Boolean(), nullable=False),
        sa.Column("on_path", sa.Boolean(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("deleted_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "ix_runs_named",
        "runs",
        ["topic_id"],
        sqlite_where=sa.text("name != ''"),
        postgresql_where=sa.text("name != ''"),
    )
    op.create_index("ix_runs_parent", "runs", ["parent_id", "selected"])
    op.create_index("ix_runs_path", "runs", ["topic_id", "on_path", "start"])
    op.create_table(
        "sessions",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("channel_id", sa.Text(), nullable=False),
        sa.Column("topic_id", _Id, nullable=False),
        sa.Column("host_id", sa.Text(), nullable=True),
        sa.Column("active_at", sa.Double(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=True),
        sa.Column("started", sa.Boolean(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("system", sa.Text(), nullable=True),
        sa.Column("reply_due", sa.Double(), nullable=True),
        sa.Column("last_deletion", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("token_scale", sa.Double(), nullable=False),
        sa.Column("requested_at", sa.Double(), nullable=False),
        sa.Column("pauses", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("has_personas", sa.Boolean(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("canon", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("soul", sa.Text(), nullable=True),
        sa.Column("queue", sa.Text(), nullable=True),
        sa.Column("agent", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_sessions_channel_id"), "sessions", ["channel_id"])
    op.create_table(
        "settings",
        sa.Column("space_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("channel_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("space_id", "channel_id", "name"),
    )
    op.create_table(
        "slots",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("channel_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("message_id", _Id, nullable=True),
        sa.Column("quote", sa.BigInteger(), nullable=True),
        sa.Column("marked", sa.Boolean(), nullable=False),
        sa.Column("sent", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("owed", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "ix_slots_marked",
        "slots",
        ["channel_id"],
        sqlite_where=sa.text("marked = 1"),
        postgresql_where=sa.text("marked = true"),
    )
    op.create_index(op.f("ix_slots_message_id"), "slots", ["message_id"])
    op.create_index(
        "ix_slots_owed",
        "slots",
        ["channel_id"],
        sqlite_where=sa.text("owed IS NOT NULL"),
        postgresql_where=sa.text("owed IS NOT NULL"),
    )
    op.create_table(
        "spending",
        sa.Column("account", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("day", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("unpriced_tokens", sa.BigInteger(), nullable=False),
        sa.Column("cost", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "day"),
    )
    op.create_table(
        "standings",
        sa.Column("space_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("until", sa.Double(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("space_id", "kind", "subject"),
    )
    op.create_table(
        "summaries",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("topic_id", _Id, nullable=False),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.Column("end_id", _Id, nullable=False),
        sa.Column("level", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("anchor_id", _Id, nullable=True),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("children", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_summaries_stretch", "summaries", ["topic_id", "last"])
    op.create_table(
        "tenures",
        sa.Column("kind", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.Column("holder", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "number"),
    )
    op.create_table(
        "term_counts",
        sa.Column("topic_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("term", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("passages", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("topic_id", "term"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "topics",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("session_id", _Id, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_topics_session_id"), "topics", ["session_id"])
    op.create_table(
        "usage",
        sa.Column("id", _Id, autoincrement=False, nullable=False),
        sa.Column("space_id", sa.Text(), nullable=False),
        sa.Column("channel_id", sa.Text(), nullable=False),
        sa.Column("session_id", _Id, nullable=False),
        sa.Column("message_id", _Id, nullable=True),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("estimate", sa.BigInteger(), nullable=False),
        sa.Column("reported", sa.Boolean(), nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), nullable=False),
        sa.Column("cache_read_tokens", sa.BigInteger(), nullable=False),
        sa.Column("cache_write_tokens", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("person_name", sa.Text(), nullable=False),
        sa.Column("cost", sa.Double(), nullable=True),
        sa.Column("saved", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_usage_session_id"), "usage", ["session_id"])
    op.create_index("ix_usage_space", "usage", ["space_id", "created_at"])
    op.create_table(
        "votes",
        sa.Column("contest_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("person_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("message_id", _Id, nullable=False),
        sa.PrimaryKeyConstraint("contest_id", "person_id"),
    )
    op.create_table(
        "workspace_files",
        sa.Column("session_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("path", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("message_id", _Id, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("session_id", "path"),
    )
    make_search_index(op.get_bind())
