"""Keeps each tool call paired with exactly one result."""

from collections.abc import Sequence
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
