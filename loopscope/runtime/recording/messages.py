"""Serialises each message once. Every step and model call repeats the earlier ones."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from langchain_core.messages import BaseMessage
from xxhash import xxh3_128_digest

from loopscope.values.exact import packed_if_plain

T = TypeVar("T")
_MOST_KEPT = 20_000
_EMPTY: dict[type, Any] = {dict: {}, list: []}  # most of a message, so all copies share these


class MessageCache(Generic[T]):
    """Owns what one function has made of each message.

    A node may change a message in place, so one is known by its fields, packed as they are now. Comparing
    with `==` would miss 1 becoming True. A message that holds an object is serialised each time, since
    nothing tells whether that has changed.
    """

    def __init__(self, serialise: Callable[[BaseMessage], T]) -> None:
        self._serialise = serialise
        self._forms: dict[tuple[type, bytes], T] = {}
        # Of the last list that was asked for: its classes, the size and digest of its fields, and its forms.
        self._last: tuple[list[type], int, bytes | None, list[T]] = [], 0, None, []

    def get(self, message: BaseMessage) -> T:
        if (digest := _digest(_packed([message]))) is None:
            return self._serialise(message)
        if (form := self._forms.get(key := (type(message), digest))) is None:
            form = self._serialise(message)
            if len(self._forms) > _MOST_KEPT:
                self._forms = {}
            if _digest(_packed([message])) == digest:  # or a node on another thread has just changed it
                self._forms[key] = form
        return form

    def get_all(self, messages: Sequence[BaseMessage]) -> list[T]:
        """A conversation mostly grows at its end, and then its start is checked in one comparison."""
        last_kinds, size, digest, forms = self._last
        kinds, packed = list(map(type, messages)), _packed(messages)
        if not (packed and kinds[: len(forms)] == last_kinds and _digest(packed[:size]) == digest):
            forms = []
        forms = [*forms, *map(self.get, messages[len(forms) :])]
        self._last = kinds, len(packed or b""), _digest(packed), forms
        return forms[:]


def _packed(messages: Sequence[BaseMessage]) -> memoryview | None:
    """One message's fields after another's. None if any holds more than plain data."""
    fields = [[vars(one), extra] if (extra := one.__pydantic_extra__) else vars(one) for one in messages]
    packed = packed_if_plain(fields)
    header = 1 if len(messages) < 16 else 3 if len(messages) < 2**16 else 5  # msgpack's, with their number
    return None if packed is None else memoryview(packed)[header:]


def _digest(packed: memoryview | None) -> bytes | None:
    return None if packed is None else xxh3_128_digest(packed)


def equal(one: Any, other: Any) -> bool:
    try:
        return bool(one == other)
    except Exception:  # an array in it has been replaced, and arrays have no truth value
        return False


def copied(value: Any) -> Any:
    """For comparing with the value later, and never to be changed. Only its lists and dicts are copies."""
    is_a_dict = isinstance(value, dict)
    copy: Any = dict(value) if is_a_dict else list(value)
    for key, item in copy.items() if is_a_dict else enumerate(copy):
        if type(item) in _EMPTY:
            copy[key] = copied(item) if item else _EMPTY[type(item)]
    return copy
