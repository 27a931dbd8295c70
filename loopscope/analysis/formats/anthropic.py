"""Anthropic's content blocks, as `BetaContentBlockParam` in the `anthropic` package lists them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from loopscope.analysis.formats.parts import (
    RESULT_OUT_OF_PLACE,
    Part,
    Result,
    Said,
    SavedCall,
    Served,
    call_with_object,
    text_at,
)

RESULT = "tool_result block"
# Anthropic runs these tools itself, and puts their calls and results into its replies.
_OF_SERVER_TOOLS = {"server_tool_use", "mcp_tool_use", "mcp_tool_result"}
_SERVED = {
    "advisor_tool_result",
    "bash_code_execution_tool_result",
    "code_execution_tool_result",
    "text_editor_code_execution_tool_result",
    "tool_search_tool_result",
    "web_fetch_tool_result",
    "web_search_tool_result",
}
_CONTENT = {
    "compaction",
    "container_upload",
    "document",
    "fallback",
    "image",
    "mcp_tool_listing",
    "redacted_thinking",
    "search_result",
    "text",
    "thinking",
    "tool_addition",
    "tool_removal",
}
TYPES = {"tool_use", "tool_result", *_OF_SERVER_TOOLS, *_SERVED, *_CONTENT}


def parts(block: dict[str, Any], said: Said) -> Iterator[Part]:
    if block["type"] == "tool_use":
        call = call_with_object(text_at(block, "id"), block["name"], block.get("input", {}), "reply")
        yield replace(call, answered_by=RESULT)
    elif block["type"] == "tool_result" and said.by_the_model:
        yield RESULT_OUT_OF_PLACE
    elif block["type"] == "tool_result":
        yield Result(text_at(block, "tool_use_id"), form=RESULT)
    else:
        yield said
        if block["type"] == "server_tool_use" and said.by_the_model:
            yield SavedCall(text_at(block, "id"), block["name"], is_awaited=False)
        elif block["type"] in _SERVED:
            yield Served(text_at(block, "tool_use_id"))
