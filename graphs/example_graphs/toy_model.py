"""A stand-in for a provider's model, so that the examples need no key."""

from collections.abc import Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool


def repeat_the_results(messages: list[BaseMessage]) -> str:
    return "Here is what I found: " + " ".join(one.text for one in messages[-2:] if one.type == "tool")


class ToyModel(BaseChatModel):
    """Makes the calls that `plan` gives for a question, and then replies with what `answer` gives."""

    plan: Callable[[str], list[tuple[str, dict[str, Any]]]] = lambda question: []
    answer: Callable[[list[BaseMessage]], str] = repeat_the_results

    @property
    def _llm_type(self) -> str:
        return "toy"

    def bind_tools(self, tools: Any, **kwargs: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        planned = self.plan(messages[-1].text) if messages[-1].type == "human" else []
        calls = [
            {"name": name, "args": args, "id": f"{name}_{len(messages)}_{index}"}
            for index, (name, args) in enumerate(planned)
        ]
        reply = AIMessage("" if calls else self.answer(messages), tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])
