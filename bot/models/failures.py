"""What can go wrong in one try, whether another is worthwhile, and the sentence that a chat is told."""

import re
import time
from email.utils import parsedate_to_datetime
from enum import Enum
from typing import Any, Final, Self

from bot.models.interface import ContextOverflowError, ModelError
from bot.models.text import storable


class Cause(Enum):
    KEY = "The provider refused the API key; the bot's owner should check the key for {model}."
    FORBIDDEN = "The provider denied access to {model}{detail}; the bot's owner should check the account."
    CREDIT = "The account for {model} is out of credit; the bot's owner should top it up."
    UNKNOWN_MODEL = "The provider does not know {model}; the bot's owner should check its name and base_url."
    NOT_A_STREAM = (
        "The server for {model} did not answer as a model API; the bot's owner should check base_url."
    )
    UNREACHABLE = (
        "The server for {model} could not be reached; "
        "try again, or have the bot's owner check that it is running and that base_url is right."
    )
    RATE_LIMIT = "The provider is rate limiting {model}; try again in {wait}."
    SERVER = "The provider of {model} is overloaded or failing{detail}; try again in {wait}."
    CUT_OFF = "The connection to {model} ended before the reply did; try again."
    SILENT = "Nothing came from {model} for too long; try again, or have the bot's owner raise idle_timeout."
    OVERFLOW = "Even a short prompt is too long for {model}; the bot's owner should check context_window."
    REJECTED = (
        "The provider rejected the request to {model}{detail}; the bot's owner should check its settings."
    )


_PASSING: Final = frozenset({Cause.UNREACHABLE, Cause.RATE_LIMIT, Cause.SERVER, Cause.CUT_OFF})
_BY_STATUS: Final = {
    401: Cause.KEY,
    402: Cause.CREDIT,
    403: Cause.FORBIDDEN,
    404: Cause.UNKNOWN_MODEL,
    405: Cause.NOT_A_STREAM,
    408: Cause.SERVER,
    409: Cause.SERVER,
    413: Cause.OVERFLOW,
    429: Cause.RATE_LIMIT,
}
# Searched in order in an error's type, code and message: statuses are too coarse, and streams have none.
_BY_WORDING: Final = {
    Cause.CREDIT: "insufficient_quota|billing_error|credit balance is too low|insufficient balance",
    Cause.RATE_LIMIT: "rate_limit",
    Cause.OVERFLOW: "context_length_exceeded|exceed_context_size|prompt is too long|maximum context length"
    "|maximum model length|exceeds? (the )?(available )?context (limit|window|size)",
    Cause.KEY: "authentication_error|invalid_api_key|api key not valid",
    Cause.UNKNOWN_MODEL: "model_not_found|model not exist|not a valid model",
}
_WINDOW: Final = re.compile(r"(?:> |context length is |model length of |context size \()(\d{3,9})\b")
_PRIVATE: Final = re.compile(
    r"""\b[a-z]+://[^\s"')]*[^\s"'.,)]        # An address,
    | \b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?      # a host,
    | \b(?:sk|org|proj)[-_][\w*-]{6,}         # or a key or account id, masked or not.""",
    re.VERBOSE,
)


class Failure(Exception):
    """One try failed. `detail` is the provider's own text, which may hold secrets."""

    def __init__(self, cause: Cause, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(cause.name)
        self.cause, self.detail, self.retry_after = cause, detail, retry_after

    @classmethod
    def reported(cls, error: Any, status: int | None = None, retry_after: str | None = None) -> Self:
        """Classify an error body, or an error event from inside a stream, which has no status."""
        if isinstance(error, list) and error:
            error = error[0]
        if isinstance(error, dict):
            error = error.get("error") or error
        if not isinstance(error, dict):
            is_page = isinstance(error, str) and error.lstrip().startswith("<")
            error = {"message": "" if is_page else error}
        detail, code = str(error.get("message") or error.get("detail") or ""), error.get("code")
        if status is None and isinstance(code, int):
            status = code
        return cls(_cause(status, f"{error.get('type')} {code} {detail}"), detail, _seconds(retry_after))

    @property
    def may_pass(self) -> bool:
        return self.cause in _PASSING

    @property
    def refuses_pictures(self) -> bool:
        return bool(re.search("image|vision|multimodal", self.detail, re.IGNORECASE))

    def explain(self, name: str, api_key: str) -> ModelError:
        # A placeholder key such as "x" is no secret, and hiding it would garble every word.
        detail = self.detail.replace(api_key, "…") if len(api_key) > 5 else self.detail
        detail = scrubbed(detail)
        seconds = round(self.retry_after or 0)
        sentence = self.cause.value.format(
            model=f'the model "{name}"',
            detail=f" ({detail})" if detail else "",
            wait=f"about {seconds} seconds" if seconds > 1 else "a moment",
        )
        if self.cause is not Cause.OVERFLOW:
            return ModelError(sentence)
        window = _WINDOW.search(self.detail)
        return ContextOverflowError(sentence, int(window[1]) if window else None)


def scrubbed(detail: str) -> str:
    """One short line, without addresses or anything shaped like a key."""
    return " ".join(_PRIVATE.sub("…", storable(detail[:2000])).split()).rstrip(".")[:200]


def _cause(status: int | None, wording: str) -> Cause:
    for cause, pattern in _BY_WORDING.items():
        if re.search(pattern, wording, re.IGNORECASE):
            return cause
    if status is None:
        return Cause.REJECTED if "invalid_" in wording else Cause.SERVER
    if 300 <= status < 400:
        return Cause.NOT_A_STREAM
    return _BY_STATUS.get(status, Cause.SERVER if status >= 500 else Cause.REJECTED)


def _seconds(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", retry_after):
        return float(retry_after)
    try:
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
