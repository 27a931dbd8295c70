"""The private names of the langchain package, and what its older releases lack.

A project need not have that package, so each function imports what it needs.
"""

import inspect
import warnings
from functools import cache
from importlib.metadata import version
from typing import Literal

Feature = Literal["tool errors", "selective review", "summary trigger"]


def chat_provider(model: str) -> tuple[str, str] | None:
    """The provider that `init_chat_model` picks for a name, and the module that it imports for it."""
    from langchain.chat_models import base

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # init_chat_model gives the warning itself
            provider = base._parse_model(model, None)[1]
    except ValueError:
        return None
    if hasattr(base, "_BUILTIN_PROVIDERS"):
        return (
            (provider, base._BUILTIN_PROVIDERS[provider][0]) if provider in base._BUILTIN_PROVIDERS else None
        )
    return provider, f"langchain_{provider}"  # older releases have no table of modules, and most are named so


@cache
def why_lacking(feature: Feature) -> str | None:
    """Why the installed LangChain cannot do something, if it cannot."""
    from langchain.agents import middleware

    if feature == "tool errors":
        what, has = "ToolErrorMiddleware", hasattr(middleware, "ToolErrorMiddleware")
    elif feature == "summary trigger":
        what = "summarising by the number of messages"
        has = "trigger" in inspect.signature(middleware.SummarizationMiddleware.__init__).parameters
    else:
        what = "a way to leave denied calls out of a review"
        has = "when" in middleware.InterruptOnConfig.__annotations__
    return (
        None if has else f"LangChain {version('langchain')} lacks {what}. Upgrade it, or use another engine."
    )
