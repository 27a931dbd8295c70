"""What a task writes to its graph besides its result. deepagents' file tools write their files so."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from langgraph._internal._constants import CONFIG_KEY_SEND
from langgraph.config import get_config
from langgraph.pregel import _algo
from langgraph.runtime import Runtime

from loopscope.compat.patches import method_of

Write = tuple[str, Any]  # a channel and a value


def hear_of_writes(hear: Callable[[list[Write]], None]) -> None:
    """Each task is given the `extend` of a new deque to write with. `hear` is called by whoever writes."""

    class Writes(deque[Write]):
        def extend(self, writes: Iterable[Write], /) -> None:
            super().extend(writes := list(writes))
            hear(writes)

        def __reduce__(self) -> Any:
            return deque, (list(self),)

    Writes.__module__, Writes.__name__ = deque.__module__, deque.__name__  # by which a node cache stores it
    if vars(_algo)["deque"] is not deque:
        raise TypeError("a task's writes are not kept in a deque")
    vars(_algo)["deque"] = Writes


def write(writes: list[Write]) -> None:
    """As the running task."""
    get_config()["configurable"][CONFIG_KEY_SEND](writes)


def wrap_stream_writers(wrap: Callable[[Any], Any]) -> None:
    """Each graph merges its own runtime into that of the graph around it, as it starts."""
    merge = method_of(Runtime, "merge")

    @wraps(merge)
    def merging(runtime: Any, /, *given: Any, **named: Any) -> Any:
        merged = merge(runtime, *given, **named)
        writer = wrap(merged.stream_writer)
        return merged if writer is merged.stream_writer else merged.override(stream_writer=writer)

    Runtime.merge = merging  # type: ignore[method-assign, assignment]
