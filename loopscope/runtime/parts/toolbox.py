"""Gathers a loop's tools and the user's own code."""

import runpy
import sys
from collections.abc import Collection, Sequence
from functools import partial, update_wrapper
from importlib import import_module
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool, tool
from langgraph.graph import StateGraph


def import_folders(file: Path, base: Path) -> list[Path]:
    """The folders that a file's imports are found in. Its own module is named from the first."""
    root = next(folder for folder in file.parents if not (folder / "__init__.py").is_file())
    around = [folder for folder in (base / "src", base) if folder in file.parents]
    if root == file.parent and any(line.lstrip()[:6] == b"from ." for line in file.read_bytes().splitlines()):
        root = next((folder for folder in around if folder != root), root.parent)
    return list(dict.fromkeys([root, *around[-1:], *[base / "src"] * bool(around)]))


def load_object(reference: str) -> Any:
    """The object that `file.py:name` refers to, beside this module or else in the working folder."""
    where, _, name = reference.rpartition(":")
    file, here = Path(where.replace("\\", "/")).expanduser(), Path(__file__).resolve().parent
    base = here if (here / file).is_file() else Path.cwd()
    file = (base / file).resolve()
    folders = import_folders(file, base)
    sys.path[:0] = map(str, folders)
    parts = file.relative_to(folders[0]).with_suffix("").parts
    module = import_module(".".join(part for part in parts if part != "__init__"))
    if getattr(module, "__file__", None) != str(file):  # another module has taken its name
        return runpy.run_path(str(file))[name]
    return getattr(module, name)


def as_node(found: Any) -> Any:
    """A function or a graph, which need not be compiled yet."""
    return found.compile() if isinstance(found, StateGraph) else found


def as_router(function: Any) -> Any:
    """Hides its annotations, from which LangGraph would take more keys and reducers for the state."""
    return update_wrapper(partial(function), function)


def as_tools(items: Sequence[Any]) -> list[BaseTool]:
    """Each item is a tool, a plain function, or a list of either. Of two with one name, the later is kept."""
    flat = [one for item in items for one in (item if isinstance(item, list | tuple) else [item])]
    tools = [one if isinstance(one, BaseTool) else tool(one) for one in flat]
    return list({one.name: one for one in tools}.values())


def with_return_direct(tools: Sequence[BaseTool], names: Collection[str]) -> list[BaseTool]:
    return [one.model_copy(update={"return_direct": True}) if one.name in names else one for one in tools]
