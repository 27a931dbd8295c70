"""Tells the values that the page draws piece by piece: files, and what has messages or files inside it."""

import re
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.privacy.policy import may_be_a_header, secrecy_of_entry
from loopscope.values.messages import looks_like_a_message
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
    return any(map(_is_surely_a_file, value.keys(), value.values()))


def _is_a_file(path: Any, file: Any) -> bool:
    """An update deletes one with None. Older deep agents keep a list of lines."""
    content = file.get("content") if type(file) is dict else file
    lines = content if type(file) is dict and type(content) is list else [content]
    has_a_text = file is None or all(isinstance(line, str) for line in lines)
    return has_a_text and isinstance(path, str) and len(path) < _LONGEST_PATH and bool(_PATH(path))


def _is_surely_a_file(path: str, file: Any) -> bool:
    """A host's name or a route with a short text is not."""
    return type(file) is dict or "\n" in (file or "") or ("/" in path and "." in path.rpartition("/")[2])


def is_a_stored_message(value: Any) -> bool:
    """With all its fields. One that holds an object of the user's is stored as a plain dict."""
    is_a_dump = type(value) is dict and value.keys() >= {"type", "content", "additional_kwargs"}
    return is_a_dump or isinstance(value, BaseMessage | MessageFields)


def has_a_named_secret(value: Any) -> bool:
    """One that is known by its neighbour, as in ["Authorization", ...] or {"name": ..., "value": ...}."""
    if isinstance(value, list):
        return may_be_a_header(value)
    return type(value) is dict and "value" in value and bool(secrecy_of_entry(value, "value"))


def holds_content(value: Any, depth: int) -> bool:
    """Whether a list or a dict has a message or files somewhere inside it."""
    if type(value) not in (dict, list) or depth > _DEEPEST or len(value) > _MOST_ENTRIES:
        return False
    return any(
        _is_content(one) or holds_content(one, depth + 1)
        for one in (value.values() if isinstance(value, dict) else value)
    )


def _is_content(value: Any) -> bool:
    is_a_conversation = type(value) is list and value and looks_like_a_message(value[-1])
    return bool(is_a_conversation) or is_a_stored_message(value) or is_files(value)


def has_a_long_text(value: Any) -> bool:
    """Its other fields can then be shown while that one is folded."""
    is_a_record = type(value) is dict and len(value) <= _MOST_ENTRIES
    return is_a_record and any(isinstance(one, str) and len(one) > _LONG_TEXT for one in value.values())
