"""Serialises each message once. Every step and model call repeats the earlier ones."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage

T = TypeVar("T")
Forms = dict[Any, Any]  # what each function has made of one message
_MOST_KEPT = 20_000
_EMPTY: dict[type, Any] = {dict: {}, list: []}  # most of a message, so all copies share these


class MessageCache:
    """A node may change a message in place, and comparing its fields is far cheaper than serialising it."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[type, dict[str, Any], Forms]] = {}
        # For each function: the classes, fields and forms of the last list that it was asked for.
        self._last: dict[Any, tuple[list[type], list[dict[str, Any]], list[Any]]] = {}

    def get(self, message: BaseMessage, serialise: Callable[[BaseMessage], T]) -> T:
        form: T = self._entry(message, serialise)[2][serialise]
        return form

    def get_all(self, messages: Sequence[BaseMessage], serialise: Callable[[BaseMessage], T]) -> list[T]:
        """A conversation mostly grows at its end, and then its start is checked in one comparison."""
        last = self._last.get(serialise, ([], [], []))
        kinds, fields, forms = last[0][:], last[1][:], last[2][:]  # another thread may have them too
        start = messages[: len(kinds)]
        if list(map(type, start)) != kinds or not equal(list(map(vars, start)), fields):
            kinds, fields, forms = [], [], []
        for message in messages[len(kinds) :]:
            kind, kept, known = self._entry(message, serialise)
            kinds.append(kind)
            fields.append(kept)
            forms.append(known[serialise])
        self._last[serialise] = kinds, fields, forms
        return forms[:]

    def _entry(self, message: BaseMessage, serialise: Any) -> tuple[type, dict[str, Any], Forms]:
        seen = self._seen.get(id(message))
        if not (seen and seen[0] is type(message) and equal(seen[1], vars(message))):
            seen = self._new_entry(message)
        if serialise not in seen[2]:
            seen[2][serialise] = serialise(message)
        return seen

    def _new_entry(self, message: BaseMessage) -> tuple[type, dict[str, Any], Forms]:
        if len(self._seen) > _MOST_KEPT:
            self._seen = {}
        try:
            kept = copied(vars(message))
        except RecursionError:  # it holds itself, and is serialised each time
            kept = {}
        seen = self._seen[id(message)] = (type(message), kept, {})
        return seen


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
