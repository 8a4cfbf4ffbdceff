"""What a check of the set-up has to say."""

from dataclasses import dataclass
from enum import Enum


class Verdict(Enum):
    GOOD = "ok"
    WARNING = "note"
    """Forktale runs, but perhaps not as expected."""
    FAILURE = "FAIL"


@dataclass(frozen=True, slots=True)
class Finding:
    verdict: Verdict
    text: str
    """Unless all is well, the cause and the fix."""
    blames: str | None = None
    """The setting whose value has to change. None if the fix lies elsewhere."""


def good(text: str) -> Finding:
    return Finding(Verdict.GOOD, text)


def warning(text: str) -> Finding:
    return Finding(Verdict.WARNING, text)


def failure(text: object, blames: str | None = None) -> Finding:
    return Finding(Verdict.FAILURE, str(text), blames)
