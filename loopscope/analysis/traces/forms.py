"""The one form that a value has in a trace, wherever it was read: in a checkpoint, or in a call's record.

It is the JSON data of `values.exact`, except that sets are sorted, and equal messages are one object.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.runtime.replay.ids import stand_in_id
from loopscope.values.described import Described
from loopscope.values.exact import KIND, LEAVES, Writer, read_tagged
from loopscope.values.messages import as_message
from loopscope.values.results import whole_message

MESSAGE, MESSAGES = "$message", "$messages"  # these refer to a file's table
UUID = r"[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{12}"
is_made_up = re.compile(f"(lc_)?{UUID}").fullmatch
_MESSAGE_CLASSES = "langchain_core.messages."
_ALWAYS_KEPT = ("type", "content")


class Message(dict[str, Any]):
    """The fields of a message, without those that are empty."""


class Forms(Writer):
    """Owns the messages that it has written."""

    def __init__(self) -> None:
        self._by_text: dict[str, Message] = {}
        self.by_id: dict[str, Message] = {}
        self._by_object: dict[int, tuple[BaseMessage, Message]] = {}

    def write(self, value: Any, depth: int = 0) -> Any:
        if known := self._by_object.get(id(value)):
            return known[1]
        if type(value) in LEAVES:
            return value
        if type(value) is dict and (MESSAGE in value or MESSAGES in value):
            return {KIND: "dict", "value": super().write(list(map(list, value.items())), depth)}
        if type(value) in (dict, list):  # Pydantic makes isinstance slow
            return super().write(value, depth)
        if isinstance(value, BaseMessage):
            message = self.message({**vars(value), **(value.model_extra or {})})
            self._by_object[id(value)] = value, message
            return message
        if isinstance(value, Described) and value.class_name.startswith(_MESSAGE_CLASSES) and "type" in value:
            return self.message(value)
        if type(value) in (set, frozenset):
            items = sorted(super().write(list(value), depth), key=json.dumps)
            return {KIND: type(value).__name__, "value": items}
        return super().write(value, depth)

    def message(self, fields: Mapping[str, Any]) -> Message:
        """An id that LangGraph made up is left out: a message has none until it is in the state."""
        id = str(fields.get("id"))
        if fields.get("type") == "remove" and id in self.by_id and is_made_up(id):
            fields = {**fields, "id": stand_in_id(value_of(self.by_id[id]))}
        kept = {
            name: self.write(value, 1)
            for name, value in whole_message(dict(fields)).items()
            if name in _ALWAYS_KEPT or not _goes_without_saying(name, value)
        }
        message = Message({name: kept[name] for name in (*_ALWAYS_KEPT, *kept) if name in kept})
        text = json.dumps(message, sort_keys=True)
        # A checkpoint has the objects inside a message as their fields.
        text = json.dumps(without_classes(message), sort_keys=True) if KIND in text else text
        message = self._by_text.setdefault(text, message)
        if message.get("type") != "remove":
            self.by_id[id] = message
        return message


def _goes_without_saying(name: str, value: Any) -> bool:
    if type(value) is str:
        return (name, value) == ("status", "success") or (name == "id" and bool(is_made_up(value)))
    return value is None or (type(value) in (dict, list) and not value and name != "artifact")


def without_classes(data: Any) -> Any:
    if isinstance(data, list):
        return list(map(without_classes, data))
    if not isinstance(data, dict):
        return data
    if data.get(KIND) in ("object", "tuple"):
        return without_classes(data["value"])
    return {key: without_classes(item) for key, item in data.items()}


def value_of(data: Any) -> Any:
    """The value again, with real messages, and with stand-ins for the user's classes."""
    if isinstance(data, list):
        return list(map(value_of, data))
    if not isinstance(data, dict):
        return data
    inside = {key: value_of(item) for key, item in data.items()}
    if isinstance(data, Message):
        return _message_of(inside)
    return read_tagged(inside) if KIND in data else inside


def _message_of(fields: dict[str, Any]) -> Any:
    if fields["type"] == "remove":
        return Described(f"{_MESSAGE_CLASSES}modifier:RemoveMessage", fields)
    try:
        return as_message(fields)
    except ValueError:  # a message class of the user's own
        return as_message({**fields, "type": "chat", "role": str(fields["type"])})
