"""The items of OpenAI's Responses API, as `ResponseInputItem` in the `openai` package lists them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from loopscope.analysis.formats.parts import Part, Result, SavedCall, Stored, call_with_text, text_at

# The caller answers each of these with an item of the same type that ends in `_output`.
_CALLS = {
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
}
# These are the caller's to answer only if their `execution` is "client".
_RUN_BY_EITHER = {
    "tool_search_call": "tool_search_output",
    "video_metadata_call": "video_metadata_call_output",
    "video_read_call": "video_read_call_output",
}
_RESULTS = {f"{kind}_output" for kind in _CALLS}
_NEED_NO_ANSWER = {
    "additional_tools",
    "clock_call",
    "clock_call_output",
    "code_interpreter_call",
    "compaction",
    "compaction_trigger",
    "configuration_update",
    "current_time_reminder",
    "file_search_call",
    "image_generation_call",
    "mcp_call",
    "mcp_list_tools",
    "program",
    "program_output",
    "reasoning",
    "reasoning_deadline",
    "web_search_call",
}
TYPES = {
    *_CALLS,
    *_RESULTS,
    *_RUN_BY_EITHER,
    *_RUN_BY_EITHER.values(),
    *_NEED_NO_ANSWER,
    "item_reference",
    "mcp_approval_request",
    "mcp_approval_response",
}


def is_an_item(item: dict[str, Any]) -> bool:
    """Other than a message. A reference may leave its type out."""
    return str(item.get("type")) in TYPES or [key for key in item if item[key] is not None] == ["id"]


def parts(item: dict[str, Any]) -> Iterator[Part]:
    kind = item.get("type") or "item_reference"
    if kind == "item_reference":
        if not (id := text_at(item, "id")).startswith(("msg_", "rs_")):  # a message, or reasoning
            yield Stored(may_be_a_result=not id.startswith("fc_"))
    elif kind == "mcp_approval_request":
        name = f"{item['name']} (a request for approval)"
        yield SavedCall(text_at(item, "id"), name, "round", answered_by="mcp_approval_response")
    elif kind == "mcp_approval_response":
        yield Result(text_at(item, "approval_request_id"), form=kind)
    elif kind in _CALLS or (kind in _RUN_BY_EITHER and item.get("call_id")):
        yield replace(_call(item, kind), answered_by=_RUN_BY_EITHER.get(kind, f"{kind}_output"))
    elif kind == "local_shell_call_output":
        yield Result(text_at(item, "call_id" if item.get("call_id") else "id"), form=kind)
    elif kind in _RESULTS:
        if item.get("call_id") or not item.get("name"):  # with a name alone, it claims no call
            yield Result(text_at(item, "call_id"), form=kind)
    elif kind in _RUN_BY_EITHER.values() and item.get("call_id") and item.get("execution") != "server":
        yield Result(text_at(item, "call_id"), form=kind)


def _call(item: dict[str, Any], kind: str) -> SavedCall:
    id, name = text_at(item, "call_id"), str(item.get("name") or kind.removesuffix("_call"))
    if item.get("async") or item.get("async_") or (kind not in _CALLS and item.get("execution") != "client"):
        return SavedCall(id, name, is_awaited=False)
    if kind == "function_call":
        return call_with_text(id, item["name"], item["arguments"], "round")
    return SavedCall(id, name, "round")
