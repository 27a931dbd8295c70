"""The content blocks of Bedrock's Converse API, as `ContentBlock` in botocore's model lists them.

A block has no `type`. Its one key says what it is.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from loopscope.analysis.formats.parts import Part, Result, Said, SavedCall, Unread, call_with_object, text_at

RESULT = "toolResult block"
_CONTENT = {
    "audio",
    "citationsContent",
    "document",
    "guardContent",
    "image",
    "reasoningContent",
    "searchResult",
    "text",
    "toolAddition",
    "toolRemoval",
    "video",
}


def parts(block: dict[str, Any], said: Said) -> Iterator[Part]:
    for key, inner in block.items():
        if key == "toolUse":
            id, name = text_at(inner, "toolUseId"), inner["name"]
            if inner.get("type") == "server_tool_use":
                yield SavedCall(id, name, is_awaited=False)
            else:
                yield replace(call_with_object(id, name, inner.get("input", {}), "reply"), answered_by=RESULT)
        elif key == "toolResult":
            yield Result(text_at(inner, "toolUseId"), form=RESULT)
        elif key in _CONTENT:
            yield said
        elif key != "cachePoint":
            yield Unread(f"a block with the key {key!r}")
