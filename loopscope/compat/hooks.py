"""The two places at which a program's own graphs are noticed.

This is imported in the middle of LangGraph's own import, so it can import none of LangGraph.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

MODULE = "langgraph.pregel.main"


def hook(module: Any, make_loop: Callable[..., Any], compiled: Callable[[Any], None]) -> None:
    """Every way to invoke a graph makes one loop, which then runs its steps.

    `make_loop` is given the loop's class and its arguments. `compiled` is given each new graph.
    """
    for name in ("SyncPregelLoop", "AsyncPregelLoop"):
        setattr(module, name, partial(make_loop, getattr(module, name)))
    validate = module.Pregel.validate

    @wraps(validate)
    def noticing(graph: Any) -> Any:
        result = validate(graph)
        compiled(graph)
        return result

    module.Pregel.validate = noticing
