"""A config that is being written. What a file already holds stays, comments included."""

import os
import tempfile
from pathlib import Path
from typing import Any

import tomlkit

from adapters.cli import config
from bot.errors import SetupError


class Draft:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.is_new = not os.path.lexists(file)
        if self.is_new:
            self._document = tomlkit.parse(
                "# It holds secrets. config.example.toml lists the other settings.\n"
            )
        else:
            config.load(file)
            self._document = tomlkit.parse(file.read_text(encoding="utf-8-sig"))

    @property
    def config(self) -> config.Config:
        return config.Config.model_validate(self._document.unwrap())

    def get(self, *path: str) -> Any:
        """What the file itself says, whatever the environment does."""
        value: Any = self._document.unwrap()
        for key in path:
            value = value.get(key) if value else None
        return value

    def set(self, *path: str, to: object) -> None:
        *tables, key = path
        table: Any = self._document
        for name in tables:
            table = table.setdefault(name, {})
        table[key] = to

    def remove(self, *path: str) -> None:
        if self.get(*path) is not None:
            table: Any = self._document
            for name in path[:-1]:
                table = table[name]
            del table[path[-1]]

    def set_aside(self, *path: str) -> None:
        """Turn a setting into a comment. Discord, for one, shows a token only once."""
        value = self.get(*path)
        self.remove(*path)
        self._document.add(tomlkit.comment(f"Switched off: {'.'.join(path)} = {_inline(value)}"))

    def save(self) -> None:
        """All or nothing, and private from its first byte."""
        target = self.file.resolve()
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f"{target.name}.")
            try:
                with os.fdopen(descriptor, "w", encoding="utf-8") as partial:
                    partial.write(self._document.as_string())
                    partial.flush()
                    os.fsync(descriptor)
                if self.is_new and target.exists():
                    raise SetupError(f"{self.file} has appeared meanwhile, so nothing was written.")
                Path(name).replace(target)
            finally:
                Path(name).unlink(missing_ok=True)
        except OSError as error:
            raise SetupError(
                f"Cannot write {self.file} ({error.strerror}); choose another with --config."
            ) from None


def _inline(value: object) -> str:
    if not isinstance(value, dict):
        return tomlkit.item(value).as_string()
    table = tomlkit.inline_table()
    table.update(value)
    return table.as_string()
