"""Finds the message lists in a state, under whatever key and in whatever form they are kept."""

import json
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    RemoveMessage,
    convert_to_messages,
    messages_from_dict,
)
from pydantic import ValidationError

from loopscope.privacy.policy import Hider
from loopscope.values.plain import plain, shorten, to_json

# What create_react_agent's pre-model hook hands to the model: a copy, not the conversation.
MODEL_INPUT_KEY = "llm_input_messages"
_ROLES = {
    "human": "human",
    "user": "human",
    "ai": "ai",
    "assistant": "ai",
    "tool": "tool",
    "function": "tool",
}
_TYPES = {"human", "ai", "tool", "system", "chat", "function"}
_DUMPED = {"type", "content", "additional_kwargs", "response_metadata"}


def role_of(message: BaseMessage) -> str:
    kind = message.role if isinstance(message, ChatMessage) else message.type
    return _ROLES.get(kind.removesuffix("MessageChunk").lower(), "system")


def as_message(item: Any) -> BaseMessage:
    """Convert one message in any form that LangChain accepts. Otherwise a ValueError says why not."""
    if isinstance(item, BaseMessage):
        return item
    try:
        if isinstance(item, dict) and item.get("type") in _TYPES:
            # convert_to_messages would move usage and invalid tool calls into additional_kwargs.
            return messages_from_dict([item if "data" in item else {"type": item["type"], "data": item}])[0]
        return convert_to_messages([item])[0]
    except (ValueError, KeyError, TypeError, AttributeError, NotImplementedError) as error:
        raise ValueError(_fault(item, error)) from error


def message_of(fields: Mapping[str, Any]) -> BaseMessage:
    """From the fields that a message was stored with, whatever its class was."""
    kind = str(fields.get("type")).removesuffix("MessageChunk").lower()
    try:
        return as_message({**fields, "type": kind})
    except ValueError:  # a message class of the user's own
        return ChatMessage(role=kind, content=fields.get("content", ""), id=fields.get("id"))


def is_dumped_message(item: Any) -> bool:
    """Whether JSON data has all the fields of a message object, as no dict that a user writes has."""
    return type(item) is dict and item.keys() >= _DUMPED


def dumped_message(fields: Mapping[str, Any]) -> BaseMessage:
    is_a_removal = fields["type"] == "remove" and isinstance(fields.get("id"), str)
    return RemoveMessage(fields["id"]) if is_a_removal else message_of(fields)


def _fault(item: Any, error: Exception) -> str:
    if isinstance(item, dict) and not item.keys() & {"role", "type"}:
        return "it has no 'role'"
    if isinstance(missing := error.__cause__ or error, KeyError):
        return f"it has no {missing}"
    if isinstance(error, ValidationError) and (field := error.errors()[0]["loc"]):
        return f"its {field[0]!r} is missing or of the wrong type"
    return shorten(str(error).partition("\n")[0].rstrip("."), 200)


def as_messages(value: Any) -> list[BaseMessage] | None:
    """The value as a list of messages, or None if it is something else."""
    if not isinstance(value, list | tuple) or not value:
        return None
    # A set of types is far quicker than isinstance on each of a thousand Pydantic objects.
    if all(issubclass(kind, BaseMessage) for kind in set(map(type, value))):
        return list(value)
    if not all(map(looks_like_a_message, value)):
        return None
    try:
        return [as_message(item) for item in value]
    except ValueError:
        return None


def looks_like_a_message(item: Any) -> bool:
    if isinstance(item, dict):
        return "content" in item and ("role" in item or str(item.get("type")) in _TYPES)
    if isinstance(item, list | tuple):
        return len(item) == 2 and str(item[0]) in {*_ROLES, "system"}
    return isinstance(item, BaseMessage)


def message_lists(values: Mapping[str, Any]) -> dict[str, list[BaseMessage]]:
    """Every key that holds messages, the conversation first."""
    keys = sorted(values, key=lambda key: (key != "messages", key == MODEL_INPUT_KEY))
    return {key: found for key in keys if (found := as_messages(values[key]))}


def messages_within(value: Any) -> list[BaseMessage]:
    """Of a value that is a message, a list of them, or a dict with such a list."""
    if isinstance(value, Mapping):
        return next(iter(message_lists(value).values()), [])
    return [value] if isinstance(value, BaseMessage) else as_messages(value) or []


def signature(message: BaseMessage) -> str:
    """What a message says, without the ids and metadata that differ between equal runs."""
    calls = (
        [(call["name"], call["args"]) for call in message.tool_calls]
        if isinstance(message, AIMessage)
        else []
    )
    return json.dumps(plain([role_of(message), message.content, calls]), sort_keys=True)


def one_line(message: BaseMessage) -> str:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    return " ".join(filter(None, [message.text, *(call_text(call) for call in calls)]))


def call_text(call: Mapping[str, Any]) -> str:
    args = ", ".join(
        f"{key}={json.dumps(plain(value), ensure_ascii=False)}" for key, value in call["args"].items()
    )
    return f"{call['name']}({args})"


def describe_input(value: object) -> str:
    hider = Hider()
    if isinstance(value, dict):  # its message may quote a password that has a key of its own
        hider.learn(plain({key: one for key, one in value.items() if not as_messages(one)}))
    lists = message_lists(value) if isinstance(value, dict) else {}
    said = next(iter(lists.values()))[-1].text if lists else _bare_text(value)
    return shorten(hider.hide(to_json(value) if said is None else said), 80)


def _bare_text(value: object) -> str | None:
    """`add_messages` takes a text, alone or in a list, for a message of the user's."""
    given = value.get("messages") if isinstance(value, dict) else None
    last = given[-1] if isinstance(given, list) and given else given
    return last if isinstance(last, str) else None
