"""From settings to a model that is ready to answer. An SDK is imported only here, once it is needed."""

import logging
import os
from importlib.util import find_spec
from typing import Final

from bot.errors import SetupError
from bot.models.interface import Model
from bot.models.mock import MockModel
from bot.models.providers import HOSTED, find_endpoint
from bot.models.settings import ModelSettings

log = logging.getLogger(__name__)

LOCAL_PACKAGES: Final = ("xllamacpp", "gguf", "huggingface_hub")
INSTALL_LOCAL: Final = 'install Forktale with its "local" extra'


async def open_model(name: str, settings: ModelSettings) -> Model:
    """Raise `SetupError` for settings that cannot work. Only `local` may use the network, to download."""
    if settings.provider == "mock":
        return MockModel(settings)
    if settings.provider == "local":
        if not local_is_installed():
            raise SetupError(f"[models.{name}] needs packages that are missing; {INSTALL_LOCAL}.")
        from bot.models.local import LocalModel

        return await LocalModel.open(name, settings)
    if settings.provider == "acp":
        from bot.models.acp_agent import AcpAgent

        return AcpAgent(name, settings)

    endpoint = find_endpoint(name, settings)
    from bot.models.streaming import StreamingModel

    model: StreamingModel
    if settings.provider == "anthropic":
        if settings.temperature is not None or settings.top_p is not None:
            raise SetupError(f"Anthropic takes no temperature or top_p; remove them from [models.{name}].")
        from bot.models.anthropic_messages import AnthropicMessages

        model = AnthropicMessages(name, settings, endpoint)
    elif settings.provider == "openai":
        from bot.models.openai_responses import OpenAIResponses

        model = OpenAIResponses(name, settings, endpoint)
    else:
        from bot.models.chat_completions import ChatCompletions

        model = ChatCompletions(name, settings, endpoint)
    await model.warm_up()
    return model


def default_model() -> ModelSettings:
    """The model to use when the config names none."""
    for name, provider in HOSTED.items():
        if os.environ.get(provider.key_variable, "").strip():
            # OpenAI gives summaries only to some accounts, and refuses the request from the others.
            table = {
                "provider": name,
                "model": provider.default_model,
                "reasoning_summary": name == "anthropic",
            }
            return ModelSettings.model_validate(table)
    if local_is_installed():
        return ModelSettings(provider="local")
    variables = " or ".join(provider.key_variable for provider in HOSTED.values())
    log.warning("Replies come from a mock; for a real model, set %s, or %s.", variables, INSTALL_LOCAL)
    return ModelSettings(provider="mock")


def local_is_installed() -> bool:
    return all(find_spec(package) for package in LOCAL_PACKAGES)
