"""The command reference. `python -m bot.commands.reference > docs/commands.md` writes it."""

import sys

from bot.commands.catalogue import by_family
from bot.session.policy import Policy, choices

_OPENING = """\
# Commands

Generated from the registry by `python -m bot.commands.reference > docs/commands.md`.

Commands have the same names on Discord, on Telegram and in the terminal. Those marked † act on the
message that you reply to (Telegram) or pick from the context menu (Discord), and otherwise on the latest
that fits. On Discord, a command that needs long text and was given none opens a form.
[Modes and branches](modes-and-branches.md) says who may use each, and when.
"""

_SETTINGS = """
## Settings

`[defaults]` in the config sets these everywhere. `/mod set NAME VALUE` overrides one for a channel and its
threads, `/mod set NAME VALUE space` for the whole server or group, and the value `default` removes the
override.

| Setting | Default | Takes | Meaning |
|---|---|---|---|"""


def reference() -> str:
    lines = [_OPENING.rstrip()]
    for title, commands in by_family():
        lines.append(f"\n## {title}\n\n| Command | Does | Options |\n|---|---|---|")
        for command in commands:
            options = "<br>".join(f"`{option.name}`: {option.help}" for option in command.options)
            menu = f" In the context menu as “{command.menu}”." if command.menu else ""
            lines.append(f"| `{command.usage}`{' †' * command.targets} | {command.help}{menu} | {options} |")
    lines.append(_SETTINGS)
    for name, field in Policy.model_fields.items():
        default = f"`{str(field.default).lower()}`" if field.default != "" else ""
        lines.append(f"| `{name}` | {default} | {', '.join(choices(name, ()))} | {field.description} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(reference().encode())
