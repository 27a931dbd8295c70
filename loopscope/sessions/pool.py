"""Numbers each distinct message and value, so that it is sent to the browser once."""

import json
import operator
import time
from collections.abc import Callable, Sequence
from typing import Any

from loopscope.model.errors import LoopscopeError
from loopscope.model.ranges import Ranges, pack
from loopscope.privacy.names import secrecy_of
from loopscope.sessions.content import folded_item, markup_of, message_view
from loopscope.sessions.forms import (
    has_a_long_text,
    has_a_named_secret,
    holds_content,
    is_a_stored_message,
    is_files,
)
from loopscope.sessions.protocol import Stored
from loopscope.values.messages import as_message, as_messages, message_of
from loopscope.values.plain import plain, shown_keys
from loopscope.values.shown import MessageFields

FOLD_ABOVE = 24_000  # characters of JSON
_OBJECTS_KEPT = 50_000
_CONVERSATIONS_KEPT = 64
_FIRST_SCREEN = 60
Message = Any  # in any form that LangChain takes


class Pool:
    """Owns the messages and values that a session has sent, each under its number."""

    def __init__(self) -> None:
        self.items: list[dict[str, Any]] = []  # large ones folded
        self.whole: dict[int, dict[str, Any]] = {}  # sent only when the user unfolds them
        self.markup: list[tuple[int, list[str | None]]] = []  # the rendered Markdown of message items
        self.unrendered: list[int] = []
        self.private: set[int] = set()  # output and locals, which a shared run has only if it is asked to
        self._numbers: dict[str, int] = {}
        # Decoded messages are shared between steps, so most are recognised without serialising them.
        self._objects: dict[int, tuple[Message, int]] = {}
        self._conversations: dict[int, tuple[Sequence[Message], Ranges]] = {}  # by their first message

    def value(self, value: Any) -> int:
        data = plain(value)
        return self._add("value", data, lambda: {"value": data})

    def private_value(self, data: Any) -> int:
        """It is bounded already, so it is never folded."""
        self.private.add(len(self.items))
        self.items.append({"value": data})
        return len(self.items) - 1

    def stored(self, value: Any, name: str = "", depth: int = 0) -> Stored:
        """A value as the items that it is made of. Most of them are then shared with other values."""
        if is_a_stored_message(value):
            return {"message": self.message(value)}
        if isinstance(value, list) and (set(map(type, value)) == {MessageFields} or as_messages(value)):
            return {"messages": self.messages(value)}
        if has_a_named_secret(value):  # in pieces, a shared run could not tell it for one
            return {"item": self.value(value)}
        if not secrecy_of(name) and (fields := self._fields(value, depth)):
            return {"fields": self._add("fields", fields, lambda: fields)}
        if isinstance(value, list):  # lists mostly grow, so each element is sent once
            return {"list": pack(map(self.value, value))}
        return {"item": self.value(value)}

    def _fields(self, value: Any, depth: int) -> dict[str, Any] | None:
        if is_files(value):
            files = [{"label": path, "item": self.value(file)} for path, file in value.items()]
            return {"form": "files", "fields": files}
        if not (holds_content(value, depth) or (depth == 0 and has_a_long_text(value))):
            return None
        if isinstance(value, list):
            return {"form": "list", "fields": [self.stored(one, "", depth + 1) for one in value]}
        named = ((label, value[key]) for label, key in shown_keys(value).items())
        fields = [{"label": label, **self.stored(one, label, depth + 1)} for label, one in named]
        return {"form": "dict", "fields": fields}

    def messages(self, messages: Sequence[Message]) -> Ranges:
        """A conversation mostly goes on from how it was last seen, so only the rest is looked up."""
        first = id(messages[0]) if messages else 0
        last, ranges = self._conversations.get(first, ((), []))
        if len(last) > len(messages) or not all(map(operator.is_, last, messages)):
            last, ranges = (), []
        ranges = pack(map(self.message, messages[len(last) :]), after=ranges)
        if len(self._conversations) > _CONVERSATIONS_KEPT:
            self._conversations.clear()
        self._conversations[first] = list(messages), ranges
        return ranges

    def message(self, given: Message) -> int:
        if known := self._objects.get(id(given)):
            return known[1]
        if len(self._objects) > _OBJECTS_KEPT:
            self._objects.clear()
        is_stored = is_a_stored_message(given)
        message = message_of(given) if is_stored and isinstance(given, dict) else as_message(given)
        fields = plain(message)
        raw = fields if is_stored else plain(given)  # one that was written as ("user", "Hi") stays so
        number = self._add("message", raw, lambda: message_view(message, fields) | {"raw": raw})
        self._objects[id(given)] = (given, number)
        return number

    def unfolded(self, numbers: list[int]) -> list[dict[str, Any]]:
        if not self.whole.keys() >= set(numbers):
            raise LoopscopeError("That value is not folded. Reload the page.")
        return [self.whole[number] for number in numbers]

    def render(self, deadline: float) -> None:
        """Markdown is the slow part of opening a long thread, so the newest messages go first."""
        done = 0
        while self.unrendered and (done < _FIRST_SCREEN or time.monotonic() < deadline):
            number, done = self.unrendered.pop(), done + 1
            if any(html := markup_of(self.whole.get(number) or self.items[number])):
                self.markup.append((number, html))

    def _add(self, kind: str, data: Any, view: Callable[[], dict[str, Any]]) -> int:
        key = kind + json.dumps(data)
        if key not in self._numbers:
            number = self._numbers[key] = len(self.items)
            item = view()
            if len(key) > FOLD_ABOVE and kind != "fields":
                self.whole[number] = item
                item = folded_item(item, len(key))
            self.items.append(item)
            self.unrendered += [number] * (kind == "message")
        return self._numbers[key]
