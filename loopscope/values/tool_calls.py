"""Finds the tool calls that wait, and changes one with each copy that a provider or a Send keeps of it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.messages.tool import tool_call

from loopscope.model.errors import LoopscopeError

# HumanInTheLoopMiddleware leaves the reply as it is, and applies these on the way to the tool.
_REVIEWERS_EDITS = "hitl_edited_tool_calls"


def waiting_calls(messages: Sequence[Any], state: Mapping[str, Any]) -> dict[Any, tuple[str, Any]]:
    """The tool and arguments of each call of the last reply that has no result yet, by its id."""
    answered, edits = set(), state.get(_REVIEWERS_EDITS) or {}
    for message in reversed(messages):
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
        elif isinstance(message, AIMessage):
            calls = {call["id"]: edits.get(call["id"], call) for call in message.tool_calls}
            return {id: (call["name"], call["args"]) for id, call in calls.items() if id not in answered}
        elif not isinstance(message, BaseMessage):
            break
    return {}


def with_call_changed(
    fields: dict[str, Any], call_id: str, args: Mapping[str, Any], names: Mapping[str, str]
) -> dict[str, Any]:
    """`fields` are a message's. The new arguments and tools are by call id, and either may lack this call."""
    calls = [*fields.get("tool_calls", ()), *fields.get("invalid_tool_calls", ())]
    call = next((call for call in calls if call["id"] == call_id), None)
    if call is None:
        known = ", ".join(str(call["id"]) for call in calls) or "none"
        raise LoopscopeError(f"That message has no tool call {call_id!r}. Its calls are: {known}.")
    name, arguments = names.get(call_id, call["name"] or "").strip(), args.get(call_id, call["args"])
    if call_id in names and not name:
        raise LoopscopeError("A call needs a tool. Give the name of one.")
    if not isinstance(arguments, dict):
        raise LoopscopeError(f'The arguments of {name} must be an object, such as {{"a": 1}}.')
    new = tool_call(name=name, args=arguments, id=call_id)
    valid = [new if other["id"] == call_id else other for other in fields["tool_calls"]]
    # Providers keep their own copy of a call, and would send the old one back to the model.
    extras = {key: value for key, value in fields["additional_kwargs"].items() if key != "tool_calls"}
    if _is_a_copy(extras.get("function_call"), call):  # Gemini's, which has no id
        extras["function_call"] = _in_its_form(extras["function_call"], new)
    copies = [key for key in ("content", "tool_call_chunks") if key in fields]
    return {
        **fields,
        **{key: with_current_calls(fields[key], {call_id: new}) for key in copies},
        "tool_calls": valid if new in valid else [*valid, new],
        "invalid_tool_calls": [other for other in fields["invalid_tool_calls"] if other["id"] != call_id],
        "additional_kwargs": extras,
    }


def _is_a_copy(function: Any, call: Mapping[str, Any]) -> bool:
    try:
        return bool(function["name"] == call["name"] and json.loads(function["arguments"]) == call["args"])
    except (TypeError, KeyError, ValueError):
        return False


def with_current_calls(value: Any, calls: Mapping[Any, Any]) -> Any:
    """Update every copy of these calls, which are by id, inside a content block or a Send's payload."""
    if isinstance(value, list):
        return [with_current_calls(item, calls) for item in value]
    if not isinstance(value, dict):
        return value
    call_id = value.get("call_id") or value.get("id")
    if isinstance(call_id, str) and call_id in calls:
        if "name" in value:
            return _in_its_form(value, calls[call_id])
        if isinstance(value.get("function"), dict):
            return {**value, "function": _in_its_form(value["function"], calls[call_id])}
    return {key: with_current_calls(item, calls) for key, item in value.items()}


def _in_its_form(copy: dict[str, Any], call: Mapping[str, Any]) -> dict[str, Any]:
    def current(key: str, old: Any) -> Any:
        if key in ("args", "input", "arguments"):
            return json.dumps(call["args"]) if isinstance(old, str) else call["args"]
        return call["name"] if key == "name" else old

    return {key: current(key, item) for key, item in copy.items() if key != "partial_json"}
