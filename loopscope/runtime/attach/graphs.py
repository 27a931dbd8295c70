"""What the host is told of a program's graph: its shape, and where a worker could load it from."""

import hashlib
import linecache
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from langgraph.pregel import Pregel

from loopscope.files.sources import is_library_file
from loopscope.model.shape import GraphShape

_SCRIPT = ("__main__", "__mp_main__")
_MAIN_GUARD = re.compile(r"""^if\s+__name__\s*==\s*["']__main__["']""", re.MULTILINE)


@dataclass
class KnownGraph:
    number: int
    key: str
    shapes: list[GraphShape] = field(default_factory=list)  # once they have been read


def key_of(graph: Pregel) -> str:
    """A program may compile its graph anew for each request, and again after each reload."""
    return hashlib.sha256(repr([graph.get_name(), *sorted(graph.nodes)]).encode()).hexdigest()[:16]


def global_graphs() -> Iterator[tuple[dict[str, Any], str, Pregel]]:
    """Each graph in a global of the user's, with its module's globals. A module precedes its importers."""
    modules = sorted(sys.modules.copy().items(), key=lambda pair: pair[0] in _SCRIPT)
    for name, module in modules:
        if issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")  # which does not load a lazy module
            file = names.get("__file__")
            if name == "__main__" or (isinstance(file, str) and not is_library_file(file)):
                found = (pair for pair in list(names.items()) if issubclass(type(pair[1]), Pregel))
                yield from ((names, *pair) for pair in found)


def reference_to(graph: Pregel) -> str:
    """Empty if it is no global, or if importing its file would run the program again."""
    builder = getattr(graph, "builder", None)  # with_config makes a copy
    for names, name, other in global_graphs():
        file = names.get("__file__") or ""
        if file.endswith(".py") and (
            other is graph or (builder and getattr(other, "builder", None) is builder)
        ):
            is_the_script = names["__name__"] in _SCRIPT
            if not is_the_script or _MAIN_GUARD.search("".join(linecache.getlines(file))):
                return f"{Path(file).absolute()}:{name}"
    return ""
