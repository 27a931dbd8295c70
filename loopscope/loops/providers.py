"""Real models. A missing package or key fails the model's step, not the build, so the graph still draws."""

import os
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult

from loopscope.errors import LoopscopeError
from loopscope.loops.parts.models import LocalModel
from loopscope.loops.spec import LoopSpec
from loopscope.redaction import redact

KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}


class UnavailableModel(LocalModel):
    problem: str

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        raise LoopscopeError(self.problem)


def providers_in(spec: LoopSpec) -> list[str]:
    names = dict.fromkeys(name.split(":")[0] for name in (spec.model, *spec.context_models.values()))
    return [name for name in names if name not in ("scripted", "human")]


def package_of(provider: str) -> str:
    return "langchain-" + provider.replace("_", "-")


def chat_model(name: str, **options: Any) -> Any:
    """`init_chat_model`, which contacts nothing, with its failures put off until the model is called."""
    variable = KEY_VARIABLES.get(name.split(":")[0])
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
