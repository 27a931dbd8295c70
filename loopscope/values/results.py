"""What a call gave its caller, as data and back again with its own type.

A tool's message is stored as its fields, like every other message. Anything else is stored under "returned":
a Command, a list of them, or the bare value of a tool that was called without a call id.
"""

import builtins
import copyreg
import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from types import SimpleNamespace
from typing import Any

from langgraph.types import Send

from loopscope.files.reader import MAX_DEPTH
from loopscope.values.described import Described, Member
from loopscope.values.exact import KIND, LEAVES, NotData, Writer
from loopscope.values.messages import as_message
from loopscope.values.objects import built, class_named, data_object
from loopscope.values.plain import plain
from loopscope.values.tables import is_a_table, table_data, table_from

_BASES: tuple[Any, ...] = (dict, list, str, int, float)
_FACTORIES = (list, dict, set, int, float, str)  # of a defaultdict
_OF_THE_STANDARD_LIBRARY = (Counter, OrderedDict, SimpleNamespace)
_MOST_OBJECTS = 10_000  # plain ones in one result. More than that is a client with all that it refers to


class ResultWriter(Writer):
    """It also keeps the types that no checkpoint does. `unrecorded` hears of each that it cannot keep."""

    def __init__(self, unrecorded: Callable[[str], object]) -> None:
        self._unrecorded = unrecorded
        self._inside: set[int] = set()  # the plain objects that are being written
        self._objects = 0

    def write(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind in LEAVES or kind in (dict, list) or depth > MAX_DEPTH:
            return super().write(value, depth)
        if kind is Send:
            return self._object(kind, {"node": value.node, "arg": value.arg}, depth)
        if kind is defaultdict and value.default_factory in _FACTORIES:
            return self._object(kind, {"of": value.default_factory.__name__, "items": dict(value)}, depth)
        if is_a_table(kind):
            with suppress(ValueError, TypeError):
                return self._object(kind, table_data(value), depth)
        if isinstance(value, _BASES) and not isinstance(value, Enum | Described):
            if _may_be_built(kind) and not getattr(value, "__dict__", None):
                base = next(base for base in _BASES if isinstance(value, base))
                return self._object(kind, str.__str__(value) if base is str else base(value), depth)
            if isinstance(value, Mapping | list):
                self._note(value)
        return super().write(value, depth)

    def not_data(self, value: Any) -> Any:
        if id(value) not in self._inside and (attributes := _attributes(value)) is not None:
            self._inside.add(id(value))
            self._objects += 1
            try:
                if self._objects <= _MOST_OBJECTS:
                    return self._object(type(value), attributes, len(self._inside))
            except NotData:
                pass
            finally:
                self._inside.remove(id(value))
        self._note(value)
        return plain(value)

    def _note(self, value: Any) -> None:
        if self._inside:  # half an object is of no use
            raise NotData
        self._unrecorded(f"a {type(value).__name__} in the result")

    def _object(self, kind: type, contents: Any, depth: int) -> dict[str, Any]:
        name = f"{kind.__module__}:{kind.__qualname__}"
        return {KIND: "object", "class": name, "value": self.write(contents, depth + 1)}


def _may_be_built(kind: type) -> bool:
    """The standard library's other classes stand for files, processes and the like."""
    is_standard = kind.__module__.partition(".")[0] in sys.stdlib_module_names
    return kind in _OF_THE_STANDARD_LIBRARY or not (is_standard or "<locals>" in kind.__qualname__)


def _attributes(value: Any) -> dict[str, Any] | None:
    """Of an object that is nothing but its attributes, as `copy` sees it."""
    kind = type(value)
    if kind is SimpleNamespace:
        return dict(vars(value))
    if _may_be_built(kind) and not hasattr(kind, "__setstate__") and not hasattr(kind, "__del__"):
        with suppress(Exception):  # it cannot be copied
            make, given, state, *items = value.__reduce_ex__(2)
            if make is copyreg.__newobj__ and given == (kind,) and not any(items):  # type: ignore[attr-defined]
                parts = state if type(state) is tuple else (state,)
                return {name: one for part in parts for name, one in (part or {}).items()}
    return None


def result_from(data: dict[str, Any]) -> Any:
    """`data` was read with its classes."""
    return (
        with_its_types(data["returned"])
        if "returned" in data
        else as_message(whole_message(with_its_types(data)))
    )


def with_its_types(data: Any) -> Any:
    return built(data, make=_made)


def _made(stand_in: Described | Member, contents: Any) -> Any:
    kind = class_named(stand_in.class_name)
    if is_a_table(kind):
        return table_from(contents)
    if kind is defaultdict:
        factory = getattr(builtins, contents["of"])
        return defaultdict(factory if factory in _FACTORIES else None, contents["items"])
    if issubclass(kind, Enum | tuple | Send) or hasattr(kind, "model_fields") or is_dataclass(kind):
        return data_object(stand_in, contents)
    if not _may_be_built(kind) or hasattr(kind, "__del__"):
        raise TypeError(stand_in.class_name)
    if base := next((base for base in _BASES if issubclass(kind, base)), None):
        made = base.__new__(kind) if base in (dict, list) else base.__new__(kind, contents)
        if base in (dict, list):
            (OrderedDict if issubclass(kind, OrderedDict) else base).__init__(made, contents)
        return made
    made = kind.__new__(kind)
    for name, one in contents.items():
        object.__setattr__(made, name, one)
    return made


def whole_message(fields: dict[str, Any]) -> dict[str, Any]:
    """A reply that was streamed is stored as the sum of its chunks."""
    kind = str(fields.get("type"))
    if not kind.endswith("MessageChunk"):
        return fields
    kept = {
        name: value for name, value in fields.items() if name not in ("tool_call_chunks", "chunk_position")
    }
    return {**kept, "type": kind.removesuffix("MessageChunk").lower()}
