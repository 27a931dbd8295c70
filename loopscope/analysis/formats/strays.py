"""Finds calls and results in the fields that no reader looks at, so that such a file is not called sound."""

from collections.abc import Collection, Iterator
from typing import Any

_KEYS = {
    "callid",
    "functioncall",
    "functionresponse",
    "toolcallid",
    "toolcalls",
    "toolresult",
    "tooluse",
    "tooluseid",
}
# Schemas, whose fields may have any name, and what LangChain keeps beside a message.
_NEVER_SENT_AS_CALLS = {"properties", "additional_kwargs", "response_metadata"}


def fields_with_calls(fields: dict[str, Any], read: Collection[str]) -> Iterator[str]:
    """Describes each such field, other than those that were `read`."""
    for key, value in fields.items():
        if key not in read and key not in _NEVER_SENT_AS_CALLS and _holds_calls(value):
            yield f"the field {key!r}"


def _holds_calls(value: Any) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, list) and any(map(_holds_calls, value))
    return value.get("type") == "tool_use" or any(
        (inner and key.replace("_", "").lower() in _KEYS) or _holds_calls(inner)
        for key, inner in value.items()
        if key not in _NEVER_SENT_AS_CALLS
    )
