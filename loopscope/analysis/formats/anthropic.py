"""Anthropic's content blocks, as `BetaContentBlockParam` in the `anthropic` package lists them."""

from collections.abc import Iterator
from typing import Any

from loopscope.analysis.formats.parts import Part, Result, Said, Unread, call_with_object, text_at

# Anthropic runs these tools itself, and puts each call and its result into the same reply.
_OF_SERVER_TOOLS = {
    "server_tool_use",
    "mcp_tool_use",
    "advisor_tool_result",
    "bash_code_execution_tool_result",
    "code_execution_tool_result",
    "mcp_tool_result",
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
TYPES = {"tool_use", "tool_result", *_OF_SERVER_TOOLS, *_CONTENT}


def parts(block: dict[str, Any], said: Said) -> Iterator[Part]:
    if block["type"] == "tool_use":
        yield call_with_object(text_at(block, "id"), block["name"], block.get("input", {}), "reply")
    elif block["type"] == "tool_result" and said.by_the_model:
        yield Unread("a tool result that is in a reply")
    elif block["type"] == "tool_result":
        yield Result(text_at(block, "tool_use_id"))
    else:
        yield said
