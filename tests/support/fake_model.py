"""A chat model whose reply depends only on its input, so that forks and reruns behave."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool

Call = tuple[str, dict[str, Any]]
Reply = str | list[Call] | AIMessage


class FakeModel(BaseChatModel):
    respond: Callable[[list[BaseMessage]], Reply]
    formatted: dict[str, Any] = {}  # noqa: RUF012  (the arguments of a structured answer)

    @property
    def _llm_type(self) -> str:
        return "fake"

    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(item) for item in tools], **options)

    def _reply(self, messages: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
        if "ls_structured_output_format" in options or (self.formatted and options.get("tool_choice")):
            reply: Reply = [(options["tools"][-1]["function"]["name"], self.formatted)]
        else:
            reply = self.respond(messages)
        if isinstance(reply, AIMessage):
            return reply.model_copy()
        if isinstance(reply, str):
            return AIMessage(reply)
        ids = [f"{name}-{len(messages)}-{index}" for index, (name, _) in enumerate(reply)]
        calls = [{"name": name, "args": args, "id": id} for (name, args), id in zip(reply, ids)]
        return AIMessage("", tool_calls=calls)

    def _generate(self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> Any:
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages, options))])

    def _stream(
        self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any
    ) -> Iterator[Any]:
        reply = self._reply(messages, options)
        for letter in reply.text:
            yield ChatGenerationChunk(message=AIMessageChunk(letter))
        calls = [{**c, "args": json.dumps(c["args"]), "index": i} for i, c in enumerate(reply.tool_calls)]
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=calls))


def scripted(*replies: Reply, **fields: Any) -> FakeModel:
    """Gives its nth reply after n replies in this turn, and repeats the last. `{}` is the last message."""

    def respond(messages: list[BaseMessage]) -> Reply:
        turn = max((i for i, message in enumerate(messages) if message.type == "human"), default=0)
        said = sum(message.type == "ai" for message in messages[turn:])
        reply = replies[min(said, len(replies) - 1)]
        return reply.format(messages[-1].text) if isinstance(reply, str) else reply

    return FakeModel(respond=respond, **fields)


def ask(text: str = "What is 6 x 7?") -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


@tool
def multiply(a: int, b: int) -> int:
    """Multiply two numbers."""
    return a * b


@tool(return_direct=True)
def lookup(key: str) -> str:
    """Look a key up."""
    return f"value of {key}"


SIX_SEVENS: Call = ("multiply", {"a": 6, "b": 7})
LOOKUP: Call = ("lookup", {"key": "k"})
