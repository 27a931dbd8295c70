"""Gathers a loop's tools and the user's own code."""

import runpy
from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.tools import BaseTool, tool


def load_object(reference: str) -> Any:
    """The object that `file.py:name` refers to."""
    path, _, name = reference.rpartition(":")
    return runpy.run_path(path)[name]


def as_tools(items: Sequence[Any]) -> list[BaseTool]:
    """Each item is a tool, a plain function, or a list of either."""
    flat = [one for item in items for one in (item if isinstance(item, list | tuple) else [item])]
    return [one if isinstance(one, BaseTool) else tool(one) for one in flat]


def with_return_direct(tools: Sequence[BaseTool], names: Collection[str]) -> list[BaseTool]:
    return [one.model_copy(update={"return_direct": True}) if one.name in names else one for one in tools]
