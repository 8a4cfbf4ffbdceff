"""What can go wrong in one try, whether another is worthwhile, and the sentence that a chat is told."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum
from typing import Any, Final, Self

from bot.models.interface import ContextOverflowError, ModelError
from bot.models.text import storable


class Cause(Enum):
    KEY = "The provider refused the API key; the bot's owner should check the key for {model}."
    FORBIDDEN = "The provider denied access to {model}{detail}; the bot's owner should check the account."
    CREDIT = "The account for {model} is out of credit; the bot's owner should top it up."
    SPENT = "The account for {model} is at the provider's spending limit; the bot's owner should raise it."
    POLICY = "The provider of {model} blocked the request{detail}; edit or delete the message that caused it."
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
    Cause.SPENT: "spend_limit_(reached|exceeded)|usage_limit_exceeded",
    Cause.CREDIT: "insufficient_quota|billing_error|credit balance is too low|insufficient balance"
    "|credit_balance_exhausted",
    Cause.RATE_LIMIT: "rate_limit",
    Cause.OVERFLOW: "context_length_exceeded|exceed_context_size|prompt is too long|maximum context length"
    "|maximum model length|exceeds? (the )?(available )?context (limit|window|size)",
    Cause.KEY: "authentication_error|invalid_api_key|api key not valid",
    Cause.UNKNOWN_MODEL: "model_not_found|model not exist|not a valid model",
    Cause.POLICY: "invalid_prompt|bio_policy|policy_violation",
}
# Inside a stream, the types and codes that blame the request. Any other may pass.
_FINAL: Final = re.compile("invalid_|image|data_residency|permission_error|not_found_error")
_ABOUT_PICTURES: Final = re.compile(r"image|\bvision|multimodal", re.IGNORECASE)
_SEES_NONE: Final = re.compile(
    r"(not|n't|only|that) support|unknown variant|\bvision|multimodal|required for image", re.IGNORECASE
)
_WINDOW: Final = re.compile(r"(?:> |context length is |model length of |context size \()(\d{3,9})\b")
_PRIVATE: Final = re.compile(
    r"""\b[a-z]+://[^\s"')]*[^\s"'.,)]        # An address,
    | \b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?      # a host,
    | \b(?:sk|org|proj)[-_][\w*-]{6,}         # or a key or account id, masked or not.""",
    re.VERBOSE,
)


class Failure(Exception):
    """One try failed. `detail` is the provider's own text, which may hold secrets."""

    def __init__(self, cause: Cause, detail: str = "", headers: Mapping[str, str] | None = None) -> None:
        super().__init__(cause.name)
        self.cause, self.detail = cause, detail
        headers = headers or {}
        self.retry_after = _seconds(headers)
        """Both this and `may_pass` follow the headers that the providers' own clients obey."""
        self.may_pass = {"true": True, "false": False}.get(
            headers.get("x-should-retry", ""), cause in _PASSING
        )

    @classmethod
    def reported(
        cls, error: Any, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> Self:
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
        if isinstance(details := error.get("details"), dict):
            code = details.get("error_code") or code  # Where Anthropic has it.
        return cls(_cause(status, f"{error.get('type')} {code}", detail), detail, headers)

    @property
    def refuses_pictures(self) -> bool:
        """Those of this request. A rate limit may count images too."""
        return self.cause is not Cause.RATE_LIMIT and bool(_ABOUT_PICTURES.search(self.detail))

    @property
    def sees_no_pictures(self) -> bool:
        """The model takes none at all. One bad picture must not cost every other story its own."""
        return bool(_SEES_NONE.search(self.detail)) and not re.search("format|media.type", self.detail)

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


def _cause(status: int | None, codes: str, detail: str) -> Cause:
    for cause, pattern in _BY_WORDING.items():
        if re.search(pattern, f"{codes} {detail}", re.IGNORECASE):
            return cause
    if status is None:
        return Cause.REJECTED if _FINAL.search(codes) or "invalid_" in detail else Cause.SERVER
    if 300 <= status < 400:
        return Cause.NOT_A_STREAM
    return _BY_STATUS.get(status, Cause.SERVER if status >= 500 else Cause.REJECTED)


def _seconds(headers: Mapping[str, str]) -> float | None:
    for name, a_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) / a_second
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
