"""Copies of a value's structure, to tell later whether it was changed in place.

A mirror shares the value's leaves and calls nothing of the user's. `mirror == value` then runs in C, and
passes over each unchanged leaf by its identity.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter, is_
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable

from loopscope.runtime.instruments.messages import equal
from loopscope.runtime.instruments.updates import entries_of
from loopscope.values.exact import LEAVES

_MOST_PARTS = 20_000
_DEEPEST = 40
_LEAVES = LEAVES | {bytes}
_KIND, _FIELDS = attrgetter("kind"), attrgetter("fields")

Path = tuple[Any, ...]


class TooLarge(Exception):
    """It has too many parts to copy for each task, or it holds itself."""


class Field(str):
    """In a path: an attribute, and not a key."""


@dataclass(eq=False)
class _Object:
    kind: type
    fields: dict[str, Any]

    def __eq__(self, other: object) -> bool:
        return type(other) is self.kind and self.fields == vars(other)


@dataclass(frozen=True)
class Change:
    path: Path  # from the value to the part that changed
    holder: Any  # the live list, dict, set or object that was changed
    items: tuple[Any, ...] = ()  # those that were added to the end of a list


def mirror_of(value: Any, earlier: Any = None, checked: Any = None) -> Any:
    """An earlier mirror is used again as far as it fits. A list mostly grows at its end.

    `checked` is a value that the earlier mirror has just been seen to fit.
    """
    if type(value) is list and type(earlier) is list:
        is_known = type(checked) is list and len(checked) <= len(value) and all(map(is_, checked, value))
        if is_known or _fits(earlier, value[: len(earlier)]):
            return earlier + _Copier().copy(value[len(earlier) :])
    if isinstance(earlier, dict | _Object) and equal(earlier, value):
        return earlier
    return _Copier().copy(value)


def _fits(mirror: Any, value: Any) -> bool:
    """A conversation is compared in C, with no call of `_Object.__eq__` for each message."""
    if type(mirror) is list and type(value) is list and mirror and type(mirror[0]) is _Object:
        with suppress(AttributeError):  # not all of the items are objects
            if list(map(_KIND, mirror)) == list(map(type, value)):
                return equal(list(map(_FIELDS, mirror)), list(map(vars, value)))
    return equal(mirror, value)


class _Copier:
    def __init__(self) -> None:
        self._left = _MOST_PARTS

    def copy(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind in _LEAVES:
            return value
        self._left -= 1
        if self._left < 0 or depth > _DEEPEST:
            raise TooLarge
        if isinstance(value, dict):
            return {
                key: item if type(item) in _LEAVES else self.copy(item, depth + 1)
                for key, item in dict.items(value)
            }
        if kind is list or kind is tuple:
            return kind([self.copy(item, depth + 1) for item in value])
        if kind is set:
            return set(value)
        if Runnable not in kind.__mro__ and (fields := entries_of(value)):
            return _Object(kind, self.copy(fields, depth + 1))
        return value


def changes(mirror: Any, value: Any, path: Path = ()) -> Iterator[Change]:
    """The parts of a value that differ from its mirror."""
    if mirror is value or _fits(mirror, value):
        return
    if isinstance(mirror, _Object):
        fields = vars(value)
        # Caches appear among an object's attributes, and LangGraph gives messages their ids in place.
        names = [name for name in mirror.fields if not name.startswith("_")]
        if isinstance(value, BaseMessage) and mirror.fields.get("id") is None:
            names.remove("id")
        for name in names:
            yield from _in_part(mirror.fields[name], fields.get(name), value, (*path, Field(name)))
    elif isinstance(mirror, dict):
        for key in {**mirror, **value}:
            if key in mirror and key in value:
                yield from _in_part(mirror[key], value[key], value, (*path, key))
            else:
                yield Change((*path, key), value)
    elif isinstance(mirror, set) or len(mirror) > len(value):
        yield Change(path, value)
    elif len(mirror) < len(value):
        is_appended = not any(changes(mirror, value[: len(mirror)]))
        yield Change(path, value, tuple(value[len(mirror) :]) if is_appended else ())
    else:
        for index, pair in enumerate(zip(mirror, value)):
            yield from _in_part(*pair, value, (*path, index))


def _in_part(mirror: Any, value: Any, holder: Any, path: Path) -> Iterator[Change]:
    if isinstance(mirror, _Object):
        is_alike = type(value) is mirror.kind
    else:
        is_alike = type(mirror) in (dict, list, tuple, set) and isinstance(value, type(mirror))
    if is_alike:
        yield from changes(mirror, value, path)
    elif mirror is not value and not equal(mirror, value):
        yield Change(path, holder)


def holds(value: Any, part: Any, depth: int) -> bool:
    """Whether that very object is the value, or is in it at no more than that depth."""
    if value is part:
        return True
    if depth <= 0 or type(value) in _LEAVES:
        return False
    return any(holds(item, part, depth - 1) for item in parts_of(value))


def parts_of(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else list(entries_of(value).values())


def path_text(key: str, path: Path) -> str:
    return key + "".join(f".{part}" if isinstance(part, Field) else f"[{part!r}]" for part in path)
