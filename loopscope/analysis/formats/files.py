"""Finds the conversations in a file: a list of messages, request bodies, JSON Lines, or a run."""

import json
from typing import Any

from loopscope.analysis.formats import responses, runs
from loopscope.analysis.formats.conversation import Conversation
from loopscope.analysis.formats.messages import is_a_pair
from loopscope.analysis.formats.strays import fields_with_calls
from loopscope.files.reader import parse_json
from loopscope.model.errors import LoopscopeError

# Where a request, a line of a provider's batch, or a thread's state has its messages.
_HOLDERS = ("messages", "contents", "input", "body", "params", "request", "modelInput", "values")
# A request with one of these goes on from what OpenAI or Gemini has stored.
_CONTINUES = ("previous_response_id", "conversation", "cachedContent", "cached_content")


def conversations(text: str, what: str) -> list[Conversation]:
    # As bytes, because str.splitlines also splits at characters that JSON strings may hold.
    lines = [(n, line.decode()) for n, line in enumerate(text.encode().splitlines(), 1) if line.strip()]
    if not lines:
        raise LoopscopeError(f"{what} is empty. Give a list of messages, a request body, or JSON Lines.")
    if len(lines) > 1 and _is_json(lines[0][1]):
        values = {f"line {number}": parse_json(line, f"{what}, line {number},") for number, line in lines}
        return runs.printed(list(values.values()), what) or _several(values)
    value = parse_json(text, what)
    if runs.is_shared(value):
        return runs.shared(value, what)
    if isinstance(value, dict) and value.get("kind") == "recording":
        raise LoopscopeError(f"{what} is a recording. Open it as a run, and read its Findings.")
    if isinstance(value, list) and value and not is_a_pair(value):
        return _several({f"conversation {number}": one for number, one in enumerate(value, 1)})
    if found := _held("", value):
        return [found]
    if _is_a_message(value):
        return [Conversation("", [value])]
    raise LoopscopeError(f'{what} holds no messages. Give a list of them, or an object with "messages".')


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _is_a_message(value: Any) -> bool:
    return is_a_pair(value) or (
        isinstance(value, dict) and not value.keys().isdisjoint(("role", "type", "parts"))
    )


def _several(values: dict[str, Any]) -> list[Conversation]:
    """Each value is a conversation of its own, or else each is a message."""
    found = {label: _held(label, value) for label, value in values.items()}
    if not any(found.values()) or any(not found[label] and _is_a_message(values[label]) for label in values):
        return [Conversation("", list(values.values()))]
    return [one or Conversation(label, [], unread=["it holds no messages"]) for label, one in found.items()]


def _held(label: str, value: Any) -> Conversation | None:
    if isinstance(value, list):
        return Conversation(label, value) if value and not is_a_pair(value) else None
    if not isinstance(value, dict) or "role" in value or responses.is_an_item(value):
        return None
    for key in filter(value.__contains__, _HOLDERS):
        inner = value[key]
        if key in ("input", "contents") and isinstance(inner, str):
            inner = [["user", inner]]
        elif key == "contents":  # Gemini also takes one content, and texts in the place of contents
            listed = inner if isinstance(inner, list) else [inner]
            inner = [["user", one] if isinstance(one, str) else one for one in listed]
        if found := _held(label, inner):
            unread = [*found.unread, *fields_with_calls(value, [key])]
            continues = found.continues or any(map(value.get, _CONTINUES))
            return Conversation(label, found.items, continues, unread=unread)
    if value.get("previous_response_id") and not value.get("input"):  # it only asks the model to go on
        return Conversation(label, [], continues=True, unread=list(fields_with_calls(value, [])))
    return None
