"""tiktoken's vocabulary, which makes counts closer but is never waited for."""

import logging
import os
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tiktoken import Encoding

log = logging.getLogger(__name__)

CACHED_NAME = "fb374d419588a4632f3f557e76b4b70aebbca790"
"""What tiktoken calls the o200k file in its cache folder."""

encoding: "Encoding | None" = None


def load_in_background(*, may_download: bool) -> threading.Thread | None:
    folder = os.environ.get("TIKTOKEN_CACHE_DIR") or Path(tempfile.gettempdir(), "data-gym-cache")
    if not may_download and not Path(folder, CACHED_NAME).exists():
        return None
    # tiktoken's download has no time limit, and a daemon thread cannot hold up an exit.
    thread = threading.Thread(target=_load, daemon=True)
    thread.start()
    return thread


def _load() -> None:
    global encoding
    import tiktoken

    try:
        encoding = tiktoken.get_encoding("o200k_base")
    except (OSError, ValueError):
        log.info("The token vocabulary could not be loaded, so counts are estimated from length.")
