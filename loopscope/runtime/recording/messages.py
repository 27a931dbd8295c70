"""Serialises each message once. Every step and model call repeats the earlier ones."""

from collections.abc import Callable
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

    def get(self, message: BaseMessage) -> T:
        fields, seen = vars(message), self._seen.get(id(message))
        try:
            if seen and seen[0] is type(message) and seen[1] == fields:
                return seen[2]
        except Exception:  # an array in it has been replaced, and arrays have no truth value
            pass
        if len(self._seen) > _MOST_KEPT:
            self._seen = {}
        seen = self._seen[id(message)] = (type(message), copied(fields), self._serialise(message))
        return seen[2]


def copied(value: Any) -> Any:
    """Its lists and dicts are new. Anything else in it is shared."""
    if not isinstance(value, dict):
        return [copied(item) if isinstance(item, _CHANGEABLE) else item for item in value]
    return {key: copied(item) if isinstance(item, _CHANGEABLE) else item for key, item in value.items()}
