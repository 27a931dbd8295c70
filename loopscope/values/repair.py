"""Rewrites a list of messages so that every call has exactly one result, directly after it."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

# Not "was not run": a node may run a call in a way that leaves no record.
_NO_RESULT = "This call has no result."


def repaired(
    messages: Sequence[BaseMessage], *, complete: bool, endings: Mapping[str, str] | None = None
) -> list[BaseMessage]:
    """Unless the list is `complete`, the calls of its last reply are left for their tools to answer.

    `endings` has the text for a missing result, by call id.
    """
    results: dict[tuple[int, str | None], list[ToolMessage]] = defaultdict(list)
    callers: dict[str | None, int] = {}
    speakers: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, ToolMessage):
            if message.tool_call_id in callers:
                results[callers[message.tool_call_id], message.tool_call_id].append(message)
            continue
        if isinstance(message, AIMessage):
            callers |= {
                call["id"]: len(speakers) for call in [*message.tool_calls, *message.invalid_tool_calls]
            }
        speakers.append(message)
    mended: list[BaseMessage] = []
    for index, message in enumerate(speakers):
        if not isinstance(message, AIMessage) or not (message.tool_calls or message.invalid_tool_calls):
            mended.append(message)
            continue
        calls: list[Any] = []
        answers = []
        call: Any
        for call in [*message.tool_calls, *message.invalid_tool_calls]:
            taken = not call["id"] or any(other["id"] == call["id"] for other in calls)
            id = f"call_{uuid.uuid4().hex[:12]}" if taken else call["id"]
            invalid = call.get("type") == "invalid_tool_call"
            calls.append(
                {
                    "name": call["name"] or "unknown",
                    "args": {} if invalid else call["args"],
                    "id": id,
                    "type": "tool_call",
                }
            )
            if found := results[index, call["id"]]:
                answers.append(found.pop(0).model_copy(update={"tool_call_id": id}))
            elif complete or invalid or index < len(speakers) - 1:
                ending = (endings or {}).get(call["id"], _NO_RESULT)
                text = "The arguments could not be parsed." if invalid else ending
                answers.append(
                    ToolMessage(
                        text, tool_call_id=id, name=call["name"], status="error", id=str(uuid.uuid4())
                    )
                )
        extra = {key: value for key, value in message.additional_kwargs.items() if key != "tool_calls"}
        changes = {"tool_calls": calls, "invalid_tool_calls": [], "additional_kwargs": extra}
        mended += [message if calls == message.tool_calls else message.model_copy(update=changes), *answers]
    return mended
