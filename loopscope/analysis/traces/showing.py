"""A difference in words, with both sides cut to the part where they differ."""

import json
import os
from typing import Any

from loopscope.analysis.traces.differences import Difference
from loopscope.analysis.traces.forms import Message, without_classes
from loopscope.analysis.traces.likeness import ABSENT
from loopscope.values.exact import KIND, is_bytes, with_bytes_changed
from loopscope.values.redaction import without_keys

NOTHING = "(nothing)"
_BEFORE, _LONGEST = 60, 240


def headline(difference: Difference) -> str:
    node = " › ".join((*difference.path, difference.node))
    change = (
        "is new" if difference.expected is ABSENT else "is gone" if difference.got is ABSENT else "differs"
    )
    if difference.what == "the state" and change != "differs":
        return f"Step {difference.step}, {node} (state): a key {change}"
    verb = "differ" if change == "differs" and difference.what.endswith("nodes") else change
    return f"Step {difference.step}, {node} ({difference.kind}): {difference.what} {verb}"


def sides(difference: Difference, longest: int = _LONGEST) -> tuple[str, str]:
    return around_the_difference(_text(difference.expected), _text(difference.got), longest)


def around_the_difference(one: str, other: str, longest: int) -> tuple[str, str]:
    """Each is cut to so many characters, from a little before the first that differs."""
    same = len(os.path.commonprefix([one, other]))  # noqa: RUF071 - these are texts, not paths
    fits = one == other or max(len(one), len(other)) <= longest or same < longest // 2
    start = 0 if fits else max(same - _BEFORE, 0)

    def cut(text: str) -> str:
        return "…" * bool(start) + text[start : start + longest] + "…" * (len(text) > start + longest)

    return cut(one), cut(other)


def shown(data: Any) -> Any:
    """As plain JSON, without keys. What is absent is None."""
    if isinstance(data, Message):
        data = {
            name: value for name, value in data.items() if not name.endswith("_metadata") and name != "id"
        }
    data = with_bytes_changed(data, without_keys) if is_bytes(data) else data
    data = without_classes(data) if type(data) is dict and KIND in data else data
    if isinstance(data, dict):
        return shown(data["value"]) if KIND in data else {key: shown(item) for key, item in data.items()}
    if isinstance(data, list):
        return list(map(shown, data))
    return None if data is ABSENT else without_keys(data) if isinstance(data, str) else data


def _text(data: Any) -> str:
    return NOTHING if data is ABSENT else json.dumps(shown(data), ensure_ascii=False)
