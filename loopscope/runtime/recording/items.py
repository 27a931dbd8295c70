"""The messages, tool schemas and other values that a stream's calls refer to. Each is sent once."""

import threading
from collections.abc import Callable
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.records.events import Item, StreamEvent
from loopscope.records.ranges import Ranges, pack
from loopscope.runtime.recording.messages import MessageCache, copied, equal
from loopscope.values.exact import to_text


class Items:
    """Owns the number of each distinct item."""

    def __init__(
        self, emit: Callable[[StreamEvent], None], write: Callable[[Any], str | bytes] = to_text
    ) -> None:
        """`write` gives an item's body."""
        self._cache = MessageCache(self._of_fields)
        self._emit = emit
        self._write = write
        self._lock = threading.Lock()
        self._numbers: dict[str | bytes, int] = {}
        self._last: dict[str, tuple[Any, int]] = {}
        self._last_input: tuple[list[int], Ranges] = [], []

    def of(self, value: Any) -> int:
        body = self._write(value)
        with self._lock:
            if body not in self._numbers:
                self._numbers[body] = len(self._numbers)
                self._emit(Item(self._numbers[body], body))
            return self._numbers[body]

    def of_message(self, message: BaseMessage) -> int:
        return self._cache.get(message)

    def of_messages(self, messages: list[BaseMessage]) -> Ranges:
        numbers, (before, ranges) = self._cache.get_all(messages), self._last_input
        ranges = pack(numbers[len(before) :], ranges) if numbers[: len(before)] == before else pack(numbers)
        self._last_input = numbers, ranges
        return ranges

    def of_repeated(self, kind: str, value: Any, stored: Callable[[Any], Any] = lambda value: value) -> int:
        """For what most calls repeat from the last. `stored` makes the item out of the value."""
        last = self._last.get(kind)
        if last is None or not equal(last[0], value):
            last = self._last[kind] = copied(value), self.of(stored(value))
        return last[1]

    def _of_fields(self, message: BaseMessage) -> int:
        return self.of({**vars(message), **(message.model_extra or {})})
