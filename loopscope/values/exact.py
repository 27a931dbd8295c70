"""Stores values as JSON without loss. What JSON lacks is written as {"$loopscope": kind, ...}.

Reading imports nothing: a class is used only if its module is loaded already.
"""

import base64
import sys
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from functools import reduce
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel

from loopscope.files.reading import MAX_DEPTH
from loopscope.values.plain import fields_of, plain

_KIND = "$loopscope"
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset, deque)}
_PACKED_MODULES = {*sys.stdlib_module_names, "numpy"}
_SERIALIZER = JsonPlusSerializer(allowed_msgpack_modules=None)


class NotData(Exception):
    """A live object, such as a client or a function."""


class Writer:
    """What cannot be stored is replaced with its description."""

    def write(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if value is None or (isinstance(value, str | int | float) and not isinstance(value, Enum)):
            return value
        if depth > MAX_DEPTH:
            return self.not_data("(nested too deeply to store)")
        if isinstance(value, list):
            return [self.write(item, depth + 1) for item in value]
        if _COLLECTIONS.get(kind.__name__) is kind:
            return {_KIND: kind.__name__, "value": self.write(list(value), depth)}
        if isinstance(value, Mapping):
            entries = self.entries(value, depth + 1)
            if _KIND not in entries and all(type(key) is str for key in entries):
                return entries
            return {_KIND: "dict", "value": [[self.write(key, depth + 1), entries[key]] for key in entries]}
        fields = value._asdict() if hasattr(kind, "_asdict") else fields_of(value)
        if fields is None and not isinstance(value, Enum):
            return self._packed(value)
        inside = self.write(value.value if fields is None else fields, depth)
        return {_KIND: "object", "class": f"{kind.__module__}:{kind.__qualname__}", "value": inside}

    def entries(self, mapping: Mapping[Any, Any], depth: int) -> dict[Any, Any]:
        return {key: self.write(item, depth) for key, item in mapping.items()}

    def not_data(self, value: Any) -> Any:
        return plain(value)

    def _packed(self, value: Any) -> Any:
        """Dates, decimals, paths, arrays and the like, as LangGraph stores them in a checkpoint."""
        if type(value).__module__.partition(".")[0] in _PACKED_MODULES:
            with suppress(TypeError, ValueError):
                form, blob = _SERIALIZER.dumps_typed(value)
                if type(_SERIALIZER.loads_typed((form, blob))) is type(value):
                    return {_KIND: form, "value": base64.b64encode(blob).decode()}
        return self.not_data(value)


def read(data: Any, unbuilt: Callable[[str], object] | None = None) -> Any:
    """Objects come back as their fields. With `unbuilt` they are built, and it hears of any that fail."""
    if isinstance(data, list):
        return [read(item, unbuilt) for item in data]
    if not isinstance(data, dict):
        return data
    if _KIND not in data:
        return {key: read(item, unbuilt) for key, item in data.items()}
    kind, value = data[_KIND], read(data["value"], unbuilt)
    if kind == "object":
        return _built(data["class"], value, unbuilt) if unbuilt else value
    if kind != "dict" and kind not in _COLLECTIONS:
        return _SERIALIZER.loads_typed((kind, base64.b64decode(value)))
    try:
        return dict(value) if kind == "dict" else _COLLECTIONS[kind](value)
    except TypeError:  # an object's fields, which stand in for it, cannot be a key
        return value


def _built(name: str, fields: Any, unbuilt: Callable[[str], object]) -> Any:
    module, _, path = name.partition(":")
    try:
        kind: Any = reduce(getattr, path.split("."), sys.modules[module])
        if issubclass(kind, Enum):
            return kind(fields)
        if issubclass(kind, BaseModel):  # its validators have run already
            return kind.model_construct(**fields)
        if issubclass(kind, tuple):
            return kind(**fields)
        known = kind.__dataclass_fields__
        built = kind(**{key: item for key, item in fields.items() if known[key].init})
        for key, item in fields.items():  # __post_init__ has run on them once already
            object.__setattr__(built, key, item)
    except Exception:  # the class is gone or local, or its own code refuses
        unbuilt(path.rpartition(".")[2])
        return fields
    return built
