"""Numbers each distinct message and value, so that it is sent to the browser once."""

import json
import time
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.model.errors import LoopscopeError
from loopscope.model.ranges import Ranges, pack
from loopscope.sessions.content import folded_item, markup_of, message_view
from loopscope.values.plain import plain

FOLD_ABOVE = 24_000  # characters of JSON
_OBJECTS_KEPT = 50_000
_FIRST_SCREEN = 60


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
        self._objects: dict[int, tuple[BaseMessage, int]] = {}

    def value(self, value: Any) -> int:
        data = plain(value)
        return self._add("value", data, lambda: {"value": data})

    def private_value(self, data: Any) -> int:
        """It is bounded already, so it is never folded."""
        self.private.add(len(self.items))
        self.items.append({"value": data})
        return len(self.items) - 1

    def messages(self, messages: Sequence[BaseMessage]) -> Ranges:
        return pack(map(self.message, messages))

    def message(self, message: BaseMessage) -> int:
        if known := self._objects.get(id(message)):
            return known[1]
        if len(self._objects) > _OBJECTS_KEPT:
            self._objects.clear()
        raw = plain(message)
        number = self._add("message", raw, lambda: message_view(message, raw))
        self._objects[id(message)] = (message, number)
        return number

    def unfolded(self, number: int) -> dict[str, Any]:
        if number not in self.whole:
            raise LoopscopeError("That value is not folded. Reload the page.")
        return self.whole[number]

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
            if len(key) > FOLD_ABOVE:
                self.whole[number] = item
                item = folded_item(item, len(key))
            self.items.append(item)
            self.unrendered += [number] * (kind == "message")
        return self._numbers[key]
