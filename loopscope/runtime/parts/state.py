"""Defaults and reducers for a graph's state, and what its expressions and templates need."""

import json
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.channels import BinaryOperatorAggregate, LastValue


def starts_at(default: Any, reducer: Callable[[Any, Any], Any] | None = None) -> Any:
    """The channel of a state key that has a value before anything writes to it."""
    base: Any = BinaryOperatorAggregate if reducer else LastValue

    class WithDefault(base):
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self.value = deepcopy(default)

    return WithDefault(type(default), reducer) if reducer else WithDefault(type(default))


def append(items: list[Any], new: Any) -> list[Any]:
    """A reducer that takes one item, or a list of them."""
    return [*items, *new] if isinstance(new, list) else [*items, new]


def field_of(value: Any, name: str) -> Any:
    """A dict's key, or an object's attribute."""
    return value[name] if isinstance(value, dict) else getattr(value, name)


def times(left: Any, right: Any) -> Any:
    """`left * right`, unless that would repeat a text or a list without measure."""
    for items, count in ((left, right), (right, left)):
        if isinstance(items, str | list | tuple) and len(items) * count > 100_000:
            raise ValueError("The result would have more than 100,000 items.")
    return left * right


def as_text(value: Any) -> str:
    """A value as it reads in a prompt. A list has a line for each item."""
    if isinstance(value, BaseMessage):
        return f"{value.type}: {value.text}"
    if isinstance(value, list):
        return "\n".join(map(as_text, value))
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict) else str(value)
