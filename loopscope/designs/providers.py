"""Real models. A missing package or key fails the model's step, not the build, so the graph still draws."""

import math
import os
from typing import Any, NamedTuple

from langchain.chat_models import init_chat_model

from loopscope.compat.internals import chat_provider
from loopscope.designs.literals import literal
from loopscope.records.errors import LoopscopeError
from loopscope.runtime.parts.models import UnavailableModel
from loopscope.values.redaction import redact

# Only for providers that have no other way to sign in, apart from LangSmith's gateway.
_KEY_VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY",
    "baseten": "BASETEN_API_KEY",
    "fireworks": "FIREWORKS_API_KEY",
    "groq": "GROQ_API_KEY",
    "meta": "MODEL_API_KEY",
    "openai": "OPENAI_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "together": "TOGETHER_API_KEY",  # without it, the client would send Together the key for OpenAI
    "upstage": "UPSTAGE_API_KEY",
    "xai": "XAI_API_KEY",
}
_GATEWAY_PROVIDERS = ("anthropic", "baseten", "fireworks", "groq", "openai", "xai")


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


def provider_of(name: str) -> str:
    """As LangChain reads a model's name. Of a name that it does not know, the part before the colon."""
    known = chat_provider(name)
    return known[0] if known else name.split(":")[0]


def package_of(name: str) -> str | None:
    known = chat_provider(name)
    return known and known[1].split(".")[0].replace("_", "-")


def key_variable(name: str) -> str | None:
    return _KEY_VARIABLES.get(provider_of(name))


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


def chat_model(name: str, **options: Any) -> Any:
    """`init_chat_model`, with its failures put off until the model is called."""
    variable = key_variable(name)
    problem = None
    gateway = os.environ.get("LANGSMITH_GATEWAY", "").lower() not in ("", "false", "0", "no")
    keyed_by_gateway = gateway and provider_of(name) in _GATEWAY_PROVIDERS and "base_url" not in options
    if variable and not os.environ.get(variable) and not keyed_by_gateway:
        problem = f"{name} needs a key. Set {variable} in the environment or in .env, then retry."
        problem += " A local server usually accepts any value." * ("base_url" in options)
    try:
        model = init_chat_model(name, **options)
    except ImportError as error:  # its message has the install command
        problem = f"{error} Then retry."
    except Exception as error:
        problem = problem or redact(f"{name} cannot be set up: {error}")
    return UnavailableModel(model_name=name, problem=problem, raises=LoopscopeError) if problem else model
