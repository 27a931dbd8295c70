"""Reads checkpoint blobs without importing what they name.

LangGraph's default serializer imports and calls any type that a blob names, which is unsafe on another
program's database.
"""

import dataclasses
import sys
from collections.abc import Callable
from enum import Enum
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde.jsonplus import EXT_DELTA_SNAPSHOT, EXT_NUMPY_ARRAY, JsonPlusSerializer
from langgraph.types import Send
from pydantic import BaseModel

from loopscope.compat.internals import SAFE_MSGPACK_TYPES, DeltaSnapshot
from loopscope.records.errors import StorageError

_STRICT = JsonPlusSerializer(allowed_msgpack_modules=None)
_CACHE_BYTES = 64 * 1024 * 1024


def _unpack(data: bytes, hook: Callable[[int, bytes], Any]) -> Any:
    return ormsgpack.unpackb(data, ext_hook=hook, option=ormsgpack.OPT_NON_STR_KEYS)


class _Decoder:
    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return _STRICT.dumps_typed(obj)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        kind, blob = data
        if kind == "msgpack":
            return _unpack(blob, self._extension)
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
        raise NotImplementedError


class DisplayDecoder(_Decoder):
    """The user's own types arrive as their fields. The objects are shared, so they must not be changed.

    Every checkpoint repeats all earlier messages; building each once makes a long run cheap to read.
    """

    def __init__(self) -> None:
        self._built: dict[bytes, Any] = {}
        self._size = 0

    def _extension(self, code: int, data: bytes) -> Any:
        if (built := self._built.get(data)) is not None:
            return built
        content = _unpack(data, self._extension)
        if code == EXT_DELTA_SNAPSHOT:
            return content
        if code != EXT_NUMPY_ARRAY:
            module, name, fields = content[:3]
            if (module, name) == ("langgraph.types", "Send"):
                return Send(*fields[:2])
            if (module, name) not in SAFE_MSGPACK_TYPES:
                return "***" if name.startswith("Secret") else fields
        if self._size > _CACHE_BYTES:
            self._built, self._size = {}, 0
        self._size += len(data)
        built = self._built[data] = _STRICT.loads_typed(
            ("msgpack", ormsgpack.packb(ormsgpack.Ext(code, data)))
        )
        return built


class CopyDecoder(_Decoder):
    """Passes values through unchanged, provided that running the copy would build nothing but data."""

    def __init__(self) -> None:
        self._refused: list[str] = []

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        value = super().loads_typed(data)
        if self._refused:  # raised here, because ormsgpack replaces any error from its hook
            raise StorageError(
                f"This thread holds a {self._refused[0]}, which is not a data type of the loaded "
                "graph. Load the graph that wrote the thread, then copy it again."
            )
        return value

    def _extension(self, code: int, data: bytes) -> Any:
        content = _unpack(data, self._extension)
        if code == EXT_DELTA_SNAPSHOT:
            return DeltaSnapshot(content)
        if code != EXT_NUMPY_ARRAY and not _is_data_type(content[0], content[1]):
            self._refused.append(f"{content[0]}.{content[1]}")
        return ormsgpack.Ext(code, data)


def _is_data_type(module: str, name: str) -> bool:
    if (module, name) in SAFE_MSGPACK_TYPES:
        return True
    kind = vars(sys.modules[module]).get(name) if module in sys.modules else None
    return isinstance(kind, type) and (
        issubclass(kind, BaseModel | Enum | tuple) or dataclasses.is_dataclass(kind)
    )
