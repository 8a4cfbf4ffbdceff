"""Open the configured models, and find out how much each can read."""

import contextlib
from collections.abc import AsyncIterator, Mapping

from bot.context import vocabulary
from bot.context.budget import Backend
from bot.context.prices import listed_window
from bot.models.factory import default_model, open_model
from bot.models.settings import ModelSettings

_UNKNOWN_WINDOW = 16_384


@contextlib.asynccontextmanager
async def open_backends(configured: Mapping[str, ModelSettings]) -> AsyncIterator[dict[str, Backend]]:
    async with contextlib.AsyncExitStack() as stack:
        backends = {}
        for name, settings in (configured or {"main": default_model()}).items():
            model = await open_model(name, settings)
            stack.push_async_callback(model.close)
            window = (
                settings.context_window
                or await model.window()
                or listed_window(settings.provider, settings.model)
            )
            backends[name] = Backend(name, settings, model, window or _UNKNOWN_WINDOW, settings.output_tokens)
        at_openai = any(
            b.settings.provider == "openai" and not b.settings.base_url for b in backends.values()
        )
        vocabulary.load_in_background(may_download=at_openai)
        yield backends
