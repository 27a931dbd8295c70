"""The one place where files and typed JSON are read, with the limits on size and nesting."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from loopscope.model.errors import LoopscopeError

MAX_MEGABYTES = 20
MAX_BYTES = MAX_MEGABYTES * 1024 * 1024
MAX_DEPTH = 100


def check_size(size: int, what: str) -> None:
    if size > MAX_BYTES:
        raise LoopscopeError(f"{what} is larger than the limit of {MAX_MEGABYTES} MB. Use a smaller one.")


def read_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise LoopscopeError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    return decode(data, str(path))


def decode(data: bytes, what: str) -> str:
    check_size(len(data), what)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise LoopscopeError(f"{what} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    if "\0" in text:
        raise LoopscopeError(f"{what} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    return text


def parse_json(text: str, what: str) -> Any:
    check_size(len(text), what)
    if not text.strip():
        raise LoopscopeError(f"{what} is empty. It must hold JSON.")

    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise LoopscopeError(f"{what} has the key {key!r} twice in one object. Keep one of them.")
        return result

    try:
        value = json.loads(text, object_pairs_hook=unique_keys)
    except LoopscopeError:
        raise
    except json.JSONDecodeError as error:
        raise LoopscopeError(
            f"{what} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}. "
            "JSON needs double quotes, and allows no comments or trailing commas."
        ) from None
    except RecursionError:
        raise _too_deep(what) from None
    except ValueError:
        raise LoopscopeError(f"{what} holds a number with too many digits. Put it in quotes.") from None
    _check_depth(value, what)
    return value


def parse_object(text: str, what: str) -> dict[str, Any]:
    value = parse_json(text, what)
    if not isinstance(value, dict):
        raise LoopscopeError(f'{what} must be a JSON object, such as {{"key": "value"}}.')
    return value


def _check_depth(value: Any, what: str) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if type(item) in (dict, list)]
        if not containers:
            return
        level = [part for item in containers for part in (item.values() if isinstance(item, dict) else item)]
    raise _too_deep(what)


def _too_deep(what: str) -> LoopscopeError:
    return LoopscopeError(f"{what} is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it.")
