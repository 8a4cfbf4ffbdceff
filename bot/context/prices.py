"""Prices and windows from genai-prices, which works offline. It is slow to load, so only when asked."""

import functools
import time
from typing import NamedTuple

from bot.models.interface import Usage
from bot.models.settings import ModelSettings

_FREE = ("local", "mock")
_TIER_STEP = 8000
_LASTING_WRITE = 2
"""Times the price of input, for Anthropic's one-hour cache."""


class Rates(NamedTuple):
    """US dollars for one token."""

    input: float = 0
    cache_read: float = 0
    cache_write: float = 0
    output: float = 0

    def cost(self, used: Usage) -> float:
        plain = max(0, used.input_tokens - used.cache_read_tokens - used.cache_write_tokens)
        cached = used.cache_read_tokens * self.cache_read + used.cache_write_tokens * self.cache_write
        return plain * self.input + cached + used.output_tokens * self.output

    def saved(self, used: Usage) -> float:
        """What the cache took off the cost, less what writing it added."""
        return self.cost(Usage(used.input_tokens, used.output_tokens)) - self.cost(used)


def stated_rates(settings: ModelSettings) -> Rates | None:
    """Those that need no list."""
    if price := settings.price:
        write = price.input * (1.25 if settings.provider == "anthropic" else 1)
        return Rates(*(dollars / 1e6 for dollars in (price.input, price.cached_input, write, price.output)))
    return Rates() if settings.provider in _FREE else None


def listed_rates(provider: str, model: str, input_tokens: int) -> Rates | None:
    # Some prices rise with the prompt's size, and some change with the hour.
    return _listed(provider, model, (input_tokens // _TIER_STEP + 1) * _TIER_STEP, time.time() // 900)


def with_lasting_cache(rates: Rates) -> Rates:
    return rates._replace(cache_write=rates.input * _LASTING_WRITE)


@functools.lru_cache(maxsize=256)
def _listed(provider: str, model: str, size: int, _when: float) -> Rates | None:
    import genai_prices

    def each(**cached: int) -> tuple[float, float]:
        used = genai_prices.Usage(input_tokens=size, output_tokens=size, **cached)
        price = genai_prices.calc_price(used, model, provider_id=_provider_id(provider))
        return float(price.input_price) / size, float(price.output_price) / size

    try:
        plain, output = each()
        return Rates(plain, each(cache_read_tokens=size)[0], each(cache_write_tokens=size)[0], output)
    except (LookupError, ValueError):
        return None


def listed_window(provider: str, model: str) -> int | None:
    from genai_prices import Usage, calc_price

    try:
        return calc_price(Usage(), model, provider_id=_provider_id(provider)).model.context_window
    except LookupError:
        return None


def _provider_id(provider: str) -> str | None:
    return None if provider == "custom" else provider
