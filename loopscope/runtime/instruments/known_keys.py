"""Takes the program's keys out of its state, where it may keep one believing that nothing stores it.

Only keys that are known for certain are taken out, so that all else is shown as the program has it.
"""

from collections.abc import Container
from typing import Any

import ormsgpack

from loopscope.compat import serializer
from loopscope.model.program_messages import PLACEHOLDER
from loopscope.model.storage import Blob
from loopscope.privacy.keys import KEYS
from loopscope.privacy.marks import STAND_IN
from loopscope.privacy.names import reads_as_a_name
from loopscope.values.tree import pack, unpack

UNTRACKED = f"{PLACEHOLDER}untracked>"
_HOLD_VALUES = (serializer.BY_KEYWORDS, serializer.BY_POSITION, serializer.BY_ONE_ARGUMENT, serializer.MODEL)
# A value of another class, such as an Enum, might not be built again around a stand-in, so it becomes one.
_TAKE_ANY_ARGUMENT = ("set", "frozenset", "deque")


def may_hold_a_key(serialised: str | bytes) -> bool:
    """A quick look, which spares nearly every value the search."""
    keys = KEYS.spellings()
    if isinstance(serialised, str):
        return any(key in serialised for key in keys)
    return any(key.encode(errors="replace") in serialised for key in keys)


def without_keys(value: Any) -> Any:
    """Of what JSON or msgpack gives. The names of fields, classes and state keys stay as they are."""
    if isinstance(value, str):
        for key in KEYS.spellings():
            value = value.replace(key, STAND_IN)
        return value
    if isinstance(value, bytes):
        return without_keys(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    if isinstance(value, list | tuple):
        return type(value)(map(without_keys, value))
    if isinstance(value, dict):
        return {_name(name): without_keys(item) for name, item in value.items()}
    return value


def _name(name: Any) -> Any:
    return name if isinstance(name, str) and reads_as_a_name(name) else without_keys(name)


def blob_without_keys(blob: Blob) -> Blob:
    is_clean = blob.kind != "msgpack" or not may_hold_a_key(blob.data)
    return blob if is_clean else Blob(blob.kind, pack(without_keys(unpacked(blob.data))))


def unpacked(data: bytes) -> Any:
    """Each object in it is packed again, without keys. The rest is as it was."""
    return unpack(data, _object)


def _object(code: int, data: bytes) -> Any:
    if code == serializer.SNAPSHOT and may_hold_a_key(data):
        data = pack(without_keys(unpacked(data)))
    elif code in _HOLD_VALUES and may_hold_a_key(data):
        module, name, content, *more = unpacked(data)
        hidden = without_keys(content)
        if code == serializer.BY_ONE_ARGUMENT and name not in _TAKE_ANY_ARGUMENT and hidden != content:
            return STAND_IN
        data = pack([module, name, hidden, *more])
    return ormsgpack.Ext(code, data)


def without_untracked(data: bytes, keys: Container[str]) -> bytes:
    """A node is given such keys of the state, which its graph has asked never to be stored."""

    def inside(code: int, content: bytes) -> Any:
        return ormsgpack.Ext(code, without_untracked(content, keys) if code in _HOLD_VALUES else content)

    def cleared(value: Any) -> Any:
        if type(value) is not dict:
            return list(map(cleared, value)) if type(value) is list else value
        return {key: UNTRACKED if key in keys else cleared(one) for key, one in value.items()}

    return pack(cleared(unpack(data, inside)))
