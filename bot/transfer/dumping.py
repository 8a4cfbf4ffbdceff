"""Write a session's rows as a backup."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterator

from bot.transfer.records import END, HEADER_KEY, IDS, KIND_KEY, LEFT_OUT, NUMBERED, VERSION
from storage.backup import TABLES, Row, Rows

_PLACEHOLDER = ("id", "topic_id", "run_id", "position", "role", "deleted_at")


def records(rows: Rows, *, secrets: bool, system_prompt: bool, asker_id: str) -> Iterator[Row]:
    """Ids are counted from 1, so that the same story always gives the same records. Changes `rows`."""
    _drop_deleted(rows)
    _keep_live_summaries(rows)
    _name_files(rows)
    if not secrets:
        _drop_secrets(rows, asker_id)
    if not system_prompt:
        rows["session"][0]["system"] = None
    for kind in [*NUMBERED, "topic"]:
        rows[kind].sort(key=lambda row: row["id"])
    numbers = {kind: {row["id"]: n for n, row in enumerate(rows[kind], 1)} for kind in NUMBERED}
    for summary in rows["summary"]:
        summary["children"] = [numbers["summary"][key] for key in summary["children"]]

    yield {HEADER_KEY: VERSION}
    for kind in TABLES:
        left_out, ids = LEFT_OUT.get(kind, ()), IDS.get(kind, {})
        for row in rows[kind]:
            yield (
                {KIND_KEY: kind}
                | {name: _plain(value) for name, value in row.items() if name not in left_out}
                | {name: numbers[named].get(row[name]) for name, named in ids.items()}
            )
    yield {KIND_KEY: END, "count": sum(map(len, rows.values()))}


def _plain(value: object) -> object:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def _drop_deleted(rows: Rows) -> None:
    below = defaultdict(list)
    for run in rows["run"]:
        if run["deleted_at"] is None:
            below[run["parent_id"]].append(run)
    rows["run"] = reached = below[None]
    for run in reached:
        reached += below[run["id"]]
    run_ids = {run["id"] for run in reached}
    rows["message"] = [_settled(message) for message in rows["message"] if message["run_id"] in run_ids]
    living = {message["id"] for message in rows["message"] if message["deleted_at"] is None}
    rows["revision"] = [revision for revision in rows["revision"] if revision["message_id"] in living]
    speakers = {message["character_id"] for message in rows["message"]}
    rows["item"] = [item for item in rows["item"] if item["in_use"] or item["id"] in speakers]


def _settled(message: Row) -> Row:
    if message["deleted_at"] is not None:
        blank = {"author_id": "", "author_name": "", "text": "", "character_id": None, "attachments": None}
        return {name: message[name] for name in _PLACEHOLDER} | blank
    return message | {"status": "stopped"} if message["status"] == "streaming" else message


def _keep_live_summaries(rows: Rows) -> None:
    """Not those that are only prepared, or that cover a deleted branch."""
    present = {message["id"] for message in rows["message"]}
    known = {summary["id"]: summary for summary in rows["summary"] if summary["end_id"] in present}
    kept: dict[int, Row] = {}
    for root in known.values():
        if root["live"] and root["anchor_id"] in present:
            parts = [root["id"]]
            for key in parts:
                parts += known[key]["children"] if key in known and key not in kept else ()
            if all(key in known for key in parts):
                kept |= {key: known[key] for key in parts}
    rows["summary"] = list(kept.values())


def _name_files(rows: Rows) -> None:
    """By their content, whatever they are stored under."""
    stored = {file["digest"]: file for file in rows["file"]}
    digests = {key: hashlib.sha256(file["data"]).hexdigest() for key, file in stored.items()}
    needed: dict[str, Row] = {}
    for message in rows["message"]:
        for attachment in message["attachments"] or ():
            key = attachment["digest"]
            attachment["digest"] = digests[key]
            needed.setdefault(digests[key], stored[key] | {"digest": digests[key]})
    rows["file"] = list(needed.values())


def _drop_secrets(rows: Rows, asker_id: str) -> None:
    # What someone has edited out of their post is not for other members to read.
    others = {row["id"] for row in rows["message"] if row["role"] == "user" and row["author_id"] != asker_id}
    rows["revision"] = [row for row in rows["revision"] if row["message_id"] not in others]
    rows["session"][0]["note"] = ""
    for message in rows["message"]:
        if message["deleted_at"] is None:
            # What a scan found names the keys of secret entries.
            message |= {"reasoning": "", "lore": None}
    for item in rows["item"]:
        if item["kind"] == "book":
            item["data"]["entries"] = [entry for entry in item["data"]["entries"] if not entry["secret"]]
