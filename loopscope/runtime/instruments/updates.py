"""What a task was given, and the update that it returned."""

from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Command


def entries_of(state: Any) -> dict[Any, Any]:
    """The live keys and values of a state, be it a dict, a dataclass or a Pydantic model."""
    if isinstance(state, dict):
        return state
    kind = type(state)
    has_fields = hasattr(kind, "__dataclass_fields__") or hasattr(kind, "__pydantic_fields__")
    return getattr(state, "__dict__", {}) if has_fields else {}


def update_of(output: Any) -> dict[Any, Any]:
    """In any form that LangGraph takes: a dict, an object with fields, a Command, or a list of those."""
    if isinstance(output, Command):
        if isinstance(output.update, list | tuple):
            return dict(pair for pair in output.update if _is_a_key_and_value(pair))
        return update_of(output.update)
    if isinstance(output, list | tuple):
        return {key: value for part in output for key, value in update_of(part).items()}
    # A message's fields are not meant as keys.
    return {} if isinstance(output, BaseMessage) else entries_of(output)


def _is_a_key_and_value(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)


def handed_back(update: dict[Any, Any], given: dict[Any, Any], *, is_the_state: bool) -> list[str]:
    """Equal numbers and texts may be one object by chance, so they count only beside other evidence."""
    same = [key for key, value in update.items() if key in given and value is given[key]]
    lists = [key for key in same if isinstance(given[key], list | dict)]
    is_whole = is_the_state or (lists and given.keys() <= update.keys())
    return list(map(format, same if is_whole else lists))
