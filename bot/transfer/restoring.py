"""Turn a backup into the rows of a new session, if its records agree with each other."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from bot.context import tokens, tool_rounds
from bot.context.layout import speaker
from bot.formats.imported import Backup
from bot.transfer.checking import damaged, rows_of
from bot.transfer.records import IDS, NUMBERED
from storage.backup import Row, Rows
from storage.ids import new_id, new_ids
from storage.records import TURN, Session
from storage.tree import RUN_SPAN

_MOST_TURNS_IN_A_RUN = 2 * RUN_SPAN // TURN


def from_backup(backup: Backup) -> tuple[Rows, list[str]]:
    """With a phrase for each kind of thing that was ignored."""
    rows, ignored = rows_of(backup.records)
    _require(len(rows["session"]) == 1, "it must hold one session")
    _renumber(rows)
    _check_trees(rows)
    _check_summaries(rows)
    _rename_files(rows)
    _require(_distinct(p["person_id"] for p in rows["persona"]), "someone has two personas")
    _require(_distinct((i["kind"], i["name"].casefold()) for i in rows["item"]), "two items share a name")

    session = Session(new_id(), "", 0, None, time.time(), started=True)
    rows["session"] = [session._asdict() | rows["session"][0]]
    for row in (*rows["topic"], *rows["pin"], *rows["persona"]):
        row["session_id"] = session.id
    for message in rows["message"]:
        name = message["author_name"] = message["author_name"] and speaker(message["author_name"])
        message["tokens"] = tokens.of_message(name, message["text"], message["attachments"])
        message["tokens"] += tool_rounds.size_of(message["tool_rounds"] or ())
    return rows, ignored


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise damaged(cause)


def _distinct(values: Iterable[object]) -> bool:
    listed = list(values)
    return len(set(listed)) == len(listed)


def _renumber(rows: Rows) -> None:
    """In the old order, which is the order of takes, topics, pins and edits."""
    fresh: dict[str, dict[int, int]] = {}
    for kind in NUMBERED:
        old = sorted(row["id"] for row in rows[kind])
        _require(_distinct(old), f"two {kind} records share an id")
        fresh[kind] = dict(zip(old, new_ids(len(old)), strict=True))
    try:
        for kind, columns in IDS.items():
            for row in rows[kind]:
                for name, named in columns.items():
                    row[name] = None if row[name] is None else fresh[named][row[name]]
        for summary in rows["summary"]:
            summary["children"] = [fresh["summary"][key] for key in summary["children"]]
    except KeyError:
        raise damaged("a record refers to one that is not there") from None


def _check_trees(rows: Rows) -> None:
    """Also marks the runs of each topic's path."""
    below: dict[int | None, list[Row]] = defaultdict(list)
    inside: dict[int, list[Row]] = defaultdict(list)
    for run in rows["run"]:
        below[run["parent_id"]].append(run)
    for message in rows["message"]:
        inside[message["run_id"]].append(message)
    roots, topic_ids = below[None], sorted(topic["id"] for topic in rows["topic"])
    _require(sorted(root["id"] for root in roots) == topic_ids, "its topics and their roots differ")
    _require(rows["session"][0]["topic_id"] in topic_ids, "its current topic is missing")
    _require(all(run["deleted_at"] is None for run in rows["run"]), "it holds a deleted branch")
    for root in roots:
        is_bare = root["topic_id"] == root["id"] and not root["start"] and not inside[root["id"]]
        _require(is_bare, "the root of a topic is not empty")
        root["on_path"] = True
    reached = [(root, 0) for root in roots]
    for parent, end in reached:
        runs = below[parent["id"]]
        _require(sum(run["selected"] for run in runs) <= 1, "two takes are chosen at one fork")
        for run in runs:
            messages = inside[run["id"]]
            positions = sorted(message["position"] for message in messages)
            in_order = positions and end < run["start"] <= positions[0] and _distinct(positions)
            _require(in_order, "its messages are out of order")
            _require(len({p // TURN for p in positions}) <= _MOST_TURNS_IN_A_RUN, "a run is too long")
            at_home = all(row["topic_id"] == parent["topic_id"] for row in (run, *messages))
            _require(at_home, "a branch crosses into another topic")
            run["on_path"] = parent["on_path"] and run["selected"]
            reached.append((run, positions[-1]))
    _require(len(reached) == len(rows["run"]), "a branch hangs on nothing")


def _check_summaries(rows: Rows) -> None:
    """Also puts each one before its parts."""
    topic_of = {message["id"]: message["topic_id"] for message in rows["message"]}
    known = {summary["id"]: summary for summary in rows["summary"]}
    for summary in known.values():
        anchor, parts = summary["anchor_id"], [known[key] for key in summary["children"]]
        topics = {topic_of[key] for key in (summary["end_id"], anchor) if key}
        fits = topics | {part["topic_id"] for part in parts} == {summary["topic_id"]}
        _require(fits and (summary["live"] or not anchor), "a summary does not fit the story")
    try:
        upwards = list(
            TopologicalSorter({key: each["children"] for key, each in known.items()}).static_order()
        )
    except CycleError:
        raise damaged("a summary is a part of itself") from None
    rows["summary"] = [known[key] for key in reversed(upwards)]


def _rename_files(rows: Rows) -> None:
    """Files are shared by all spaces, so a backup must neither name another's file nor supply its text."""
    keys = {}
    for file in rows["file"]:
        digest = file["digest"]
        _require(hashlib.sha256(file["data"]).hexdigest() == digest, "an attached file was altered")
        keys[digest] = file["digest"] = "r" + hashlib.sha256((digest + file["text"]).encode()).hexdigest()
    for message in rows["message"]:
        for attachment in message["attachments"] or ():
            _require(attachment["digest"] in keys, "an attached file is missing")
            attachment["digest"] = keys[attachment["digest"]]
