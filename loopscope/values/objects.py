"""Builds the objects that stand-ins describe. A class is used only if its module is loaded already."""

import dataclasses
import sys
from collections import deque
from collections.abc import Callable
from enum import Enum
from functools import reduce
from typing import Any

from langgraph.types import Send
from pydantic import BaseModel

from loopscope.model.errors import LoopscopeError
from loopscope.values.described import Described, Member
from loopscope.values.edits import cause_of
from loopscope.values.plain import shorten, to_json

_HOLDERS = (dict, list, tuple, set, frozenset, deque)
_STAND_INS = (Described, Member)
Unbuilt = Callable[[str], object]


def built(value: Any, unbuilt: Unbuilt = lambda name: None) -> Any:
    """What cannot be built stays as its fields, and `unbuilt` hears of it. Live objects are kept."""
    return _built(value, unbuilt) if _has_stand_ins(value) else value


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


def _built(value: Any, unbuilt: Unbuilt) -> Any:
    if isinstance(value, _STAND_INS):
        inside = _built(value.value if isinstance(value, Member) else dict(value), unbuilt)
        name = value.class_name.replace(":", ".").rpartition(".")[2]
        try:
            return _object(value.class_name, inside, checked=value.edited)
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
    parts = [_built(item, unbuilt) for item in (value.items() if type(value) is dict else value)]
    try:
        return type(value)(parts)
    except TypeError:  # the fields of an object that was not built cannot be a key
        return parts


def _object(class_name: str, fields: Any, *, checked: bool) -> Any:
    module, _, path = class_name.partition(":")
    kind: Any = reduce(getattr, path.split("."), sys.modules[module])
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
