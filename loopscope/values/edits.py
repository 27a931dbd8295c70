"""Applies an edit that was made to the display form of a value, and keeps the value's types.

The display form is lossy: a model is an object in it, a date and a large integer are text, and a browser
writes 2.0 as 2. So the original says what each edited part is.
"""

import dataclasses
import json
import sys
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter, ValidationError

from loopscope.compat.releases import extra_fields
from loopscope.model.errors import LoopscopeError
from loopscope.values.described import Described, Member
from loopscope.values.plain import fields_of, is_array, plain, shorten, shown_keys, to_json

_CANDIDATES = 50  # how many of a list's changed items an edited one is compared with


def with_edits(original: Any, edited: Any) -> Any:
    """Parts that were not touched stay the originals. A part edited into another kind of JSON is replaced."""
    shown = plain(original)
    if _as_a_browser_writes(shown) == _as_a_browser_writes(edited):
        return original
    try:
        if isinstance(original, Enum) and edited is not None:
            return type(original)(edited)
        if isinstance(original, Member) and edited is not None:
            return Member(original.class_name, edited, edited=True)
        if isinstance(shown, dict) and isinstance(edited, dict):
            return _with_fields(original, edited)
        if isinstance(shown, list) and isinstance(edited, list):
            return _with_items(original, edited)
        if isinstance(shown, str) and isinstance(edited, str) and not isinstance(original, str):
            return _from_text(original, edited)
    except LoopscopeError:
        raise
    except (ValueError, TypeError, ArithmeticError) as error:
        raise LoopscopeError(
            f"{shorten(to_json(edited), 60)} is not a valid {type(original).__name__}, which the value "
            f"here is: {cause_of(error)}. Correct it."
        ) from None
    return float(edited) if isinstance(original, float) and type(edited) is int else edited


def _as_a_browser_writes(data: Any) -> str:
    whole = json.loads(
        json.dumps(data), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n
    )
    return json.dumps(whole)


def cause_of(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return shorten(str(error), 200).rstrip(".")
    first = error.errors()[0]
    return ": ".join([*map(str, first["loc"]), first["msg"]])


def _with_fields(original: Any, edited: Mapping[str, Any]) -> Any:
    before = fields_of(original) or {}
    keys = shown_keys(before)
    # A new key beside numbered ones is a number too.
    like = next(iter(before)) if len(set(map(type, before))) == 1 else ""
    fields = {
        keys[name] if name in keys else _new_key(like, name): with_edits(
            before.get(keys.get(name, name)), item
        )
        for name, item in edited.items()
    }
    kind = type(original)
    if fields and before.keys().isdisjoint(fields):  # it was replaced with something else
        return fields
    if isinstance(original, Described):
        return Described(original.class_name, fields, edited=True)
    if isinstance(original, BaseModel):
        extra = "allow" if original.model_config.get("extra") == "allow" else "forbid"
        return kind.model_validate(fields, by_name=True, **extra_fields(extra))
    if not dataclasses.is_dataclass(original):
        return fields
    later = {field.name for field in dataclasses.fields(original) if not field.init}
    built = kind(**{name: item for name, item in fields.items() if name not in later})
    for name in later & fields.keys():
        object.__setattr__(built, name, fields[name])
    return built


def _new_key(like: Any, name: str) -> Any:
    return int(name) if type(like) is int and name.removeprefix("-").isdecimal() else name


def _with_items(original: Any, edited: Sequence[Any]) -> Any:
    if is_array(original):
        array = sys.modules["numpy"].array(with_edits(original.tolist(), edited))
        is_numeric = original.dtype.kind in "fiu"  # a text's type holds its length
        return array.astype(original.dtype, casting="same_kind") if is_numeric else array
    items = list(map(with_edits, _originals(list(original), edited), edited))
    if hasattr(original, "_make"):  # a named tuple
        return original._make(items)
    return deque(items, original.maxlen) if isinstance(original, deque) else type(original)(items)


def _originals(before: list[Any], edited: Sequence[Any]) -> list[Any]:
    """What each edited item stands for, although items may have been moved, removed and added."""
    places: dict[str, deque[int]] = defaultdict(deque)
    for index, item in enumerate(before):
        places[_as_a_browser_writes(plain(item))].append(index)
    untouched = [
        (found.popleft() if (found := places[_as_a_browser_writes(item)]) else None) for item in edited
    ]
    left = [before[place] for place in sorted(set(range(len(before))) - set(untouched))]
    # What is added to a list of one type is of that type.
    sibling = before[0] if len(set(map(type, before))) == 1 else None
    originals = []
    for place, item in zip(untouched, edited):
        if place is not None:
            originals.append(before[place])
        elif left:
            near = range(min(len(left), _CANDIDATES))
            originals.append(left.pop(max(near, key=lambda i: _likeness(left[i], item))))
        else:
            originals.append(sibling)
    return originals


def _likeness(original: Any, edited: Any) -> int:
    fields = fields_of(original)
    if fields is None or not isinstance(edited, dict):
        return int(type(plain(original)) is type(edited))
    return 1 + sum(1 + (plain(fields[name]) == edited[name]) for name in fields if name in edited)


def _from_text(original: Any, text: str) -> Any:
    kind = type(original)
    if isinstance(original, date | time):
        parsed = kind.fromisoformat(text)
        if (
            isinstance(original, datetime)
            and parsed.replace(tzinfo=original.tzinfo).utcoffset() == parsed.utcoffset()
        ):
            return parsed.replace(tzinfo=original.tzinfo)  # the text has the offset, and not the zone
        return parsed
    if isinstance(original, int | float | Decimal | UUID | PurePath):
        return kind(text)
    if isinstance(original, timedelta):
        return TypeAdapter(timedelta).validate_python(text)
    raise ValueError("it is shown only as a description, so leave it or replace it with null")
