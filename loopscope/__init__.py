"""Loopscope: build a LangGraph agent loop or graph, and debug it or any other graph one step at a time.

The names in `__all__` are the public API. Everything in a submodule is private. Each name is imported when
it is first used, so that the command line starts quickly, and a worker imports only the runtime.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from loopscope.analysis.finding import Finding
    from loopscope.debugger.api import Debugger
    from loopscope.debugger.stop import Stop
    from loopscope.designs.compiler import build
    from loopscope.designs.graph.spec import GraphSpec
    from loopscope.designs.spec import LoopSpec
    from loopscope.model.errors import LoopscopeError
    from loopscope.programs.api import attach
    from loopscope.recordings.api import replay
    from loopscope.targets.loader import load

__all__ = [
    "Debugger",
    "Finding",
    "GraphSpec",
    "LoopSpec",
    "LoopscopeError",
    "Stop",
    "attach",
    "build",
    "load",
    "replay",
]

_MODULES = {
    "Debugger": "debugger.api",
    "Finding": "analysis.finding",
    "GraphSpec": "designs.graph.spec",
    "LoopSpec": "designs.spec",
    "LoopscopeError": "model.errors",
    "Stop": "debugger.stop",
    "attach": "programs.api",
    "build": "designs.compiler",
    "load": "targets.loader",
    "replay": "recordings.api",
}


def __getattr__(name: str) -> Any:
    """`dir` does not list these. freezegun reads all that it lists, and would import them on a fake clock."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return value
