"""The log as one JSON object a line."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any


class JsonLines(logging.Formatter):
    """An error is given by its type and place. Its own words are left out, since they may quote a post."""

    def __init__(self, redacting: logging.Formatter) -> None:
        super().__init__()
        self._redacting = redacting

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.name == "asyncio":  # Its later lines quote the error, and a callback's arguments.
            message = message.partition("\n")[0].partition("(")[0]
        entry: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            # Before it is escaped, which could hide a secret from the search.
            "message": self._redacting.format(logging.makeLogRecord({"msg": message})),
        }
        if error := record.exc_info and record.exc_info[1]:
            frames = traceback.extract_tb(error.__traceback__)
            entry["error"] = type(error).__qualname__
            entry["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(entry)
