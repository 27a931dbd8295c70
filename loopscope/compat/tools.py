"""Hears of a tool's arguments once they are validated, filled in with defaults, and injected."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, get_type_hints

from langchain_core.tools import BaseTool

from loopscope.compat.patches import method_of


def hear_of_arguments(hear: Callable[[BaseTool, tuple[Any, ...], dict[str, Any]], None]) -> None:
    """`hear` is given the tool, and its arguments by position and by name. It must not raise."""
    parse = method_of(BaseTool, "_to_args_and_kwargs")

    @wraps(parse)
    def parsing(tool: BaseTool, /, *given: Any, **named: Any) -> Any:
        by_position, by_name = result = parse(tool, *given, **named)
        hear(tool, by_position, {name: one for name, one in by_name.items() if not is_taken(tool, name)})
        return result

    BaseTool._to_args_and_kwargs = parsing  # type: ignore[method-assign, assignment]


def is_taken(tool: BaseTool, name: str) -> bool:
    """LangChain puts its own value in place of such an argument, and the function never gets the model's."""
    if name not in ("config", "run_manager", "callbacks"):
        return False
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    if name == "callbacks":
        return function is not None and name in inspect.signature(function).parameters
    parameter = inspect.signature(tool._run).parameters.get(name)
    return parameter is not None and (name != "config" or "RunnableConfig" in str(parameter.annotation))


def injected_key(tool: BaseTool, name: str) -> str | None:
    """The key of the state that an argument is filled with, as in `InjectedState("key")`."""
    field = getattr(tool.args_schema, "model_fields", {}).get(name)
    marks = list(field.metadata) if field else []
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    with suppress(NameError):  # a type that is imported only for checking. The schema then has the mark
        marks += getattr(get_type_hints(function, include_extras=True).get(name), "__metadata__", ())
    return next((mark.field for mark in marks if type(mark).__name__ == "InjectedState"), None)
