"""Checks a saved message history in OpenAI, Anthropic or LangChain form."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from loopscope.analysis.chat import check_messages
from loopscope.analysis.finding import Finding
from loopscope.files.reading import parse_json
from loopscope.records.errors import LoopscopeError

_ROLES = {
    **dict.fromkeys(("user", "human"), "human"),
    **dict.fromkeys(("assistant", "ai"), "ai"),
    **dict.fromkeys(("system", "developer", "function"), "system"),  # function results have no call ids
    "tool": "tool",
}


@dataclass(frozen=True)
class Checked:
    label: str  # empty, unless the file holds several conversations
    messages: int
    findings: list[Finding]  # message_index counts the file's own items, from 0

    def place(self, finding: Finding) -> str:
        return f"{self.label}{self.label and ', '}message {(finding.message_index or 0) + 1}"


def check_history(text: str, what: str) -> list[Checked]:
    """A saved history is taken as complete: a provider refuses one that ends with an open call."""
    checked = []
    for label, items in _conversations(text, what):
        placed = list(_messages(items, f"{what}{label and ', '}{label}"))
        faults = check_messages([message for _, message in placed], complete=True)
        found = [replace(fault, message_index=placed[fault.message_index or 0][0]) for fault in faults]
        checked.append(Checked(label, len(items), found))
    return checked


def _conversations(text: str, what: str) -> list[tuple[str, list[Any]]]:
    # As bytes, because str.splitlines also splits at characters that JSON strings may hold.
    lines = [(n, line.decode()) for n, line in enumerate(text.encode().splitlines(), 1) if line.strip()]
    if not lines:
        raise LoopscopeError(f"{what} is empty. Give a list of messages, a request body, or JSON Lines.")
    if len(lines) == 1 or not _is_json(lines[0][1]):
        value = parse_json(text, what)
        return [("", _listed(value) or _alone(value, what))]
    values = [(f"line {number}", parse_json(line, f"{what}, line {number},")) for number, line in lines]
    if all(_listed(value) for _, value in values):
        return [(label, _listed(value)) for label, value in values]
    return [("", [value for _, value in values])]


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict) and "role" not in value:
        inner = next((value[key] for key in ("messages", "input", "body", "values") if key in value), None)
        return _listed(inner)
    return value if isinstance(value, list) else []


def _alone(value: Any, what: str) -> list[Any]:
    if isinstance(value, dict) and ("role" in value or "type" in value):
        return [value]
    raise LoopscopeError(f'{what} holds no messages. Give a list of them, or an object with "messages".')


def _messages(items: list[Any], what: str) -> Iterator[tuple[int, BaseMessage]]:
    reply: AIMessage | None = None
    for position, item in enumerate(items):
        try:
            for message in _converted(item):
                message.id = _id_of(item)  # in place of the one that LangChain makes up
                # The Responses API lists each call of one reply as an item of its own.
                if reply and isinstance(message, AIMessage) and _kind(item) == "function_call":
                    reply.tool_calls += message.tool_calls
                    reply.invalid_tool_calls += message.invalid_tool_calls
                else:
                    reply = message if isinstance(message, AIMessage) else None
                    yield position, message
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
            raise LoopscopeError(
                f"Item {position + 1} of {what} is not an OpenAI, Anthropic or LangChain message: {cause}."
            ) from None


def _kind(item: Any) -> str:
    return str(item.get("type", "")) if isinstance(item, dict) else ""


def _id_of(item: Any) -> str | None:
    fields = (item.get("kwargs") or item.get("data") or item) if isinstance(item, dict) else None
    return fields["id"] if isinstance(fields, dict) and isinstance(fields.get("id"), str) else None


def _converted(item: Any) -> Iterator[BaseMessage]:
    if isinstance(item, list) and len(item) == 2:
        item = {"role": item[0], "content": item[1]}
    if not isinstance(item, dict):
        raise TypeError("it is not an object")
    kind = _kind(item)
    if kind == "function_call":
        yield _reply([(item["call_id"], item["name"], item["arguments"])])
    elif kind == "function_call_output":
        yield ToolMessage("", tool_call_id=item["call_id"])
    elif kind == "constructor":  # LangChain's dumpd
        yield from _converted({"type": item["id"][-1], **item["kwargs"]})
    elif isinstance(item.get("data"), dict):  # messages_to_dict
        yield from _converted({**item["data"], "type": kind})
    elif "role" in item or not (
        kind in ("reasoning", "item_reference") or kind.endswith(("_call", "_call_output"))
    ):
        yield from _spoken(item, str(item.get("role") or kind))


def _spoken(item: dict[str, Any], name: str) -> Iterator[BaseMessage]:
    role = _ROLES.get(name.strip().lower().removesuffix("chunk").removesuffix("message"))
    content = item.get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    if role is None:
        raise ValueError(f"its role is {name!r}, not user, assistant, tool or system")
    if role == "tool":
        yield ToolMessage("", tool_call_id=item["tool_call_id"])
    elif role == "ai":
        listed = [*(item.get("tool_calls") or ()), *(item.get("invalid_tool_calls") or ())]
        listed = listed or (item.get("additional_kwargs") or {}).get("tool_calls") or []
        calls = [_call(call) for call in listed]
        used = [_call(block) for block in blocks if block.get("type") in ("tool_use", "tool_call")]
        yield _reply(calls or used)
    elif any(block.get("type") == "tool_result" for block in blocks):
        for block in blocks:
            is_result = block.get("type") == "tool_result"
            yield ToolMessage("", tool_call_id=block["tool_use_id"]) if is_result else HumanMessage("")
    else:
        yield HumanMessage("") if role == "human" else SystemMessage("")


def _call(call: dict[str, Any]) -> tuple[Any, Any, Any]:
    if "custom" in call:  # its input is free text
        return call["id"], call["custom"]["name"], {}
    inner = call.get("function", call)
    arguments = inner.get("arguments", inner.get("args", inner.get("input", {})))
    return call["id"], inner["name"], [arguments] if call.get("type") == "invalid_tool_call" else arguments


def _reply(calls: list[tuple[Any, Any, Any]]) -> AIMessage:
    valid, invalid = [], []
    for id, name, arguments in calls:
        # LangChain's converter would complete arguments that were cut off, and so hide the fault.
        text = isinstance(arguments, str)
        parsed = json.loads(arguments or "{}") if text and _is_json(arguments or "{}") else arguments
        if isinstance(parsed, dict):
            valid.append({"id": id, "name": name or "", "args": parsed})
        else:
            shown = arguments[0] if isinstance(arguments, list) and arguments else arguments
            invalid.append({"id": id, "name": name or "", "args": str(shown), "error": None})
    return AIMessage("", tool_calls=valid, invalid_tool_calls=invalid)
