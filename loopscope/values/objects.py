"""Builds the objects that stand-ins describe. A class is used only if its module is loaded already."""

import dataclasses
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import reduce
from typing import Any

from langgraph.types import Send
from pydantic import BaseModel

from loopscope.files.sources import is_library_file
from loopscope.model.errors import LoopscopeError
from loopscope.values.described import Described, Member, short_name
from loopscope.values.edits import cause_of
from loopscope.values.plain import shorten, to_json

_HOLDERS = (dict, list, tuple, set, frozenset, deque)
_STAND_INS = (Described, Member)
Unbuilt = Callable[[str], object]
Make = Callable[[Described | Member, Any], Any]  # is given a stand-in, and its contents as they were built


def built(value: Any, unbuilt: Unbuilt = lambda name: None, make: Make | None = None) -> Any:
    """What cannot be built stays as its fields, and `unbuilt` hears of it. Live objects are kept."""
    return _built(value, unbuilt, make or data_object) if _has_stand_ins(value) else value


def _has_stand_ins(value: Any) -> bool:
    waiting, seen = [value], set[int]()
    while waiting:
        item = waiting.pop()
        if isinstance(item, _STAND_INS):
            return True
        if type(item) in _HOLDERS and id(item) not in seen:
            seen.add(id(item))
            waiting += [*item, *item.values()] if type(item) is dict else item
    return False


def _built(value: Any, unbuilt: Unbuilt, make: Make) -> Any:
    if isinstance(value, _STAND_INS):
        inside = _built(value.value if isinstance(value, Member) else dict(value), unbuilt, make)
        name = short_name(value.class_name)
        try:
            return make(value, inside)
        except Exception as error:  # the class is gone or local, or its own code refuses
            if value.edited:
                raise LoopscopeError(
                    f"{shorten(to_json(inside), 60)} is not a valid {name}, which the value here is: "
                    f"{cause_of(error)}. Correct it."
                ) from None
            unbuilt(name)
            return inside
    if type(value) not in _HOLDERS:
        return value
    parts = [_built(item, unbuilt, make) for item in (value.items() if type(value) is dict else value)]
    try:
        return type(value)(parts)
    except TypeError:  # the fields of an object that was not built cannot be a key
        return parts


def class_named(name: str) -> Any:
    """One that was moved, or is defined in a function or a script, is found by its own name."""
    module, _, path = name.partition(":")
    with suppress(KeyError, AttributeError):
        return reduce(getattr, path.split("."), sys.modules[module])
    kinds: dict[type, None] = {}
    waiting: list[type] = [object]
    while waiting:
        new: list[type] = type.__subclasses__(waiting.pop())
        new = [kind for kind in new if kind not in kinds]
        kinds.update(dict.fromkeys(new))
        waiting += new
    named = [kind for kind in kinds if kind.__name__ == short_name(name)]
    if exact := [kind for kind in named if (kind.__module__, kind.__qualname__) == (module, path)]:
        return exact[-1]
    (only,) = (kind for kind in named if not is_library_module(kind.__module__))
    return only


def is_library_module(name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    return is_library_file(file) if file else name != "__main__"


def data_object(stand_in: Described | Member, fields: Any) -> Any:
    """A member of an Enum, a Pydantic model, a named tuple or a dataclass."""
    kind, checked = class_named(stand_in.class_name), stand_in.edited
    if issubclass(kind, Enum):
        return kind(fields)
    if issubclass(kind, BaseModel):  # unless it was edited, its validators have run already
        return kind.model_validate(fields, by_name=True) if checked else kind.model_construct(**fields)
    if issubclass(kind, tuple | Send):
        return kind(**fields)
    known = kind.__dataclass_fields__
    made = kind(**{key: item for key, item in fields.items() if known[key].init})
    for key, item in fields.items():
        if not (checked and known[key].init):  # __post_init__ has run on it once already
            object.__setattr__(made, key, item)
    return made


def is_data_type(module: str, name: str) -> bool:
    """Whether it is a loaded class that holds data, and so is safe for a checkpoint to name."""
    kind = vars(sys.modules[module]).get(name) if module in sys.modules else None
    return isinstance(kind, type) and (
        issubclass(kind, BaseModel | Enum | tuple) or dataclasses.is_dataclass(kind)
    )
