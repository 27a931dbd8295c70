"""Serialises each message once. Every step and model call repeats the earlier ones."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from langchain_core.messages import BaseMessage

T = TypeVar("T")
_MOST_KEPT = 20_000
_CHANGEABLE = (dict, list)


class MessageCache(Generic[T]):
    """A node may change a message in place, and comparing its fields is far cheaper than serialising it."""

    def __init__(self, serialise: Callable[[BaseMessage], T]) -> None:
        self._serialise = serialise
        self._seen: dict[int, tuple[type, dict[str, Any], T]] = {}
        self._last: tuple[Any, Any, Any] = (), (), ()  # the classes, fields and results of the last list

    def get(self, message: BaseMessage) -> T:
        return self._entry(message)[2]

    def get_all(self, messages: Sequence[BaseMessage]) -> list[T]:
        """A conversation mostly grows at its end, and then its start is checked in one comparison."""
        kinds, fields, results = self._last
        start = messages[: len(kinds)]
        if not _equal((tuple(map(type, start)), tuple(map(vars, start))), (kinds, fields)):
            kinds = fields = results = ()
        if new := [self._entry(message) for message in messages[len(kinds) :]]:
            more = tuple(zip(*new))
            kinds, fields, results = self._last = kinds + more[0], fields + more[1], results + more[2]
        return list(results)

    def _entry(self, message: BaseMessage) -> tuple[type, dict[str, Any], T]:
        fields, seen = vars(message), self._seen.get(id(message))
        if seen and seen[0] is type(message) and _equal(seen[1], fields):
            return seen
        if len(self._seen) > _MOST_KEPT:
            self._seen = {}
        try:
            kept = copied(fields)
        except RecursionError:  # it holds itself, and is serialised each time
            kept = {}
        seen = self._seen[id(message)] = (type(message), kept, self._serialise(message))
        return seen


def _equal(one: Any, other: Any) -> bool:
    try:
        return bool(one == other)
    except Exception:  # an array in it has been replaced, and arrays have no truth value
        return False


def copied(value: Any) -> Any:
    """Its lists and dicts are new. Anything else in it is shared."""
    if not isinstance(value, dict):
        return [copied(item) if isinstance(item, _CHANGEABLE) else item for item in value]
    return {key: copied(item) if isinstance(item, _CHANGEABLE) else item for key, item in value.items()}
