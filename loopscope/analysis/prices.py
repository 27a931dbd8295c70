"""What a model call cost, by the prices that come with genai-prices. Nothing is downloaded."""

from datetime import UTC, datetime

from loopscope.model.spans import ModelSpan

# These run a model on the user's own machine, under a name that a provider may charge for too.
_LOCAL = {"ollama", "llamacpp", "huggingface", "gpt4all", "mlx"}


def cost_of(call: ModelSpan, at: float | None = None) -> float | None:
    """In US dollars, at the prices of a `time.time()`. None if the model or the counts are unknown."""
    if call.served:
        return 0.0
    if call.count("input") is None or call.count("output") is None or call.provider in _LOCAL:
        return None
    from genai_prices import Usage, calc_price  # slow to import, and most commands never need it

    kinds = ("input", "output", "cache_read", "cache_write")
    usage = Usage(**{f"{kind}_tokens": call.count(kind) or 0 for kind in kinds})
    when = None if at is None else datetime.fromtimestamp(at, UTC)
    for provider in dict.fromkeys([call.provider or None, None]):  # a client may speak to another's server
        for model in filter(None, dict.fromkeys([call.answered_as, call.name])):
            try:
                return float(
                    calc_price(usage, model, provider_id=provider, genai_request_timestamp=when).total_price
                )
            except (LookupError, ValueError):  # it is not listed, or the counts contradict each other
                continue
    return None
