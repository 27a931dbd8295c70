"""A difference in words, with both sides cut to the part where they differ."""

import json
import os
import re
from typing import Any

from loopscope.analysis.traces.differences import Difference
from loopscope.analysis.traces.forms import Message, without_classes
from loopscope.analysis.traces.likeness import ABSENT
from loopscope.privacy.names import secrecy_of
from loopscope.privacy.policy import Under, hide
from loopscope.values.described import short_name
from loopscope.values.exact import KIND, is_bytes

NOTHING = "(nothing)"
_BEFORE, _LONGEST = 60, 240


def headline(difference: Difference) -> str:
    return hide(_headline(difference))


def _headline(difference: Difference) -> str:
    if difference.kind == "expectation":
        return f"At the end (expectation): {difference.what} does not hold"
    node = " › ".join((*difference.path, difference.node))
    change = (
        "is new" if difference.expected is ABSENT else "is gone" if difference.got is ABSENT else "differs"
    )
    if difference.what == "the state" and change != "differs":
        return f"Step {difference.step}, {node} (state): a key {change}"
    verb = "differ" if change == "differs" and difference.what.endswith("nodes") else change
    return f"Step {difference.step}, {node} ({difference.kind}): {difference.what} {verb}"


def sides(difference: Difference, longest: int = _LONGEST) -> tuple[str, str]:
    pairs = zip((difference.expected, difference.got), shown_sides(difference))
    texts = [NOTHING if data is ABSENT else json.dumps(one, ensure_ascii=False) for data, one in pairs]
    return around_the_difference(texts[0], texts[1], longest)


def shown_sides(difference: Difference) -> list[Any]:
    """What was expected and what came, as plain JSON without secrets. What is absent is None."""
    name = max(re.findall(r"[\w-]+", difference.what), key=secrecy_of, default="")  # as in "the key password"
    both = [Under(name, _with_its_class(one)) for one in (difference.expected, difference.got)]
    return hide([*both, difference.beside])[:2]


def around_the_difference(one: str, other: str, longest: int) -> tuple[str, str]:
    """Each is cut to so many characters, from a little before the first that differs."""
    same = len(os.path.commonprefix([one, other]))  # noqa: RUF071 - these are texts, not paths
    fits = one == other or max(len(one), len(other)) <= longest or same < longest // 2
    start = 0 if fits else max(same - _BEFORE, 0)

    def cut(text: str) -> str:
        return "…" * bool(start) + text[start : start + longest] + "…" * (len(text) > start + longest)

    return cut(one), cut(other)


def _with_its_class(data: Any) -> Any:
    """It may be all that differs."""
    is_an_object = type(data) is dict and data.get(KIND) == "object"
    return {short_name(data["class"]): _plain(data)} if is_an_object else _plain(data)


def _plain(data: Any) -> Any:
    if isinstance(data, Message):
        data = {
            name: value for name, value in data.items() if not name.endswith("_metadata") and name != "id"
        }
    data = hide(data) if is_bytes(data) else data  # before it is only base64
    data = without_classes(data) if type(data) is dict and KIND in data else data
    if isinstance(data, dict):
        return _plain(data["value"]) if KIND in data else {key: _plain(item) for key, item in data.items()}
    if isinstance(data, list):
        return list(map(_plain, data))
    return None if data is ABSENT else data
