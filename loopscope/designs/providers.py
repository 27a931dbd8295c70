"""How each provider's model takes a design's settings."""

import math
from typing import NamedTuple

from loopscope.compat.agents import chat_provider
from loopscope.designs.literals import literal
from loopscope.runtime.loader.models import provider_of


class _Takes(NamedTuple):
    """How a provider's class takes each setting, or None. Most drop an unknown argument without a word."""

    timeout: str | None = "timeout={seconds}"
    base_url: str | None = "base_url={url}"


_WHOLE_SECONDS = "timeout={whole_seconds}"
_NEITHER = _Takes(None, None)  # also for a provider that LangChain adds later
_PROVIDERS = {
    "anthropic": _Takes(),
    "anthropic_bedrock": _Takes(base_url=None),  # accepted, but not handed to the client
    "azure_ai": _Takes(None, "endpoint={url}"),  # most kinds of credential lose the timeout
    "azure_openai": _Takes(base_url="azure_endpoint={url}"),
    "baseten": _Takes(),
    "bedrock": _Takes(_WHOLE_SECONDS, "endpoint_url={url}"),
    "bedrock_converse": _Takes(_WHOLE_SECONDS),
    "bedrock_mantle_anthropic": _Takes(base_url=None),  # it swaps some URLs for its default
    "bedrock_mantle_openai": _Takes(),
    "cohere": _Takes("timeout_seconds={seconds}"),
    "deepseek": _Takes(),
    "fireworks": _Takes(),
    "google_anthropic_vertex": _Takes(),
    "google_genai": _Takes(),
    "google_vertexai": _Takes(base_url=None),  # a gRPC host, not a URL
    "groq": _Takes(),
    "huggingface": _NEITHER,  # the model runs in this process
    "ibm": _Takes(None, "url={url}"),
    "langsmith": _Takes(),
    "litellm": _Takes("request_timeout={seconds}", None),  # each of its backends treats a URL in its own way
    "meta": _Takes(),
    "mistralai": _Takes(_WHOLE_SECONDS),
    "nvidia": _Takes(),
    "ollama": _Takes('client_kwargs={{"timeout": {seconds}}}'),
    "openai": _Takes(),
    "openrouter": _Takes("timeout={milliseconds}"),
    "perplexity": _Takes(base_url=None),
    "together": _Takes(),
    "upstage": _Takes(),
    "xai": _Takes(),
}


def is_real(name: str) -> bool:
    return name.split(":")[0] not in ("scripted", "human")


def is_scripted(name: str) -> bool:
    return name.startswith("scripted")


def package_of(name: str) -> str | None:
    module = module_of(name)
    return module and module.replace("_", "-")


def module_of(name: str) -> str | None:
    """The top-level module that a model needs."""
    known = chat_provider(name)
    return known and known[1].split(".")[0]


def model_arguments(name: str, timeout: float, base_url: str | None) -> list[str]:
    """The source of the keyword arguments for `init_chat_model`."""
    provider, arguments = provider_of(name), []
    takes = _PROVIDERS.get(provider, _NEITHER)
    if takes.timeout:
        # Never rounded to 0, since a client may read that as no limit.
        whole = {"whole_seconds": math.ceil(timeout), "milliseconds": max(round(timeout * 1000), 1)}
        arguments.append(takes.timeout.format(seconds=f"{timeout:g}", **whole))
    if base_url and takes.base_url:
        arguments.append(takes.base_url.format(url=literal(base_url)))
    if provider == "openai":  # with a base URL, usage is otherwise not asked for in streams
        arguments.append("stream_usage=True")
    if provider in ("openai", "anthropic"):
        arguments.append("callbacks=[RequireWholeReply()]")
    return arguments


def refusal_of(name: str, base_url: str | None) -> str | None:
    """Why a model must not be called: without its base URL, the conversation would go to the default host."""
    why = why_not_applied(name, "base_url") if base_url and chat_provider(name) else None
    return why and f"{why} Clear the base URL, or change the model."


def why_not_applied(name: str, option: str) -> str | None:
    """Why a real model does not get the design's `timeout` or `base_url`, if it does not."""
    provider = provider_of(name)
    takes = _PROVIDERS.get(provider, _NEITHER)
    if option == "timeout" and not takes.timeout:
        return f"A timeout cannot be set reliably for {provider} models, so none is passed."
    if option == "base_url" and not takes.base_url:
        return f"A base URL cannot be set reliably for {provider} models, so they do not run with one."
    return None
