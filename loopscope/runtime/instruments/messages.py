"""Serialises each message once. Every step and model call repeats the earlier ones."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Send
from ormsgpack import Ext
from xxhash import xxh3_128_digest

from loopscope.compat.releases import DeltaSnapshot, resent
from loopscope.model.storage import Blob
from loopscope.values.exact import packed_if_plain
from loopscope.values.tree import Splitter

_MOST_KEPT, _MOST_KEYS = 100_000, 64
# A conversation is checked in stretches of these lengths. One buffer for all of it would be six times slower.
_STRETCHES = (32, 4, 1)
_FIELDS, _EXTRA_FIELDS = attrgetter("__dict__"), attrgetter("__pydantic_extra__")
_EMPTY: dict[type, Any] = {dict: {}, list: []}  # most of a message, so all copies share these


class MessageCache:
    """Owns the link to each message that it has split.

    A node may change a message in place, so one is known by its fields, packed as they are now. Comparing
    with `==` would miss 1 becoming True. A message that holds an object gets no link here, since nothing
    tells whether that has changed.
    """

    def __init__(self, splitter: Splitter, serialise: Callable[[BaseMessage], Blob | None]) -> None:
        """`serialise` gives None for a message that is to have no link."""
        self._splitter = splitter
        self._serialise = serialise
        self._links: dict[tuple[Any, ...], list[Ext]] = {}  # of each stretch, by its digest and its classes

    def link(self, message: BaseMessage) -> Any:
        """Or else the message itself."""
        return self._of_a_stretch([message], len(_STRETCHES))[0]

    def links(self, messages: Sequence[BaseMessage], level: int = 0) -> list[Any]:
        size, links = _STRETCHES[level], []
        for start in range(0, len(messages), size):
            links += self._of_a_stretch(messages[start : start + size], level + 1)
        return links

    def _of_a_stretch(self, messages: Sequence[BaseMessage], level: int) -> list[Any]:
        digest = _digest(messages)
        if known := self._links.get(key := (digest, *map(type, messages))):
            return known
        if len(messages) > 1:
            links = self.links(messages, level)
        elif blob := digest and self._serialise(messages[0]):
            links = [self._splitter.of_blob(blob)]
        else:
            return [*messages]
        # A node on another thread may have just changed one.
        if digest and set(map(type, links)) == {Ext} and _digest(messages) == digest:
            if len(self._links) > _MOST_KEPT:
                self._links = {}
            self._links[key] = links
        return links

    def shortened(self, value: Any, depth: int = 2) -> Any:
        """A copy with links in place of its conversations, which is far quicker to serialise."""
        kind = type(value)
        if kind is list and value:
            if type(value[0]) is Send:
                return [self.shortened(one) if type(one) is Send else one for one in value]
            if _is_a_message(type(value[0])) and all(map(_is_a_message, set(map(type, value)))):
                links = self.links(value)
                return self._splitter.link(links) if set(map(type, links)) == {Ext} else links
        elif kind is dict and depth and len(value) <= _MOST_KEYS:
            return {key: self.shortened(item, depth - 1) for key, item in list(value.items())}
        elif kind is Send and depth and type(value.arg) is dict:
            return resent(value, {key: self.shortened(one, 1) for key, one in value.arg.items()})
        elif kind is DeltaSnapshot:
            return DeltaSnapshot(self.shortened(value.value))
        return value

    def shortened_checkpoint(self, checkpoint: Any) -> dict[str, Any]:
        values = checkpoint["channel_values"].items()
        return {**checkpoint, "channel_values": {key: self.shortened(value) for key, value in values}}


def _is_a_message(kind: type) -> bool:
    return BaseMessage in kind.__mro__  # Pydantic makes isinstance slow


def _digest(messages: Sequence[BaseMessage]) -> bytes | None:
    """None if any holds more than plain data."""
    packed = packed_if_plain([*map(_FIELDS, messages), *map(_EXTRA_FIELDS, messages)])
    return packed and xxh3_128_digest(packed)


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
