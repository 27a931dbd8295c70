"""Writes data as Python source, so that a prompt or name can never become code."""

import re
from typing import Any

_WIDTH = 88


def literal(value: Any, indent: int = 0, used: int = 0) -> str:
    """`used` is how much of the first line is taken already."""
    flat = _flat(value)
    if not isinstance(value, dict | list) or not value or indent + used + len(flat) < _WIDTH:
        return flat
    if isinstance(value, dict):
        keys = [_flat(key) + ": " for key in value]
        items = [
            key + (long_text if isinstance(item, str) else literal)(item, indent + 4, len(key))
            for key, item in zip(keys, value.values())
        ]
    else:
        items = [literal(item, indent + 4) for item in value]
    return (
        flat[0] + "".join(f"\n{' ' * (indent + 4)}{item}," for item in items) + f"\n{' ' * indent}{flat[-1]}"
    )


def long_text(text: str, indent: int = 0, used: int = 0) -> str:
    """As `literal`, but over several lines if it needs them."""
    if indent + used + len(_flat(text)) < _WIDTH or not text:
        return _flat(text)
    most, margin = max(76 - indent, 40), "\n" + " " * indent
    lines = re.findall(rf"[^\n]{{0,{most}}}(?:\n+|\Z)|[^\n]{{1,{most}}} |[^\n]{{{most}}}", text)
    return "(" + "".join(f"{margin}    {_flat(line)}" for line in lines if line) + f"{margin})"


def _flat(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flat(key)}: {_flat(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flat, value)) + "]"
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value else text


def call(function: str, arguments: list[str], indent: int = 4, used: int = 7) -> str:
    flat = f"{function}({', '.join(arguments)})"
    if "\n" not in flat and indent + used + len(flat) < _WIDTH:
        return flat
    return (
        f"{function}(" + "".join(f"\n{' ' * (indent + 4)}{one}," for one in arguments) + f"\n{' ' * indent})"
    )
