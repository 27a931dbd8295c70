"""Serialises each message once. Every step and model call repeats the earlier ones."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langgraph.types import Send
from ormsgpack import Ext
from xxhash import xxh3_128_digest

from loopscope.compat.releases import DeltaSnapshot, resent
from loopscope.records.storage import Blob
from loopscope.values.exact import packed_if_plain
from loopscope.values.tree import Splitter

_MOST_KEPT, _MOST_CONVERSATIONS, _MOST_KEYS = 100_000, 64, 64
_EMPTY: dict[type, Any] = {dict: {}, list: []}  # most of a message, so all copies share these


class _Conversation(NamedTuple):
    kinds: list[type]
    size: int  # of its packed fields
    digest: bytes | None
    links: list[Any]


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
        self._links: dict[tuple[type, bytes], Ext] = {}
        self._conversations: dict[bytes | None, _Conversation] = {}  # as last seen, by their first message

    def link(self, message: BaseMessage) -> Any:
        """Or else the message itself."""
        if (digest := _digest(_packed([message]))) is None:
            return message
        if link := self._links.get(key := (type(message), digest)):
            return link
        if (blob := self._serialise(message)) is None:
            return message
        link = self._splitter.of_blob(blob)
        if len(self._links) > _MOST_KEPT:
            self._links = {}
        if _digest(_packed([message])) == digest:  # or a node on another thread has just changed it
            self._links[key] = link
        return link

    def links(self, messages: Sequence[BaseMessage]) -> list[Any]:
        """A conversation mostly grows at its end, and then its start is checked in one comparison."""
        kinds, packed, first = list(map(type, messages)), _packed(messages), _digest(_packed(messages[:1]))
        last, links = self._conversations.get(first), []
        if last and packed and kinds[: len(last.kinds)] == last.kinds:
            links = last.links if _digest(packed[: last.size]) == last.digest else []
        if new := list(map(self.link, messages[len(links) :])):
            links = [*links, *new]
            if len(self._conversations) > _MOST_CONVERSATIONS:
                self._conversations = {}
            if packed and set(map(type, new)) == {Ext}:
                self._conversations[first] = _Conversation(kinds, len(packed), _digest(packed), links)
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
