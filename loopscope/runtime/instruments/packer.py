"""Serialises any value as LangGraph would, with a placeholder for whatever it could not.

A graph with no checkpointer may hold anything. So no method of an unknown object is called: LangGraph's
serializer would call any `dict()` or `model_dump()` that it finds, and that runs computed fields.
"""

import dataclasses
from collections import deque
from enum import Enum
from functools import lru_cache, partial
from typing import Any

import ormsgpack
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langgraph.store.base import Item
from langgraph.types import Send
from pydantic import AnyUrl, BaseModel, Secret, SecretBytes, SecretStr

from loopscope.compat import serializer
from loopscope.compat.releases import DeltaSnapshot
from loopscope.model.errors import text_of
from loopscope.model.program_messages import PLACEHOLDER
from loopscope.model.storage import Blob
from loopscope.privacy.marks import STAND_IN
from loopscope.privacy.policy import hide
from loopscope.runtime.instruments.known_keys import blob_without_keys, may_hold_a_key, unpacked, without_keys
from loopscope.runtime.instruments.messages import MessageCache
from loopscope.values.tree import Splitter, pack

_DATA_PACKAGES = {"datetime", "decimal", "ipaddress", "pathlib", "re", "uuid", "zoneinfo", "numpy"}
_DEEPEST = 50
_MOST_REPEATS = 1000
_NOTHING = Blob("msgpack", ormsgpack.packb(None))


@dataclasses.dataclass
class _Walk:
    """Objects that refer to each other can be reached by more paths than could ever be stored."""

    seen: set[int] = dataclasses.field(default_factory=set)
    has_met_a_cycle: bool = False
    repeats: int = 0


class Around:
    """Where a value is, within the one that is being packed."""

    def __init__(self, ids: tuple[int, ...] = (), walk: _Walk | None = None) -> None:
        self._ids = ids  # of the objects that it is inside
        self._walk = walk or _Walk()

    def inside(self, value: Any) -> "Around | None":
        """None if the value is not to be entered."""
        walk = self._walk
        if id(value) in self._ids:
            walk.has_met_a_cycle = True
            return None
        if walk.has_met_a_cycle and id(value) in walk.seen:
            walk.repeats += 1
            if walk.repeats > _MOST_REPEATS:
                return None
        walk.seen.add(id(value))
        return Around((*self._ids, id(value)), walk) if len(self._ids) <= _DEEPEST else None


class Packer:
    """Owns the links to the messages of one stream. It takes out the keys that are known for certain."""

    def __init__(self, splitter: Splitter, *, cleans_messages: bool) -> None:
        """A stepped run's messages stay as they are, since they are given to a graph again."""
        self.messages = MessageCache(splitter, self._plain_message)
        self._cleans_messages = cleans_messages

    def blob(self, value: Any) -> Blob:
        if value is None:  # as is each write that starts a node
            return _NOTHING
        return blob_without_keys(Blob("msgpack", self._packed_or_mended(self.messages.shortened(value))))

    def checkpoint(self, checkpoint: dict[str, Any]) -> Blob:
        data = self._packed_or_mended(self.messages.shortened_checkpoint(checkpoint))
        if may_hold_a_key(data):  # only the values are the program's. The rest names channels and nodes
            stored = unpacked(data)
            values = {key: without_keys(value) for key, value in stored["channel_values"].items()}
            data = pack({**stored, "channel_values": values})
        return Blob("msgpack", data)

    def _plain_message(self, message: BaseMessage) -> Blob:
        blob = Blob("msgpack", pack(self._message(message)))
        return blob_without_keys(blob) if self._cleans_messages else blob

    def _packed_or_mended(self, value: Any) -> bytes:
        try:
            return self._packed(value, Around())
        except Exception:
            return self._packed(self._mended(value, Around()), Around())

    def _mended(self, value: Any, around: Around) -> Any:
        """With a placeholder for each part that fails: a list that holds itself, say, or a huge number."""
        try:
            self._packed(value, Around())
        except Exception:
            if (inside := around.inside(value)) is None:
                return _placeholder(value)
            if isinstance(value, dict):
                return {text_of(key): self._mended(item, inside) for key, item in list(value.items())}
            is_a_list = isinstance(value, list | tuple)
            return [self._mended(item, inside) for item in value] if is_a_list else _placeholder(value)
        return value

    def _packed(self, value: Any, around: Around) -> bytes:
        return ormsgpack.packb(value, default=partial(self._object, around), option=serializer.OPTIONS)

    def _object(self, around: Around, value: Any) -> Any:
        try:
            if BaseMessage in type(value).__mro__:  # Pydantic makes isinstance slow
                link = self.messages.link(value)
                return self._message(value) if link is value else link
            inside = around.inside(value)
            return self._other(value, inside) if inside else _placeholder(value)
        except Exception:
            return _placeholder(value)

    def _message(self, message: BaseMessage) -> Any:
        try:
            return self._model(message, Around())
        except Exception:  # a part of it cannot be packed, such as an artifact that holds itself
            fields = self._mended(dict(vars(message)), Around())
            return self._built(serializer.MODEL, type(message), Around(), fields, "model_validate_json")

    def _other(self, value: Any, around: Around) -> Any:
        kind: Any = type(value)
        if kind is DeltaSnapshot:
            return ormsgpack.Ext(serializer.SNAPSHOT, self._packed(value.value, around))
        if issubclass(kind, BaseModel):
            return self._model(value, around)
        if issubclass(kind, Send):
            timeout = getattr(value, "timeout", None)
            arguments = (value.node, value.arg, *[timeout] * (timeout is not None))
            return self._built(serializer.BY_POSITION, kind, around, arguments)
        if hasattr(kind, "__dataclass_fields__"):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return self._built(serializer.BY_KEYWORDS, kind, around, self.messages.shortened(fields))
        if issubclass(kind, tuple) and hasattr(kind, "_asdict"):
            return self._built(serializer.BY_KEYWORDS, kind, around, value._asdict())
        if issubclass(kind, set | frozenset | deque):
            return self._built(serializer.BY_ONE_ARGUMENT, kind, around, tuple(value))
        if issubclass(kind, Secret | SecretStr | SecretBytes):
            return STAND_IN
        if issubclass(kind, BaseException):
            return hide(text_of(value, repr), STAND_IN)
        if issubclass(kind, Enum | Item) or kind.__module__.partition(".")[0] in _DATA_PACKAGES:
            return serializer.pack_object(value)
        return hide(str(value), STAND_IN) if issubclass(kind, AnyUrl) else _placeholder(value)

    def _model(self, value: BaseModel, around: Around) -> Any:
        if Runnable in type(value).__mro__:  # a model or a tool, with its client and its keys
            return _placeholder(value)
        stored, fields = _stored_fields(type(value)), vars(value)
        if not stored.issuperset(fields):
            fields = {name: item for name, item in fields.items() if name in stored}
        fields = fields | (value.__pydantic_extra__ or {})
        if not isinstance(value, BaseMessage):  # a state
            fields = self.messages.shortened(fields, 1)
        return self._built(serializer.MODEL, type(value), around, fields, "model_validate_json")

    def _built(self, code: int, kind: type, around: Around, *content: Any) -> ormsgpack.Ext:
        return ormsgpack.Ext(code, self._packed((kind.__module__, kind.__name__, *content), around))


@lru_cache
def _stored_fields(kind: type[BaseModel]) -> frozenset[str]:
    return frozenset(name for name, field in kind.__pydantic_fields__.items() if not field.exclude)


def _placeholder(value: Any) -> str:
    return f"{PLACEHOLDER}{type(value).__name__}>"
