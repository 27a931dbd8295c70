"""Makes the copy of a graph that a run executes. The user's graph is never changed."""

import copy
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import ErrorCode, GraphRecursionError, create_error_message
from langgraph.pregel import Pregel

from loopscope.compat.internals import IsLastStepManager, RemainingStepsManager
from loopscope.model.storage import Address
from loopscope.values.objects import built


class Allowance:
    """The recursion budget of a resumed run, which LangGraph would otherwise start afresh.

    A smaller `recursion_limit` will not do: subgraphs inherit it, and it cannot go below 1.
    """

    def __init__(self, steps_left: int) -> None:
        self._steps_left = steps_left
        self._first: int | None = None

    def at(self, step: int) -> int:
        # Anchored on first use, because a resume may insert a checkpoint of its own before any task.
        if self._first is None:
            self._first = step
        return self._steps_left - (step - self._first)


def runnable_copy(
    graph: Pregel,
    saver: BaseCheckpointSaver,
    allowance: Allowance | None = None,
    untracked: Mapping[str, Any] | None = None,
) -> Pregel:
    # graph.copy() would lose the Pydantic output mapping and the serializer's allow-list.
    runnable = copy.copy(graph)
    runnable.checkpointer = saver
    # Compiled breakpoints end the stream, so the debugger pauses at them itself.
    runnable.interrupt_before_nodes = runnable.interrupt_after_nodes = ()
    runnable.channels = dict(graph.channels)
    for key, spec in graph.channels.items():
        if allowance and spec in (RemainingStepsManager, IsLastStepManager):
            runnable.channels[key] = _counting_down(allowance, as_flag=spec is IsLastStepManager)
        elif untracked and key in untracked and isinstance(spec, UntrackedValue):
            runnable.channels[key] = _Restored(spec, untracked[key])
    return runnable


def _counting_down(allowance: Allowance, *, as_flag: bool) -> Any:
    class Remaining(RemainingStepsManager):
        @staticmethod
        def get(scratchpad: Any) -> int:
            left = allowance.at(scratchpad.step)
            return left == 1 if as_flag else left

    return Remaining


class _Restored(UntrackedValue):
    """Checkpoints leave untracked values out, so a resumed run would start without them."""

    def __init__(self, spec: UntrackedValue, value: Any) -> None:
        super().__init__(spec.typ, spec.guard)
        self._spec, self._initial = spec, value

    def from_checkpoint(self, checkpoint: Any) -> Any:
        channel = self._spec.from_checkpoint(checkpoint)
        channel.update([detached(self._initial)])
        return channel


def untracked_values(graph: Pregel, values: Any) -> dict[str, Any]:
    keys = [key for key, spec in graph.channels.items() if isinstance(spec, UntrackedValue)]
    return {key: detached(values[key]) for key in keys if key in values}


def detached(value: Any) -> Any:
    """Containers are copied, since nodes change them in place. Anything else may be a live connection."""
    return copy.copy(value) if isinstance(value, dict | list | set) else value


def out_of_steps(limit: int) -> GraphRecursionError:
    # Worded as LangGraph words it, so that a forked run fails exactly as a plain one does.
    message = (
        f"Recursion limit of {limit} reached without hitting a stop condition. "
        "You can increase the limit by setting the `recursion_limit` config key."
    )
    return GraphRecursionError(
        create_error_message(message=message, error_code=ErrorCode.GRAPH_RECURSION_LIMIT)
    )


def run_config(graph: Pregel, config: Any, address: Address) -> RunnableConfig:
    """Older releases let a call's configurable replace the graph's own, and a run always has a thread id."""
    own: Any = {
        key: value for key, value in (graph.config or {}).items() if key in ("configurable", "metadata")
    }
    return merge_configs(own, built(config), address.config)
