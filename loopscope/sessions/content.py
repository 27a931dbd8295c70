"""A message as the page draws it."""

import hashlib
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from markdown_it import MarkdownIt

from loopscope.sessions.pictures import embedded_picture
from loopscope.values.messages import role_of
from loopscope.values.plain import plain, to_json

PREVIEW = 1200
PICTURE = "picture"  # the kind of a block whose text is a data: address
_LONGEST_MARKDOWN = 50_000
# Raw HTML stays text, an image is never fetched, and the parser refuses javascript: links.
_MARKDOWN = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("image")
_CALL_BLOCKS = ("tool_call", "tool_use", "tool_call_chunk", "invalid_tool_call", "function_call")


def message_view(message: BaseMessage, raw: Any) -> dict[str, Any]:
    role = role_of(message)
    calls: list[Any] = (
        [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []
    )
    answers = message.tool_call_id if isinstance(message, ToolMessage) else None
    said = repr((role, raw["content"], answers, [(c["id"], c["name"], c["args"]) for c in calls]))
    return {
        "role": role,
        "id": message.id,
        "name": message.name,
        "says": hashlib.sha256(said.encode(errors="replace")).hexdigest()[:12],
        "blocks": list(_blocks(message)),
        "calls": [
            {
                "id": c["id"],
                "name": c["name"],
                "args": plain(c["args"]),
                "invalid": not isinstance(c["args"], dict),
            }
            for c in calls
        ],
        "answers": answers,
        "failed": getattr(message, "status", None) == "error",
        "raw": raw,
    }


def folded_item(item: dict[str, Any], size: int) -> dict[str, Any]:
    """The start of a message or a value that is too large to send unasked."""
    start = _folded_message(item) if "role" in item else {"value": to_json(item["value"])[:PREVIEW]}
    return {**start, "folded": size}


def _folded_message(view: dict[str, Any]) -> dict[str, Any]:
    text = "\n".join(block["text"][:PREVIEW] for block in view["blocks"] if block["kind"] != PICTURE)[
        :PREVIEW
    ]
    calls = [
        {**call, "args": call["args"] if len(to_json(call["args"])) < PREVIEW else "…"}
        for call in view["calls"]
    ]
    blocks = [{"kind": "text", "text": text}] * bool(text)
    blocks += [{"kind": PICTURE, "text": ""} for block in view["blocks"] if block["kind"] == PICTURE]
    return {**view, "blocks": blocks, "calls": calls, "raw": None}


def markup_of(view: dict[str, Any]) -> list[str | None]:
    """HTML for each block that is Markdown. A tool's result is data, and is shown as it is."""
    return [
        _MARKDOWN.render(block["text"])
        if view["role"] != "tool" and block["kind"] == "text" and len(block["text"]) < _LONGEST_MARKDOWN
        else None
        for block in view["blocks"]
    ]


def _blocks(message: BaseMessage) -> Iterator[dict[str, str]]:
    if isinstance(reasoning := message.additional_kwargs.get("reasoning_content"), str) and reasoning:
        yield {"kind": "reasoning", "text": reasoning}
    for block in message.content if isinstance(message.content, list) else [message.content]:
        data = block if isinstance(block, dict) else {"type": "text", "text": str(block)}
        kind, text = str(data.get("type", "data")), data.get("text")
        if kind in ("text", "input_text", "output_text") and isinstance(text, str):
            if text:
                yield {"kind": "text", "text": text}
        elif kind in ("reasoning", "thinking") and (thought := _thought(data)):
            yield {"kind": "reasoning", "text": thought}
        elif address := embedded_picture(data):
            yield {"kind": PICTURE, "text": address}
        elif kind not in _CALL_BLOCKS or not getattr(message, "tool_calls", None):
            yield {"kind": kind, "text": to_json(data, 2)}


def _thought(block: dict[str, Any]) -> str:
    summary = block.get("summary")
    parts = (
        [part.get("text") for part in summary if isinstance(part, dict)] if isinstance(summary, list) else []
    )
    return "\n".join(filter(None, map(_text, [block.get("reasoning"), block.get("thinking"), *parts])))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
