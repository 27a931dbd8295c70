"""Reads checkpoint blobs without importing what they name.

LangGraph's default serializer imports and calls any type that a blob names, which is unsafe on another
program's database.
"""

import json
from collections.abc import Callable
from typing import Any

import ormsgpack
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.jsonplus import EXT_DELTA_SNAPSHOT, EXT_NUMPY_ARRAY, JsonPlusSerializer
from langgraph.types import Send

from loopscope.compat.blobs import SAFE_MSGPACK_TYPES
from loopscope.compat.releases import DeltaSnapshot
from loopscope.model.errors import StorageError
from loopscope.privacy.marks import HIDDEN, STAND_IN
from loopscope.values.described import Described, Member
from loopscope.values.tree import pack, unpack

_STRICT = JsonPlusSerializer(allowed_msgpack_modules=None)
_CACHE_BYTES = 64 * 1024 * 1024


def as_fields(kind: str, blob: bytes) -> Any:
    """With every object as the fields that were stored, even one of LangGraph's own classes."""

    def fields(code: int, data: bytes) -> Any:
        content = unpack(data, fields)
        return content if code == EXT_DELTA_SNAPSHOT else content[2]

    return unpack(blob, fields) if kind == "msgpack" else json.loads(blob) if kind == "json" else None


class Decoder:
    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return _STRICT.dumps_typed(obj)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        kind, blob = data
        if kind == "msgpack":
            return unpack(blob, self._extension)
        if "+" in kind:
            raise StorageError(
                f"This checkpoint is encrypted ({kind}). Decrypt it into a copy with your "
                "program's EncryptedSerializer, and open the copy."
            )
        if kind == "pickle":
            raise StorageError(
                "This checkpoint is pickled, and unpickling would run code from the database. "
                "Store the state as JSON data, dataclasses or Pydantic models instead."
            )
        return _STRICT.loads_typed(data)

    def _extension(self, code: int, data: bytes) -> Any:
        return self.build(code, unpack(data, self._extension), lambda: data)

    def build(self, code: int, content: Any, packed: Callable[[], bytes]) -> Any:
        raise NotImplementedError


class DisplayDecoder(Decoder):
    """The user's own types arrive as their fields. The objects are shared, so they must not be changed.

    Another program's checkpoints each repeat all earlier messages, so each of those is built only once.
    """

    _secret = HIDDEN  # in place of a SecretStr

    def __init__(self) -> None:
        self.has_met_classes = False
        self._built: dict[bytes, Any] = {}
        self._size = 0

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        value = super().loads_typed(data)
        return self._without_envelopes(value) if data[0] == "json" else value

    def _without_envelopes(self, value: Any) -> Any:
        """LangGraph.js and early 0.2 store JSON, where an object of a class is the call that builds it."""
        if type(value) is list:
            return [self._without_envelopes(item) for item in value]
        if type(value) is not dict:
            return value
        match value := {key: self._without_envelopes(item) for key, item in value.items()}:
            case {"lc": 2, "type": "undefined"}:
                return None
            case {"lc": 2, "id": ["langgraph", _, "Send"], "kwargs": {"node": node, "arg": argument}}:
                return Send(node, argument)
            case {"lc": 2, "type": "constructor", "id": [*module, str(name)]}:
                if name.startswith("Secret"):
                    return self._secret
                arguments = value.get("args") or [{}]
                fields = value.get("kwargs") or (arguments[0] if len(arguments) == 1 else arguments)
                return self._of_the_users(f"{'.'.join(module)}:{name}", fields) if module else fields
        return value

    def _extension(self, code: int, data: bytes) -> Any:
        if (built := self._built.get(data)) is not None:
            return built
        built = super()._extension(code, data)
        if isinstance(built, BaseMessage):
            if self._size > _CACHE_BYTES:
                self._built, self._size = {}, 0
            self._built[data], self._size = built, self._size + len(data)
        return built

    def build(self, code: int, content: Any, packed: Callable[[], bytes]) -> Any:
        if code == EXT_DELTA_SNAPSHOT:
            return content
        if code != EXT_NUMPY_ARRAY:
            module, name, fields = content[:3]
            if name == "Send" and module in ("langgraph.types", "langgraph.constants"):  # early in 0.2
                return Send(*fields[:2])
            if (module, name) not in SAFE_MSGPACK_TYPES:
                return (
                    self._secret
                    if name.startswith("Secret")
                    else self._of_the_users(f"{module}:{name}", fields)
                )
        return _STRICT.loads_typed(("msgpack", pack(ormsgpack.Ext(code, packed()))))

    def _of_the_users(self, class_name: str, fields: Any) -> Any:
        self.has_met_classes = True
        return fields


class ClassDecoder(DisplayDecoder):
    """The user's own types arrive as stand-ins that name their class, so that a runtime can build them."""

    _secret = STAND_IN

    def _of_the_users(self, class_name: str, fields: Any) -> Any:
        return (Described if type(fields) is dict else Member)(class_name, fields)


class OpaqueDecoder(Decoder):
    """Builds no object at all, so that what it has read is written back unchanged."""

    def __init__(self) -> None:
        self.classes: set[tuple[str, str]] = set()  # those that were named, and are not known to be data

    def build(self, code: int, content: Any, packed: Callable[[], bytes]) -> Any:
        if code == EXT_DELTA_SNAPSHOT:
            return DeltaSnapshot(content)  # the Postgres saver looks for these
        if code != EXT_NUMPY_ARRAY and (content[0], content[1]) not in SAFE_MSGPACK_TYPES:
            self.classes.add((content[0], content[1]))
        return ormsgpack.Ext(code, packed())
