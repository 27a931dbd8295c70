"""Tells the values that the page draws piece by piece: files, and what has messages or files inside it."""

import re
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.values.shown import MessageFields

_PATH = re.compile(r"[^\n]*(/[^\n]+|\.\w{1,8})").fullmatch
_LONGEST_PATH = 1000
_LONG_TEXT = 1000
_DEEPEST = 6
_MOST_ENTRIES = 200  # a longer list or dict is data, and is not searched for messages


def is_files(value: Any) -> bool:
    """A dict from paths to texts, or to records with a `content`, as deep agents keep them."""
    if type(value) is not dict or not all(map(_is_a_file, value.keys(), value.values())):
        return False
    return any(path[0] == "/" or type(file) is dict or "\n" in (file or "") for path, file in value.items())


def _is_a_file(path: Any, file: Any) -> bool:
    """An update deletes one with None."""
    has_a_text = file is None or isinstance(file, str) or (type(file) is dict and "content" in file)
    return has_a_text and isinstance(path, str) and len(path) < _LONGEST_PATH and bool(_PATH(path))


def holds_content(value: Any, depth: int) -> bool:
    """Whether a list or a dict has a message or files somewhere inside it."""
    if type(value) not in (dict, list) or depth > _DEEPEST or len(value) > _MOST_ENTRIES:
        return False
    return any(
        _is_content(one) or holds_content(one, depth + 1)
        for one in (value.values() if isinstance(value, dict) else value)
    )


def _is_content(value: Any) -> bool:
    last = value[-1] if type(value) is list and value else value
    is_written_out = type(last) is dict and "role" in last and "content" in last
    return is_written_out or isinstance(last, BaseMessage | MessageFields) or is_files(value)


def has_a_long_text(value: Any) -> bool:
    """Its other fields can then be shown while that one is folded."""
    is_a_record = type(value) is dict and len(value) <= _MOST_ENTRIES
    return is_a_record and any(isinstance(one, str) and len(one) > _LONG_TEXT for one in value.values())
