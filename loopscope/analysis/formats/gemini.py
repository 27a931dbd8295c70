"""Gemini's contents, with the fields of `Part` in the `google-genai` package.

The REST API writes the names in camel case, and Python in snake case.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_snake

from loopscope.analysis.formats.parts import (
    CALL_OUT_OF_PLACE,
    RESULT_OUT_OF_PLACE,
    Part,
    Result,
    Said,
    SavedCall,
    Unread,
    call_with_object,
)

RESULT = "functionResponse"
_ROLES = ("user", "model", "function", "tool", "system")
_CONTENT = {
    "audio_metadata",
    "audio_transcription",
    "code_execution_result",
    "document_metadata",
    "executable_code",
    "file_data",
    "image_metadata",
    "inline_data",
    "media_processing",
    "media_resolution",
    "part_metadata",
    "speech_metadata",
    "spreadsheet_metadata",
    "text",
    "thought",
    "thought_signature",
    "tool_call",  # this and its response are of a tool that Google runs
    "tool_response",
    "video_metadata",
}


def is_a_content(item: dict[str, Any]) -> bool:
    return "parts" in item and "content" not in item and (item.get("role") or "user") in _ROLES


def parts(item: dict[str, Any]) -> Iterator[Part]:
    """Text may come before a result in the same turn, so what was said is given last."""
    listed = item["parts"] if isinstance(item["parts"], list) else [item["parts"] or {}]
    fields = [field for part in listed if not isinstance(part, str) for field in part.items()]
    found = [part for key, value in fields if value is not None and (part := _part(key, value))]
    is_a_reply = item.get("role") == "model"
    for part in found:
        yield CALL_OUT_OF_PLACE if isinstance(part, SavedCall) and not is_a_reply else part
    if not any(isinstance(part, Result) for part in found):
        yield Said(by_the_model=is_a_reply)
    elif is_a_reply:
        yield RESULT_OUT_OF_PLACE


def _part(key: str, value: Any) -> Part | None:
    name = to_snake(key)
    if name == "function_call":
        arguments = {} if value.get("args") is None else value["args"]
        return replace(call_with_object(_id(value), value["name"], arguments, "reply"), answered_by=RESULT)
    if name == "function_response":
        return Result(_id(value), str(value["name"]), RESULT)
    return None if name in _CONTENT else Unread(f"a part with the key {key!r}")


def _id(fields: dict[str, Any]) -> str | None:
    return str(fields["id"]) if fields.get("id") else None
