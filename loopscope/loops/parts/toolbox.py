"""Gathers a loop's tools and the user's own code."""

import sys
from collections.abc import Collection, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool, tool


def load_object(reference: str) -> Any:
    """The object that `file.py:name` refers to."""
    file, _, name = reference.rpartition(":")
    path = Path(file).expanduser().resolve()
    root = next(folder for folder in path.parents if not (folder / "__init__.py").is_file())
    sys.path.insert(0, str(root))
    return getattr(import_module(".".join(path.relative_to(root).with_suffix("").parts)), name)


def as_tools(items: Sequence[Any]) -> list[BaseTool]:
    """Each item is a tool, a plain function, or a list of either."""
    flat = [one for item in items for one in (item if isinstance(item, list | tuple) else [item])]
    return [one if isinstance(one, BaseTool) else tool(one) for one in flat]


def with_return_direct(tools: Sequence[BaseTool], names: Collection[str]) -> list[BaseTool]:
    return [one.model_copy(update={"return_direct": True}) if one.name in names else one for one in tools]
