"""Real models. A missing package or key fails the model's step, not the build, so the graph still draws."""

import os
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult

from loopscope.errors import LoopscopeError
from loopscope.internals import chat_provider
from loopscope.loops.literals import literal
from loopscope.loops.parts.models import LocalModel
from loopscope.redaction import redact

_KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}


class UnavailableModel(LocalModel):
    problem: str

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        raise LoopscopeError(self.problem)


def is_real(name: str) -> bool:
    return name.split(":")[0] not in ("scripted", "human")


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
    provider, arguments = provider_of(name), [f"timeout={timeout:g}"]
    if base_url:
        arguments.append(f"base_url={literal(base_url)}")
    if provider == "openai":  # with a base URL, usage is otherwise not asked for in streams
        arguments.append("stream_usage=True")
    if provider in ("openai", "anthropic"):
        arguments.append("callbacks=[RequireWholeReply()]")
    return arguments


def why_not_applied(name: str, option: str) -> str | None:
    """Why a real model does not get the design's `timeout` or `base_url`, if it does not."""
    return None


def chat_model(name: str, **options: Any) -> Any:
    """`init_chat_model`, which contacts nothing, with its failures put off until the model is called."""
    variable = key_variable(name)
    problem = None
    if variable and not os.environ.get(variable):
        problem = f"{name} needs a key. Set {variable} in the environment or in .env, then retry."
        problem += " A local server usually accepts any value." * ("base_url" in options)
    try:
        model = init_chat_model(name, **options)
    except ImportError as error:  # its message has the install command
        problem = f"{error} Then retry."
    except Exception as error:
        problem = problem or redact(f"{name} cannot be set up: {error}")
    return UnavailableModel(model_name=name, problem=problem) if problem else model
