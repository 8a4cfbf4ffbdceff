"""`forktale init`: ask, check each answer, then write the config and say what comes next."""

import os
import secrets
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

import typer

from adapters.cli import config, machine, questions, report
from adapters.cli.draft import Draft
from adapters.cli.model_questions import ask_model
from adapters.web.settings import WebSettings
from bot.errors import SetupError
from bot.findings import Finding

_WHERE_FROM = {
    "discord": "At https://discord.com/developers/applications, press New Application. On its Bot page, "
    "switch on Message Content Intent, save, then press Reset Token.",
    "telegram": "In Telegram, send /newbot to @BotFather (https://t.me/BotFather), who answers with a token.",
}


def conduct(file: Path | None, addresses: Mapping[tuple[str, str], str | None], base_url: str | None) -> bool:
    """Whether every check passed."""
    try:
        draft = Draft(file or config.DEFAULT_FILE)
        if not draft.is_new and not questions.confirm(
            f"{draft.file} exists. Change it, and keep its other settings?", False
        ):
            raise SetupError("Nothing was written; --config names another file.")
        report.say(f"This writes {draft.file} at the end. Enter takes the default answer, and Ctrl-C leaves.")
        for path, address in addresses.items():
            if address:
                draft.set(*path, to=address)
        interview = _Interview(draft)
        found = interview.platform("discord") + interview.platform("telegram")
        found += ask_model(draft, base_url) + interview.web()
    except KeyboardInterrupt:
        typer.echo("\nNothing was written.", err=True)
        raise
    draft.save()
    interview.conclude(bool(report.failures(found)))
    return not report.failures(found)


class _Interview:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._invite: str | None = None
        self._telegram_link: str | None = None

    def platform(self, name: str) -> list[Finding]:
        draft, title, variable = self._draft, name.title(), f"{name.upper()}_TOKEN"
        report.heading(title)
        known = bool(getattr(draft.config, name).token)
        if not questions.confirm(f"Use {title}?", known):
            if draft.get(name, "token"):
                draft.set_aside(name, "token")
            if getattr(draft.config, name).token:
                report.say(f"{variable} is set, and {title} is served until you unset it.")
            return []
        on_enter = (
            "keeps the current one" if draft.get(name, "token") else f"uses {variable}" if known else None
        )
        if not known:
            report.say(_WHERE_FROM[name])

        def ask(_: str) -> None:
            nonlocal on_enter
            if token := questions.secret("Bot token", on_enter):
                draft.set(name, "token", to=token)
                on_enter = "tries it again"

        ask("token")
        return questions.until_good(self._discord if name == "discord" else self._telegram, ask)

    def _discord(self) -> list[Finding]:
        from adapters.discord.checkup import Checkup

        checkup = Checkup(self._draft.config.discord)
        found = report.run_check(checkup.findings(), self._draft.config)
        self._invite = checkup.invite
        return found

    def _telegram(self) -> list[Finding]:
        from adapters.telegram.checkup import Checkup

        checkup = Checkup(self._draft.config.telegram)
        found = report.run_check(checkup.findings(), self._draft.config)
        self._telegram_link = checkup.link
        return found

    def web(self) -> list[Finding]:
        draft = self._draft
        report.heading("Web page")
        served = draft.get("web") is not None
        if not questions.confirm("Serve the story map, a page that shows a story's branches?", served):
            if served:
                draft.set_aside("web")
            return []

        def current() -> WebSettings:
            return draft.config.web or WebSettings()

        def ask(_: str) -> None:
            draft.set("web", "port", to=questions.port("Port", current().port))

        def check() -> list[Finding]:
            web = current()
            return report.run_check(machine.web_port(web.host, web.port), draft.config)

        if not current().token:
            draft.set("web", "token", to=secrets.token_urlsafe(32))
        ask("port")
        return questions.until_good(check, ask)

    def conclude(self, failed: bool) -> None:
        draft, settings = self._draft, self._draft.config
        report.heading(f"Wrote {draft.file}, which only you can read. Next:")
        steps = []
        if failed:
            steps.append(f"Fix what is marked FAIL above, then check again: {self._command('doctor')}")
        if self._invite:
            steps.append(f"Add the bot to your Discord server: {self._invite}")
        steps.append(f"Start Forktale: {self._command('run')}")
        # Without an owner, the bot answers nobody.
        claim = "send /claim with the code from Forktale's log, unless you own the bot already"
        if settings.discord.token:
            steps.append(f"In your Discord server, {claim}. Then mention it.")
        if settings.telegram.token:
            chat = self._telegram_link or "a chat with the bot"
            steps.append(f"In Telegram, open {chat} and {claim}. Then write to it.")
        if settings.web:
            reach = (
                ""
                if settings.web.public_url
                else " It opens only on this machine until you set web.public_url."
            )
            steps.append(f"In a chat, /web gives you a link to the story map.{reach}")
        for number, step in enumerate(steps, 1):
            report.item(f"{number}.", step)

    def _command(self, name: str) -> str:
        """As this user would type it. After start.py, `forktale` is not on the path."""
        script = Path(sys.prefix).with_name("start.py")
        program = "forktale"
        if not shutil.which(program) and script.exists():
            program = f"python3 {shlex.quote(os.path.relpath(script))}"
        file = self._draft.file
        return f"{program} {name}" + (
            "" if file == config.DEFAULT_FILE else f" --config {shlex.quote(str(file))}"
        )
