"""Prices and windows from genai-prices, which works offline. It is slow to load, so only when asked."""

from storage.records import UsageRow

_FREE = ("local", "mock")


def cost_of(call: UsageRow) -> float | None:
    """In US dollars; None for a model with no known price."""
    if call.provider in _FREE:
        return 0
    from genai_prices import Usage, calc_price

    used = Usage(
        input_tokens=call.input_tokens,
        output_tokens=call.output_tokens,
        cache_read_tokens=call.cache_read_tokens,
        cache_write_tokens=call.cache_write_tokens,
    )
    try:
        return float(calc_price(used, call.model, provider_id=_provider_id(call.provider)).total_price)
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
