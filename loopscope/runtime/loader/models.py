"""A design's real models. A missing package or key fails the model's step, so the graph still draws."""

import os
from typing import Any

from loopscope.compat.agents import chat_provider
from loopscope.model.errors import LoopscopeError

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


def provider_of(name: str) -> str:
    """As LangChain reads a model's name. Of a name that it does not know, the part before the colon."""
    known = chat_provider(name)
    return known[0] if known else name.split(":")[0]


def key_variable(name: str) -> str | None:
    return _KEY_VARIABLES.get(provider_of(name))


def chat_model(name: str, **options: Any) -> Any:
    """`init_chat_model`, with its failures put off until the model is called."""
    # Imported here, because a project whose designs have no real model need not have langchain.
    from langchain.chat_models import init_chat_model

    from loopscope.runtime.parts.models import UnavailableModel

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
        problem = problem or f"{name} cannot be set up: {error}"
    return UnavailableModel(model_name=name, problem=problem, raises=LoopscopeError) if problem else model
