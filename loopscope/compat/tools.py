"""Hears of a tool's arguments once they are validated, filled in with defaults, and injected."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from langchain_core.tools import BaseTool

from loopscope.compat.patches import method_of


def hear_of_arguments(hear: Callable[[tuple[Any, ...], dict[str, Any]], None]) -> None:
    """`hear` is given the arguments by position and by name. It must not raise."""
    parse = method_of(BaseTool, "_to_args_and_kwargs")

    @wraps(parse)
    def parsing(tool: BaseTool, /, *given: Any, **named: Any) -> Any:
        by_position, by_name = result = parse(tool, *given, **named)
        hear(by_position, {name: one for name, one in by_name.items() if not _is_taken(tool, name)})
        return result

    BaseTool._to_args_and_kwargs = parsing  # type: ignore[method-assign, assignment]


def _is_taken(tool: BaseTool, name: str) -> bool:
    """LangChain puts its own value in place of such an argument, and the function never gets the model's."""
    return name in ("config", "run_manager") and name in inspect.signature(tool._run).parameters
