"""Models that need no provider, and a guard for those that do."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult, LLMResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import interrupt


class LocalModel(BaseChatModel):
    """Takes tools as a provider's model does."""

    model_name: str

    @property
    def _llm_type(self) -> str:
        return self.model_name

    def bind_tools(self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any) -> Any:
        schemas = [
            one if isinstance(one, dict) and "title" not in one else convert_to_openai_tool(one)
            for one in tools
        ]
        return self.bind(tools=schemas, tool_choice=tool_choice)


class HumanModel(LocalModel):
    """Pauses the run with the prompt, and takes a person's answer as the reply."""

    model_name: str = "human"

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        request = {
            "model_request": convert_to_openai_messages(messages),
            "tools": kwargs.get("tools", []),
            "must_call_a_tool": bool(kwargs.get("tool_choice")),
        }
        answer = interrupt(request)
        reply: Any = answer if isinstance(answer, dict) else {"content": str(answer)}
        calls = [
            {"id": f"call_{uuid4().hex[:8]}", "args": {}, **call} for call in reply.get("tool_calls", [])
        ]
        message = AIMessage(reply.get("content", ""), tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])


class UnavailableModel(LocalModel):
    """Stands in for a model that cannot be used, so that the graph still compiles."""

    problem: str
    raises: type[Exception] = ValueError

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        raise self.raises(self.problem)


class RequireWholeReply(BaseCallbackHandler):
    """The OpenAI and Anthropic clients take a stream that just stops for a finished reply."""

    raise_error = True

    def on_llm_end(self, response: LLMResult, **details: Any) -> None:
        generation: Any = response.generations[0][0]
        facts = {**(generation.generation_info or {}), **generation.message.response_metadata}
        if not any(facts.get(key) for key in ("finish_reason", "stop_reason", "status")):
            raise ConnectionError("The model's stream ended before the reply was complete. Retry.")
