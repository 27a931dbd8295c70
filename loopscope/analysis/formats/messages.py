"""A message with a role: OpenAI's Chat Completions, LangChain's forms, and whatever has blocks as content."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from loopscope.analysis.formats import anthropic, bedrock, gemini, responses
from loopscope.analysis.formats.parts import (
    CALL_OUT_OF_PLACE,
    Part,
    Result,
    Said,
    SavedCall,
    Unread,
    call_with_object,
    call_with_text,
    text_at,
    unparsed_call,
)
from loopscope.analysis.formats.strays import fields_with_calls

_ROLES = {
    **dict.fromkeys(("user", "human", "system", "developer"), "other"),
    **dict.fromkeys(("assistant", "ai"), "ai"),
    "tool": "tool",
    "function": "function",
}
_TOOL_MESSAGE, _FUNCTION_MESSAGE = "tool message", "function message"
_LANGCHAIN_CALLS = ("tool_call", "tool_call_chunk", "invalid_tool_call")
_CONTENT = {
    *("image_url", "input_audio", "file", "refusal"),  # Chat Completions
    *("input_text", "input_image", "input_file", "input_video", "output_text"),  # Responses
    *("audio", "video", "text-plain", "reasoning"),  # LangChain's standard blocks
    *("server_tool_call", "server_tool_call_chunk", "server_tool_result"),
    *("reasoning_content", "guard_content", "json"),  # langchain-aws
    *("media", "executable_code", "code_execution_result"),  # langchain-google-genai
}
# Under any other key with such a name, a form that is not known here may keep its calls.
_MAY_HOLD_CALLS = re.compile("tool|function|call|parts|blocks", re.IGNORECASE)
_READ_KEYS = {"content", "tool_calls", "invalid_tool_calls", "tool_call_chunks", "function_call"}


def parts_of(item: Any) -> list[Part]:
    """Of one item of a saved list, in any form. An item that is malformed raises a built-in error."""
    item = _unwrapped(item)
    if responses.is_an_item(item):
        return list(responses.parts(item))
    if gemini.is_a_content(item):
        return list(gemini.parts(item))
    name = item.get("role") or item.get("type")
    if name is None:
        raise KeyError("role")
    role = _ROLES.get(str(name).strip().lower().removesuffix("chunk").removesuffix("message"))
    if role is None and item.get("role"):
        raise ValueError(f"its role is {name!r}, not user, assistant, tool or system")
    if role is None:
        return [Unread(f"an item of type {name!r}")]
    if role == "tool":
        return [Result(text_at(item, "tool_call_id"), form=_TOOL_MESSAGE)]
    if role == "function":
        return [Result(None, text_at(item, "name"), _FUNCTION_MESSAGE)]
    return list(_spoken(item, Said(by_the_model=role == "ai")))


def id_of(item: Any) -> str | None:
    id = _unwrapped(item).get("id")
    return id if isinstance(id, str) else None


def is_langchains(item: Any) -> bool:
    """Whether only LangChain takes this message, so that its list is converted before a provider sees it."""
    fields = _unwrapped(item)
    if responses.is_an_item(fields) or gemini.is_a_content(fields):
        return False
    match fields.get("tool_calls"):
        case [{"args": _}, *_]:
            return True
    return "role" not in fields or "additional_kwargs" in fields


def is_a_pair(item: Any) -> bool:
    """LangChain's (role, content)."""
    return isinstance(item, list) and len(item) == 2 and isinstance(item[0], str)


def _unwrapped(item: Any) -> dict[str, Any]:
    if is_a_pair(item):
        return {"role": item[0], "content": item[1]}
    if not isinstance(item, dict):
        raise TypeError("it is not an object")
    if item.get("type") == "constructor":  # LangChain's dumpd
        return {"type": item["id"][-1], **item["kwargs"]}
    if isinstance(item.get("data"), dict) and "type" in item:  # messages_to_dict
        return {**item["data"], "type": item["type"]}
    return item


def _spoken(item: dict[str, Any], said: Said) -> Iterator[Part]:
    listed = _listed_calls(item)
    content = item.get("content")
    blocks = content if isinstance(content, list) else [content] if content else []
    # LangChain keeps a call in both places, and sends a block even if the list lacks it.
    ids = {call.id for call in listed}
    inner = [part for block in blocks for part in _block(block, said)]
    if any(isinstance(part, SavedCall) and part.id in ids for part in inner):
        listed = [replace(call, answered_by="") for call in listed]
    found = [*listed, *(part for part in inner if not (isinstance(part, SavedCall) and part.id in ids))]
    has_no_role = "role" not in item
    for part in found or [said]:
        if isinstance(part, SavedCall) and not said.by_the_model:
            yield CALL_OUT_OF_PLACE
        else:  # a provider's own rule for joining replies says nothing of LangChain's messages
            yield replace(part, gap="nothing") if isinstance(part, SavedCall) and has_no_role else part
    for key, value in item.items():
        if value and key not in _READ_KEYS and _MAY_HOLD_CALLS.search(key):
            yield Unread(f"the field {key!r}")
    yield from map(Unread, fields_with_calls(item, _READ_KEYS))


def _listed_calls(item: dict[str, Any]) -> list[SavedCall]:
    extra = item.get("additional_kwargs") or {}
    calls = [
        *map(_call, item.get("tool_calls") or ()),
        *(_call({**call, "type": "invalid_tool_call"}) for call in item.get("invalid_tool_calls") or ()),
    ]
    calls = calls or [_call(call) for call in extra.get("tool_calls") or item.get("tool_call_chunks") or ()]
    if not calls and (old := item.get("function_call") or extra.get("function_call")):
        call = call_with_text(None, old["name"], old.get("arguments", ""))
        return [replace(call, answered_by=_FUNCTION_MESSAGE)]
    return [replace(call, answered_by=_TOOL_MESSAGE) for call in calls]


def _call(call: dict[str, Any]) -> SavedCall:
    id, kind = None if call["id"] is None else text_at(call, "id"), call.get("type")
    if call.get("custom"):  # its input is free text
        return SavedCall(id, call["custom"]["name"])
    inner = call.get("function", call)
    name, arguments = inner["name"] or "", inner.get("arguments", inner.get("args", {}))
    if kind == "invalid_tool_call":
        return unparsed_call(id, name, arguments)
    if kind == "function" and "arguments" in inner:
        return call_with_text(id, name, arguments)
    return (call_with_text if isinstance(arguments, str) else call_with_object)(id, name, arguments)


def _block(block: Any, said: Said) -> Iterator[Part]:
    kind = str(block["type"]) if isinstance(block, dict) and "type" in block else None
    if isinstance(block, str) or kind in _CONTENT:
        yield said
    elif not isinstance(block, dict):
        yield Unread("content that is neither text nor a block")
    elif kind is None:
        yield from bedrock.parts(block, said)
    elif kind in _LANGCHAIN_CALLS:
        yield _call(block)
    elif kind == "non_standard":
        yield from _block(block["value"], said)
    elif kind in anthropic.TYPES:
        yield from anthropic.parts(block, said)
    elif kind in responses.TYPES:  # langchain-openai keeps a response's items as one message's blocks
        for part in responses.parts(block):
            yield replace(part, answered_by="") if isinstance(part, SavedCall) else part
    else:
        yield Unread(f"a block of type {kind!r}")
