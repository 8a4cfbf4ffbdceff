"""The child process of the local model. It reads one job, answers in one line and lives until stdin closes.

The system closes that pipe however the parent ends, so the child cannot outlive it.
"""

import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any


def fetch(repository: str, revision: str, weights: str) -> dict[str, Any]:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    import httpx2
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    from bot.models.local_convert import SETTINGS_FILES, WEIGHTS_FILE, convert

    try:
        if not try_to_load_from_cache(repository, WEIGHTS_FILE, revision=revision):
            # A download retries in silence for half a minute before it admits to being offline.
            get_hf_file_metadata(hf_hub_url(repository, WEIGHTS_FILE, revision=revision), timeout=30)
        with disable_progress_bars():
            for name in SETTINGS_FILES:
                hf_hub_download(repository, name, revision=revision)
        source = Path(hf_hub_download(repository, WEIGHTS_FILE, revision=revision)).parent
    except (OSError, RuntimeError, httpx2.HTTPError):
        return {"failed": "download"}
    print("Preparing the model…", file=sys.stderr, flush=True)
    try:
        convert(source, Path(weights))
    except (OSError, MemoryError):
        return {"failed": "convert"}
    return {"done": True}


def serve(weights: str, window: int, api_key: str) -> Any:
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = weights
    params.n_ctx = window
    params.n_parallel = 1  # Slots would share the window, and on a CPU they gain nothing.
    params.cache_ram_mib = 256
    params.api_keys = [api_key]
    params.ui = False
    return xllamacpp.Server(params)


def exit_with_parent() -> None:
    while os.read(0, 1024):
        pass
    os._exit(0)


def main() -> None:
    # Windows has no sessions, so there Ctrl-C reaches every process of the console.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    job = json.loads(sys.stdin.buffer.readline())
    lifeline = threading.Thread(target=exit_with_parent, daemon=True)
    lifeline.start()
    # Libraries print to stdout, where they would garble the answer and, once the pipe filled, block.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if job.pop("task") == "fetch":
        answer = fetch(**job)
    else:
        server = serve(**job)
        answer = {"url": server.listening_address}
    print(json.dumps(answer), file=answers, flush=True)
    lifeline.join()


if __name__ == "__main__":
    main()
