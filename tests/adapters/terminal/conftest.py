import json
import os
import sys
from collections.abc import AsyncIterator
from pathlib import Path

import pytest

from tests.emulators.models import ModelEmulator

CHAT = [str(Path(sys.executable).with_name("forktale")), "chat"]
ENVIRONMENT = os.environ | {"LOGNAME": "Mira", "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "NO_COLOR": ""}


@pytest.fixture
async def model(tmp_path: Path) -> AsyncIterator[ModelEmulator]:
    """A scripted model, and a `config.toml` for it in `tmp_path`."""
    async with ModelEmulator() as emulator:
        table = "\n".join(f"{key} = {json.dumps(value)}" for key, value in emulator.config().items())
        (tmp_path / "config.toml").write_text(
            f'[storage]\nurl = "sqlite:///story.db"\n[limits]\nenabled = false\n[models.main]\n{table}\n'
        )
        yield emulator
