"""Check a model's settings with one tiny request.

The list of models is free, but it says nothing of credit, omits aliases, and may be open to any key.
"""

import asyncio
import difflib
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Final

from bot.errors import SetupError
from bot.findings import Finding, failure, good, warning
from bot.models.connection import Connection
from bot.models.factory import local_is_installed, open_model
from bot.models.failures import Cause, Failure
from bot.models.interface import Prompt, Reply, Turn
from bot.models.providers import HOSTED, Endpoint, find_endpoint
from bot.models.settings import ModelSettings
from bot.models.streaming import StreamingModel

# OpenAI takes no smaller cap.
PROBE: Final = Prompt("Answer in one word.", [Turn("user", "Ready?")], max_output_tokens=16)
# A server such as Ollama loads the model first.
PATIENCE: Final = 60
NAMES_SHOWN: Final = 5
_BLAMED_BY_WORDING: Final = {
    "not a file": "model",
    "no usable base_url": "base_url",
    "api_key": "api_key",
    "API key": "api_key",
}


async def findings(name: str, settings: ModelSettings) -> AsyncIterator[Finding]:
    try:
        if settings.provider == "mock":
            yield warning("Replies come from a mock; run forktale init to choose a real model.")
        elif settings.provider == "local" and local_is_installed():
            yield _local(name, settings)
        elif settings.provider == "acp":
            await (await open_model(name, settings)).close()
            yield good(f"The agent {settings.command} is installed; it was not started.")
        else:
            yield await _probe(name, settings)
    except SetupError as error:
        blamed = next((key for words, key in _BLAMED_BY_WORDING.items() if words in str(error)), None)
        yield failure(error, blamed)


async def listed_models(name: str, settings: ModelSettings) -> list[str]:
    """The names that a compatible server offers. Empty if it does not say."""
    try:
        return await _listed("custom", find_endpoint(name, settings))
    except SetupError:
        return []


def _local(name: str, settings: ModelSettings) -> Finding:
    """Without loading it, which could mean a download, or take the memory of a running bot."""
    from bot.models import local

    wanted = settings.model.removeprefix(f"{local.PUBLISHER}/") or local.DEFAULT_MODEL
    if download := local.DOWNLOADS.get(wanted):
        return good(
            f"{wanted} is a demonstration model, downloaded once ({download.megabytes} MB) at a start."
        )
    weights = local.own_weights(name, settings.model)
    with weights.open("rb") as file:
        if file.read(4) != b"GGUF":
            return failure(f"{weights} is not a GGUF file; download the model in that format.", "model")
    return good(f"{weights} is a GGUF file.")


async def _probe(name: str, settings: ModelSettings) -> Finding:
    model = await open_model(name, settings.model_copy(update={"idle_timeout": PATIENCE}))
    assert isinstance(model, StreamingModel)
    try:
        async with asyncio.timeout(2 * PATIENCE):
            await model.try_once(PROBE, Reply())
    except (Failure, TimeoutError) as error:
        problem = error if isinstance(error, Failure) else Failure(Cause.SILENT)
        return await _diagnose(name, settings, problem)
    finally:
        await model.close()
    return good(f"{settings.model or 'The model'} answered a test request.")


async def _diagnose(name: str, settings: ModelSettings, problem: Failure) -> Finding:
    endpoint, cause = find_endpoint(name, settings), problem.cause
    if cause is Cause.KEY:
        if not settings.api_key and settings.provider == "custom":
            return failure("The server asks for an API key; give it as api_key.", "api_key")
        place = "api_key" if settings.api_key else HOSTED[settings.provider].key_variable
        return failure(
            f"The provider refused the API key; copy it again, or a new one, into {place}.", "api_key"
        )
    if cause is Cause.UNREACHABLE:
        if endpoint.official:
            return failure("The provider could not be reached; check the network.")
        return failure("The server could not be reached; check that it runs, and its base_url.", "base_url")
    if cause in (Cause.UNKNOWN_MODEL, Cause.REJECTED, Cause.NOT_A_STREAM):
        names = await _listed(settings.provider, endpoint)
        if names and settings.model not in names:
            return failure(_unknown(settings.model, names), "model")
        if not names and not endpoint.official:
            deeper = replace(endpoint, base_url=f"{endpoint.base_url.rstrip('/')}/v1")
            if await _listed(settings.provider, deeper):
                return failure("The server's API is under /v1; add that to the end of base_url.", "base_url")
        if cause is Cause.UNKNOWN_MODEL:
            also = "" if endpoint.official else ", and base_url"
            return failure(
                f'The provider does not know the model "{settings.model}"; check its name{also}.', "model"
            )
    # The rest is what a chat would be told, except that the owner is the one who reads it.
    sentence = str(problem.explain(settings.model or name, endpoint.api_key))
    sentence = sentence.replace("the bot's owner should ", "").replace("have the bot's owner ", "")
    if cause is Cause.RATE_LIMIT:
        return warning(sentence)
    return failure(sentence, "base_url" if cause is Cause.NOT_A_STREAM else None)


def _unknown(wanted: str, names: list[str]) -> str:
    cause = (
        f'The provider does not know the model "{wanted}"' if wanted else "The server needs a model's name"
    )
    by_lower = {name.lower(): name for name in names}
    # "llama3" is a part of "meta-llama/llama3.2-70b-instruct", though hardly like it.
    near = difflib.get_close_matches(wanted.lower(), by_lower, n=3)
    near = near or [name for name in by_lower if wanted and wanted.lower() in name][:3]
    if near:
        return f"{cause}; did you mean {' or '.join(by_lower[name] for name in near)}?"
    return f"{cause}; choose one that it has, such as {', '.join(names[:NAMES_SHOWN])}."


async def _listed(provider: str, endpoint: Endpoint) -> list[str]:
    if provider == "anthropic":
        import anthropic

        connection, path = Connection(anthropic, endpoint), "/v1/models?limit=1000"
    else:
        import openai

        connection, path = Connection(openai, endpoint), "/models"
    try:
        listing = await connection.look_up(path)
    finally:
        await connection.close()
    models = listing.get("data") if isinstance(listing, dict) else None
    models = models if isinstance(models, list) else []
    return [each["id"] for each in models if isinstance(each, dict) and isinstance(each.get("id"), str)]
