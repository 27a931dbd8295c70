"""Finds the conversations in a file: a list of messages, request bodies, JSON Lines, a run or a trace."""

import json
from dataclasses import replace
from typing import Any

from loopscope.analysis.formats import responses, runs
from loopscope.analysis.formats.conversation import Conversation
from loopscope.analysis.formats.messages import is_a_pair
from loopscope.analysis.formats.strays import fields_with_calls
from loopscope.analysis.formats.tracers import Traced, is_a_tool_schema, traced_in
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
        listed = list(values.values())
        return runs.printed(listed, what) or _traces(listed, what) or _several(values)
    value = parse_json(text, what)
    if runs.is_shared(value):
        return runs.shared(value, what)
    if isinstance(value, dict) and value.get("kind") == "recording":
        raise LoopscopeError(f"{what} is a recording. Open it as a run, and read its Findings.")
    if traces := _traces(value, what):
        return traces
    if isinstance(value, list) and value and not is_a_pair(value):
        return _several({f"conversation {number}": one for number, one in enumerate(value, 1)})
    if found := _held("", value):
        return found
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
        return [_of_messages("", list(values.values()))]
    return [one for label, held in found.items() for one in held or [_without_messages(label)]]


def _without_messages(label: str) -> Conversation:
    return Conversation(label, [], unread=["it holds no messages"])


def _of_messages(label: str, items: list[Any]) -> Conversation:
    end = len(items)
    while end and is_a_tool_schema(items[end - 1]):
        end -= 1
    return Conversation(label, items[:end], is_langchains=end < len(items))


def _traces(value: Any, what: str) -> list[Conversation]:
    """What each model call was sent. Of a trace that was exported without its calls, what the run held."""
    traces: dict[str, list[Traced]] = {}
    for one in traced_in(value):
        traces.setdefault(one.trace or str(len(traces)), []).append(one)
    found = []
    for trace, runs_in_it in traces.items():
        calls = [one for one in runs_in_it if one.is_a_model_call]
        held = [sent for call in calls for sent in _sent_to(call)] if calls else _held_by(runs_in_it)
        found += [replace(one, source=trace) for one in held]
    if traces and not any(one.items or one.continues for one in found):
        raise LoopscopeError(
            f"{what} is a trace, but it holds no messages. Export it with the inputs of its model calls."
        )
    others = [one for one in value if not traced_in(one)] if traces and isinstance(value, list) else []
    found += [
        held for one in others for held in _held("another entry", one) or [_without_messages("an entry")]
    ]
    return [replace(found[0], label="")] if len(found) == 1 else found


def _sent_to(call: Traced) -> list[Conversation]:
    label, given = f"the input of {call.label}", call.input
    if isinstance(given, dict) and isinstance(given.get("prompts"), list):  # a model that takes no messages
        given = [["user", prompt] for prompt in given["prompts"]]
    elif isinstance(given, str) and not given.lstrip().startswith(("[", "{")):  # or else JSON, cut short
        given = [["user", given]]
    return _held(label, [given] if _is_a_message(given) else given) or [_without_messages(label)]


def _held_by(traced: list[Traced]) -> list[Conversation]:
    """The run may have paused before its last calls, so they need no result."""
    found = []
    for one in traced:
        for part, value in (("input", one.input), ("output", one.output)):
            held = _held(f"the {part} of {one.label}", value)
            is_whole = part == "input" or one is traced[0]  # a node's output is only what it adds
            found += [
                replace(each, complete=part == "input" and len(traced) == 1 and not _held("", one.output))
                for each in held
                if is_whole and all(map(_is_a_message, each.items))
            ]
    return found or [_without_messages(traced[0].label)]


def _held(label: str, value: Any) -> list[Conversation]:
    if isinstance(value, list):
        if not value or is_a_pair(value):
            return []
        if not all(isinstance(one, list) and one and not is_a_pair(one) for one in value):
            return [_of_messages(label, value)]
        # LangChain gives its tracers a batch of conversations, which mostly has one.
        labels = [f"{label}{label and ', '}conversation {n}" for n, _ in enumerate(value, 1)]
        return list(map(_of_messages, labels if len(value) > 1 else [label], value))
    if not isinstance(value, dict) or "role" in value or responses.is_an_item(value):
        return []
    for key in filter(value.__contains__, _HOLDERS):
        inner = value[key]
        if key in ("input", "contents") and isinstance(inner, str):
            inner = [["user", inner]]
        elif key == "contents":  # Gemini also takes one content, and texts in the place of contents
            listed = inner if isinstance(inner, list) else [inner]
            inner = [["user", one] if isinstance(one, str) else one for one in listed]
        if found := _held(label, inner):
            unread, continues = list(fields_with_calls(value, [key])), any(map(value.get, _CONTINUES))
            return [
                replace(one, continues=one.continues or continues, unread=[*one.unread, *unread])
                for one in found
            ]
    if value.get("previous_response_id") and not value.get("input"):  # it only asks the model to go on
        return [Conversation(label, [], continues=True, unread=list(fields_with_calls(value, [])))]
    return []
