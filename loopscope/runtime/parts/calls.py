"""Keeps each tool call paired with exactly one result."""

import json
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage


def latest_reply(messages: Sequence[BaseMessage]) -> AIMessage:
    return next(message for message in reversed(messages) if isinstance(message, AIMessage))


def pending_calls(messages: Sequence[BaseMessage]) -> list[ToolCall]:
    """The calls of the latest reply that have no result yet."""
    answered = set()
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
    return []


def refusal(call: Any, reason: str) -> ToolMessage:
    return ToolMessage(reason, tool_call_id=call["id"], name=call["name"], status="error")


def with_calls_replaced(reply: AIMessage, calls: Mapping[Any, Any]) -> AIMessage:
    """`calls` is by id. Providers keep a copy of each call in the content, and send that one back."""

    def current(block: Any) -> Any:
        call = (
            isinstance(block, dict) and "name" in block and calls.get(block.get("call_id") or block.get("id"))
        )
        if not call:
            return block
        args = call["args"]
        forms = {"name": call["name"], "args": args, "input": args, "arguments": json.dumps(args)}
        return {key: forms.get(key, value) for key, value in block.items() if key != "partial_json"}

    return reply.model_copy(
        update={
            "tool_calls": [calls.get(call["id"], call) for call in reply.tool_calls],
            "content": list(map(current, reply.content))
            if isinstance(reply.content, list)
            else reply.content,
            "additional_kwargs": {k: v for k, v in reply.additional_kwargs.items() if k != "tool_calls"},
        }
    )


def admit_reply(reply: AIMessage, *, out_of_steps: bool) -> list[BaseMessage]:
    """The reply, with an id of its own for every call, and an answer to each call that cannot be parsed."""
    calls: list[Any] = [*reply.tool_calls, *reply.invalid_tool_calls]
    if calls and out_of_steps:
        return [AIMessage("Sorry, need more steps to process this request.", id=reply.id)]
    seen = set()
    for call in calls:
        if not call["id"] or call["id"] in seen:
            call["id"] = f"call_{uuid4().hex[:12]}"
        seen.add(call["id"])
    return [reply, *(refusal(call, "The arguments are not valid JSON.") for call in reply.invalid_tool_calls)]


def round_limit(state: Any) -> dict[str, Any]:
    """Refuse the calls that would start one tool round too many, and end the turn."""
    refusals = [refusal(call, "Not run: too many tool rounds.") for call in pending_calls(state["messages"])]
    return {"messages": [*refusals, AIMessage("I stopped, because I reached the limit on tool rounds.")]}
