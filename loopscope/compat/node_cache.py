"""Hears of the tasks that a graph's cache answers. They do not run, so no callback tells of them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any

from langchain_core.callbacks import BaseRunManager
from langgraph.types import PregelExecutableTask

from loopscope.compat.patches import method_of


def hear_of_cache_hits(hear: Callable[[BaseRunManager, PregelExecutableTask], None]) -> None:
    """`hear` is given the callbacks of the graph's run, and the task with the writes that it was given."""
    from langgraph.pregel._loop import AsyncPregelLoop, SyncPregelLoop  # a later release may lack them

    match = method_of(SyncPregelLoop, "match_cached_writes")
    amatch = method_of(AsyncPregelLoop, "amatch_cached_writes", is_async=True)

    def told(loop: Any, tasks: Sequence[PregelExecutableTask]) -> Sequence[PregelExecutableTask]:
        for task in tasks:
            with suppress(Exception):  # a fault in recording must not fail the call
                hear(loop.manager, task)
        return tasks

    @wraps(match)
    def matching(loop: Any, /, *given: Any, **named: Any) -> Any:
        return told(loop, match(loop, *given, **named))

    @wraps(amatch)
    async def amatching(loop: Any, /, *given: Any, **named: Any) -> Any:
        return told(loop, await amatch(loop, *given, **named))

    SyncPregelLoop.match_cached_writes = matching  # type: ignore[method-assign, assignment]
    AsyncPregelLoop.amatch_cached_writes = amatching  # type: ignore[method-assign, assignment]
