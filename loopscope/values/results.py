"""What a tool gave its caller, as data and back again.

A plain tool message is stored as its fields, like every other message. Anything else is stored under
"returned": a Command, a list of them, or the bare value of a tool that was called without a call id.
"""

from typing import Any

from langgraph.types import Command, Send

from loopscope.values.described import Described
from loopscope.values.messages import as_message
from loopscope.values.objects import built
from loopscope.values.plain import fields_of

_SEND = f"{Send.__module__}:{Send.__qualname__}"


def result_data(result: Any) -> dict[str, Any]:
    return {"returned": _with_sends_as_data(result)}


def _with_sends_as_data(value: Any) -> Any:
    if isinstance(value, Send):
        return Described(_SEND, {"node": value.node, "arg": value.arg})
    if isinstance(value, Command):
        fields = {**(fields_of(value) or {}), "goto": _with_sends_as_data(value.goto)}
        return Described(f"{type(value).__module__}:{type(value).__qualname__}", fields)
    return type(value)(map(_with_sends_as_data, value)) if type(value) in (list, tuple) else value


def result_from(data: dict[str, Any]) -> Any:
    """`data` was read with its classes."""
    return built(data["returned"]) if "returned" in data else as_message(whole_message(built(data)))


def whole_message(fields: dict[str, Any]) -> dict[str, Any]:
    """A reply that was streamed is stored as the sum of its chunks."""
    kind = str(fields.get("type"))
    if not kind.endswith("MessageChunk"):
        return fields
    kept = {
        name: value for name, value in fields.items() if name not in ("tool_call_chunks", "chunk_position")
    }
    return {**kept, "type": kind.removesuffix("MessageChunk").lower()}
