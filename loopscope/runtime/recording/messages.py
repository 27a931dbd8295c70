"""Serialises each message once. Every step and model call repeats the earlier ones."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage

T = TypeVar("T")
Forms = dict[Any, Any]  # what each function has made of one message
_MOST_KEPT = 20_000
_CHANGEABLE = (dict, list)


class MessageCache:
    """A node may change a message in place, and comparing its fields is far cheaper than serialising it."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[type, dict[str, Any], Forms]] = {}
        self._last: tuple[Any, Any, Any] = (), (), ()  # the classes, fields and forms of the last list

    def get(self, message: BaseMessage, serialise: Callable[[BaseMessage], T]) -> T:
        forms = self._entry(message)[2]
        form: T = forms[serialise] if serialise in forms else forms.setdefault(serialise, serialise(message))
        return form

    def get_all(self, messages: Sequence[BaseMessage], serialise: Callable[[BaseMessage], T]) -> list[T]:
        """A conversation mostly grows at its end, and then its start is checked in one comparison."""
        kinds, fields, known = self._last
        start = messages[: len(kinds)]
        if not equal((tuple(map(type, start)), tuple(map(vars, start))), (kinds, fields)):
            kinds = fields = known = ()
        if new := [self._entry(message) for message in messages[len(kinds) :]]:
            more = tuple(zip(*new))
            _, _, known = self._last = kinds + more[0], fields + more[1], known + more[2]
        return [
            forms[serialise] if serialise in forms else forms.setdefault(serialise, serialise(message))
            for message, forms in zip(messages, known)
        ]

    def _entry(self, message: BaseMessage) -> tuple[type, dict[str, Any], Forms]:
        fields, seen = vars(message), self._seen.get(id(message))
        if seen and seen[0] is type(message) and equal(seen[1], fields):
            return seen
        if len(self._seen) > _MOST_KEPT:
            self._seen = {}
        try:
            kept = copied(fields)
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
    """Its lists and dicts are new. Anything else in it is shared."""
    is_a_dict = isinstance(value, dict)
    copy: Any = dict(value) if is_a_dict else list(value)
    for key, item in copy.items() if is_a_dict else enumerate(copy):
        if type(item) in _CHANGEABLE:
            copy[key] = copied(item) if item else item.copy()
    return copy
