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

from loopscope.errors import text_of
from loopscope.reading import MAX_DEPTH

# JavaScript rounds integers past this, and the page must not show a different number.
_LARGEST_EXACT = 2**53


def plain(value: Any, depth: int = 0) -> Any:
    if type(value) is str or value is None:  # most of any state, so before the slower checks
        return value
    if type(value) in (dict, list) and not value:
        return type(value)()
    if isinstance(value, Enum):
        value = value.value
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        return value if abs(value) <= _LARGEST_EXACT else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if depth > MAX_DEPTH:
        return "(nested too deeply to show)"
    if isinstance(value, BaseModel):
        value = dict(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=lambda item: text_of(item, repr))
    if isinstance(value, list | tuple | deque):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | PurePath | timedelta):
        return str(value)
    return text_of(value, repr)


def with_edits(original: Any, edited: Any) -> Any:
    """Apply an edit made to the display form of a value. Parts that were not touched stay the originals.

    The display form is lossy: a large integer is text in it, and a browser writes 2.0 as 2.
    """
    if isinstance(edited, dict | list):
        whole = plain(original)
        if json.dumps(whole) == json.dumps(edited):
            return original
        if isinstance(edited, dict) and isinstance(whole, dict):
            parts = (
                original.items()
                if isinstance(original, Mapping)
                else ((k, getattr(original, k)) for k in whole)
            )
            known = {str(key): (key, part) for key, part in parts}
            pairs = ((*known.get(name, (name, None)), item) for name, item in edited.items())
            return {key: with_edits(part, item) for key, part, item in pairs}
        if isinstance(edited, list) and isinstance(original, list | tuple):
            return [*map(with_edits, original, edited), *edited[len(original) :]]
        return edited
    shown = plain(original)
    return original if shown == edited and isinstance(shown, bool) == isinstance(edited, bool) else edited


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(plain(value), indent=indent, ensure_ascii=False)


def shorten(text: str, length: int) -> str:
    text = " ".join(text[: length * 4].split())
    return text if len(text) <= length else text[: length - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
