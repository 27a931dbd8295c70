"""Turns any value in a graph's state into JSON data for display."""

import dataclasses
import json
import math
from collections import deque
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from loopscope.files.reader import MAX_DEPTH
from loopscope.model.errors import text_of
from loopscope.values.described import Member

# JavaScript rounds integers past this, and the page must not show a different number.
_LARGEST_EXACT = 2**53


def plain(value: Any, depth: int = 0) -> Any:
    if type(value) is str or value is None:  # most of any state, so before the slower checks
        return value
    if type(value) in (dict, list) and not value:
        return type(value)()
    if type(value) is list and depth <= MAX_DEPTH:
        return [plain(item, depth + 1) for item in value]
    if type(value) is dict and depth <= MAX_DEPTH and set(map(type, value)) == {str}:
        return {key: plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, Enum | Member):
        value = value.value
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        return value if abs(value) <= _LARGEST_EXACT else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if depth > MAX_DEPTH:
        return "(nested too deeply to show)"
    if is_array(value):  # its repr leaves out the middle
        return plain(value.tolist(), depth)
    if (fields := fields_of(value)) is not None:
        return {name: plain(fields[key], depth + 1) for name, key in shown_keys(fields).items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=lambda item: text_of(item, repr))
    if isinstance(value, list | tuple | deque):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | PurePath | timedelta):
        return str(value)
    return text_of(value, repr)


def is_array(value: Any) -> bool:
    return type(value).__module__.startswith("numpy") and hasattr(value, "tolist")


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The entries of a mapping, or the fields of a Pydantic model or a dataclass."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return None


def shown_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Each key by the text that shows it. JSON has only text keys, and 1 must not hide "1"."""
    shown: dict[str, Any] = {}
    for key in mapping:
        name = str(key)
        while name in shown or (type(key) is not str and name in mapping and name != key):
            name += f" ({type(key).__name__})"
        shown[name] = key
    return shown


def same(a: Any, b: Any) -> bool:
    """Unlike ==, it works on arrays and NaN, and tells 1 from 1.0 and True."""
    return a is b or json.dumps(plain(a), sort_keys=True) == json.dumps(plain(b), sort_keys=True)


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(plain(value), indent=indent, ensure_ascii=False)


def shorten(text: str, length: int) -> str:
    text = " ".join(text[: length * 4].split())
    return text if len(text) <= length else text[: length - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
