"""Stores values as JSON without loss. What JSON lacks is written as {"$loopscope": kind, ...}.

Reading imports nothing, and builds no class of the user's. `objects.py` does that, in the runtime.
"""

import base64
import json
import sys
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import ormsgpack
from pydantic import BaseModel

from loopscope.compat.releases import strict_serializer
from loopscope.files.reader import MAX_DEPTH
from loopscope.privacy.policy import TAG
from loopscope.values.described import Described, Member
from loopscope.values.plain import fields_of, plain

KIND = TAG
LEAVES = frozenset([str, int, float, bool, type(None)])
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset, deque)}
_FROM_TEXT: dict[str, Any] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "decimal": Decimal,
    "uuid": UUID,
    "path": Path,
}
_PACKED_MODULES = {*sys.stdlib_module_names, "numpy"}
_SERIALIZER = strict_serializer()
_ONLY_PLAIN = (
    ormsgpack.OPT_PASSTHROUGH_TUPLE
    | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_UUID
)


class NotData(Exception):
    """A live object, such as a client or a function."""


class Writer:
    """What cannot be stored is replaced with its description."""

    def write(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind in LEAVES:  # these are most of any message, so before the slower checks
            return value
        if kind in (dict, list) and not value:
            return kind()
        if kind is list and depth <= MAX_DEPTH:
            return [self.write(item, depth + 1) for item in value]
        if kind is dict and depth <= MAX_DEPTH:
            return self._mapping(value, depth)
        if isinstance(value, str | int | float) and not isinstance(value, Enum):
            return value
        if depth > MAX_DEPTH:
            return self.not_data("(nested too deeply to store)")
        if isinstance(value, Described | Member):
            inside = self.write(value.value if isinstance(value, Member) else dict(value), depth)
            edited = {"edited": True} if value.edited else {}
            return {KIND: "object", "class": value.class_name, "value": inside, **edited}
        if isinstance(value, list):
            return [self.write(item, depth + 1) for item in value]
        if _COLLECTIONS.get(kind.__name__) is kind:
            return {KIND: kind.__name__, "value": self.write(list(value), depth)}
        if isinstance(value, Mapping):
            return self._mapping(value, depth)
        fields = value._asdict() if hasattr(kind, "_asdict") else fields_of(value)
        if fields is None and not isinstance(value, Enum):
            return self._packed(value)
        inside = self.write(value.value if fields is None else fields, depth)
        return {KIND: "object", "class": f"{kind.__module__}:{kind.__qualname__}", "value": inside}

    def _mapping(self, value: Mapping[Any, Any], depth: int) -> dict[str, Any]:
        entries = self.entries(value, depth + 1)
        if KIND not in entries and set(map(type, entries)) <= {str}:
            return entries
        return {KIND: "dict", "value": [[self.write(key, depth + 1), entries[key]] for key in entries]}

    def entries(self, mapping: Mapping[Any, Any], depth: int) -> dict[Any, Any]:
        return {key: self.write(item, depth) for key, item in mapping.items()}

    def not_data(self, value: Any) -> Any:
        return plain(value)

    def _packed(self, value: Any) -> Any:
        """Arrays and the like, as LangGraph stores them in a checkpoint. What has a usual text gets that."""
        if as_text := _as_text(value):
            return as_text
        if type(value).__module__.partition(".")[0] in _PACKED_MODULES:
            with suppress(TypeError, ValueError):
                form, blob = _SERIALIZER.dumps_typed(value)
                if type(_SERIALIZER.loads_typed((form, blob))) is type(value):
                    return {KIND: form, "value": base64.b64encode(blob).decode()}
        return self.not_data(value)


class _StrictWriter(Writer):
    def write(self, value: Any, depth: int = 0) -> Any:
        # These would come back with their contents, and without their behaviour.
        is_special = isinstance(value, Mapping | list) and type(value) not in (dict, list, Described)
        is_bounded = isinstance(value, deque) and value.maxlen is not None
        if is_special or is_bounded or (isinstance(value, BaseModel) and value.__pydantic_private__):
            raise NotData
        return super().write(value, depth)

    def not_data(self, value: Any) -> Any:
        raise NotData


def _as_text(value: Any) -> dict[str, str] | None:
    kind = "path" if type(value) is type(Path()) else type(value).__name__.lower()
    if kind not in _FROM_TEXT or type(value).__module__.partition(".")[0] not in _PACKED_MODULES:
        return None
    zone = getattr(getattr(value, "tzinfo", None), "key", None)
    text = value.isoformat() if isinstance(value, date) else str(value)
    return {KIND: kind, "value": text, **({"zone": zone} if zone else {})}


def is_bytes(data: Any) -> bool:
    """Whether it is the stored form of some."""
    return isinstance(data, dict) and data.get(KIND) in ("bytes", "bytearray")


def is_data(value: Any) -> bool:
    """Whether it can be stored, or be sent to another process, without loss."""
    try:
        _StrictWriter().write(value)
    except NotData:
        return False
    return True


def packed_if_plain(value: Any) -> bytes | None:
    """Its msgpack, if it has only JSON's types and bytes. This is by far the quickest way to learn that."""
    try:
        return ormsgpack.packb(value, option=_ONLY_PLAIN)
    except TypeError:
        return None


def to_text(value: Any) -> str:
    with suppress(TypeError):  # JSON has no bytes
        if packed_if_plain(value) and KIND not in (text := json.dumps(value)):
            return text
    return json.dumps(Writer().write(value))


def from_text(text: str, *, with_classes: bool = False) -> Any:
    """The value that `to_text` wrote."""
    data = json.loads(text)
    return read(data, with_classes=with_classes) if KIND in text else data


def read(data: Any, *, with_classes: bool = False) -> Any:
    """Objects come back as their fields. With `with_classes`, in stand-ins that name their class."""
    if isinstance(data, list):
        return [read(item, with_classes=with_classes) for item in data]
    if not isinstance(data, dict):
        return data
    inside = {key: read(item, with_classes=with_classes) for key, item in data.items()}
    if KIND not in data:
        return inside
    return inside["value"] if data[KIND] == "object" and not with_classes else read_tagged(inside)


def read_tagged(data: dict[str, Any]) -> Any:
    """One value that JSON lacks. What it holds has been read already."""
    kind, value = data[KIND], data["value"]
    if kind == "object":
        stand_in = Described if type(value) is dict else Member
        return stand_in(data["class"], value, edited="edited" in data)
    if kind in _FROM_TEXT:
        made = _FROM_TEXT[kind](value)
        return made.astimezone(ZoneInfo(data["zone"])) if "zone" in data else made
    if kind != "dict" and kind not in _COLLECTIONS:
        return _SERIALIZER.loads_typed((kind, base64.b64decode(value)))
    try:
        return dict(value) if kind == "dict" else _COLLECTIONS[kind](value)
    except TypeError:  # an object's fields, which stand in for it, cannot be a key
        return value
