"""What a task was given, and the update that it returned."""

from typing import Any

from langgraph.types import Command


def entries_of(state: Any) -> dict[Any, Any]:
    """The live keys and values of a state, be it a dict, a dataclass or a Pydantic model."""
    if isinstance(state, dict):
        return state
    kind = type(state)
    has_fields = hasattr(kind, "__dataclass_fields__") or hasattr(kind, "__pydantic_fields__")
    return getattr(state, "__dict__", {}) if has_fields else {}


def update_of(output: Any, state: Any) -> dict[Any, Any]:
    """An object counts only if it is of the state's own class."""
    if isinstance(output, dict):
        return output
    if isinstance(output, Command):
        return update_of(output.update, state)
    if isinstance(output, list | tuple):
        return {key: value for part in output for key, value in update_of(part, state).items()}
    return entries_of(state) if type(output) is type(state) else {}


def handed_back(update: dict[Any, Any], given: dict[Any, Any], *, is_the_state: bool) -> list[str]:
    """Equal numbers and texts may be one object by chance, so they count only beside other evidence."""
    same = [key for key, value in update.items() if key in given and value is given[key]]
    lists = [key for key in same if isinstance(given[key], list | dict)]
    is_whole = is_the_state or (lists and given.keys() <= update.keys())
    return list(map(format, same if is_whole else lists))
