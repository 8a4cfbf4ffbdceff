"""The part of `forktale init` that chooses a model."""

import asyncio
import os

from adapters.cli import questions, report
from adapters.cli.draft import Draft
from bot.findings import Finding
from bot.models import checkup
from bot.models.providers import HOSTED

_PROVIDERS = {
    "anthropic": "Claude; keys are at https://console.anthropic.com",
    "openai": "GPT; keys are at https://platform.openai.com",
    "deepseek": "DeepSeek; keys are at https://platform.deepseek.com",
    "custom": "Ollama, OpenRouter, or any OpenAI-compatible server",
    "local": "A small demonstration model on this machine; no key",
    "mock": "Canned replies, to try the controls; no key",
}


def ask_model(draft: Draft, base_url: str | None) -> list[Finding]:
    """Fill in the table of the model that stories use by default."""
    name = draft.config.defaults.model or next(iter(draft.config.models), "main")
    table = ("models", name)
    current = draft.get(*table, "provider")
    with_key = (each for each, hosted in HOSTED.items() if os.environ.get(hosted.key_variable))
    report.heading("Model")
    providers = _PROVIDERS | ({current: "As configured"} if current and current not in _PROVIDERS else {})
    provider = questions.choose("Provider", providers, current or next(with_key, "anthropic"))
    if provider != current:
        # The old key must not reach the new provider, and the old options may not suit it.
        if current:
            draft.set_aside(*table)
            if draft.get("models"):
                draft.set("defaults", "model", to=name)  # Its new table will not be the first.
        draft.set(*table, "provider", to=provider)
    hosted = HOSTED.get(provider)

    def move_to(address: str) -> bool:
        """Whether that set a key aside, as one for another server."""
        before = draft.get(*table, "base_url") or (hosted.base_url if hosted else "")
        draft.set(*table, "base_url", to=address)
        if stale := bool(draft.get(*table, "api_key")) and before.split("/")[:3] != address.split("/")[:3]:
            draft.set_aside(*table, "api_key")
        return stale

    def ask_key() -> None:
        on_enter = None if hosted else "if it needs none"
        if draft.get(*table, "api_key"):
            on_enter = "keeps the current one"
        elif hosted and os.environ.get(hosted.key_variable) and not draft.get(*table, "base_url"):
            on_enter = f"uses {hosted.key_variable}"
        if key := questions.secret("API key", on_enter):
            draft.set(*table, "api_key", to=key)

    def ask_name() -> None:
        default = draft.get(*table, "model") or (hosted.default_model if hosted else "")
        if not default and provider == "custom":
            offered = asyncio.run(checkup.listed_models(name, draft.config.models[name]))
            default = offered[0] if len(offered) == 1 else ""
            if len(offered) > 1:
                more = ", and more" if len(offered) > checkup.NAMES_SHOWN else ""
                report.say(f"The server has {', '.join(offered[: checkup.NAMES_SHOWN])}{more}.")
        draft.set(*table, "model", to=questions.text("Model", default))

    def ask_address() -> bool:
        default = draft.get(*table, "base_url") or "http://localhost:11434/v1"
        return move_to(questions.text("The server's address", default))

    def ask(setting: str) -> None:
        if setting == "base_url":
            if ask_address():
                ask_key()
        elif setting == "api_key":
            ask_key()
        else:
            ask_name()

    def check() -> list[Finding]:
        return report.run_check(checkup.findings(name, draft.config.models[name]), draft.config)

    if hosted or provider == "custom":
        if base_url:
            move_to(base_url)
        elif not hosted:
            ask_address()
        ask_key()
        ask_name()
    return questions.until_good(check, ask)
