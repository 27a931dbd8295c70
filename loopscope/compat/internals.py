"""The private names of LangGraph that every supported release has.

tests/compat/test_internals.py has a test for each, so a library release that moves one fails there first.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph._internal._config import DEFAULT_RECURSION_LIMIT
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_DURABILITY,
    CONFIG_KEY_READ,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_STREAM,
    RESERVED,
)
from langgraph._internal._runnable import RunnableCallable
from langgraph._internal._typing import MISSING
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph._branch import BranchSpec
from langgraph.managed.is_last_step import IsLastStepManager, RemainingStepsManager
from langgraph.pregel import Pregel
from langgraph.pregel._read import PregelNode
from langgraph.pregel._write import ChannelWrite, ChannelWriteEntry
from langgraph.pregel.protocol import StreamProtocol
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from loopscope.model.channels import HANDLER_PATH, JOIN, SENDS

__all__ = [
    "CONFIG_KEY_CHECKPOINTER",
    "CONFIG_KEY_RUNTIME",
    "DEFAULT_RECURSION_LIMIT",
    "MISSING",
    "RESERVED",
    "IsLastStepManager",
    "RemainingStepsManager",
    "RunnableCallable",
]


def fixed_writes(node: PregelNode) -> Iterator[str]:
    """The channels that a StateGraph node's fixed edges and joins write to."""
    for writer in node.writers[1:]:
        if isinstance(writer, ChannelWrite):
            yield from (entry.channel for entry in writer.writes if isinstance(entry, ChannelWriteEntry))


def declared_gotos(node: PregelNode) -> list[tuple[str, str | None]]:
    """(channel, label) for each Command destination that the node declares."""
    return [(channel, label) for channel, _, label in ChannelWrite.get_static_writes(node.writers[0]) or ()]


def branches(node: PregelNode) -> Iterator[BranchSpec]:
    for writer in node.writers:
        owner = getattr(getattr(writer, "func", None), "__self__", None)
        if isinstance(owner, BranchSpec):
            yield owner


def writer_node(
    writes: Sequence[tuple[str, Any]], edges_of: Sequence[tuple[PregelNode, Mapping[str, Any]]]
) -> PregelNode:
    """A node that makes the given writes, then follows the edges and routers of other nodes.

    Each of those comes with values that its routers read in place of the state's. MISSING hides a key.
    """
    # A tuple, as StateGraph's own are: LangGraph joins neighbouring writers with +.
    first = ChannelWrite(
        tuple(value if channel == SENDS else ChannelWriteEntry(channel, value) for channel, value in writes)
    )
    edges = [_seeing(view, writer) for node, view in edges_of for writer in node.writers[1:]]
    return PregelNode(channels=[], triggers=[], writers=[first, *edges])


def stand_in(node: PregelNode, work: Callable[..., Any], *, routers: bool, edges: bool) -> PregelNode:
    """A StateGraph's node with other work, and no input. It keeps its joins, and the rest as asked."""

    def stays(writer: Runnable) -> bool:
        if not isinstance(writer, ChannelWrite):
            return routers
        return edges or any(getattr(entry, "channel", "").startswith(JOIN) for entry in writer.writes)

    return PregelNode(
        channels=node.channels,
        triggers=node.triggers,
        writers=[node.writers[0], *filter(stays, node.writers[1:])],
        bound=RunnableCallable(work, trace=False),
    )


def _seeing(view: Mapping[str, Any], writer: Runnable) -> Runnable:
    if not view or isinstance(writer, ChannelWrite):
        return writer

    def patched(config: RunnableConfig) -> RunnableConfig:
        def read(select: str | list[str], fresh: bool = False) -> Any:
            values = config["configurable"][CONFIG_KEY_READ](select, fresh)
            if isinstance(select, str):
                return view.get(select, values)
            seen = {key: view.get(key, values.get(key, MISSING)) for key in select}
            return {key: value for key, value in seen.items() if value is not MISSING}

        return {**config, "configurable": {**config["configurable"], CONFIG_KEY_READ: read}}

    def write(input: Any, config: RunnableConfig) -> Any:
        return writer.invoke(input, patched(config))

    async def awrite(input: Any, config: RunnableConfig) -> Any:
        return await writer.ainvoke(input, patched(config))

    return RunnableCallable(write, awrite, trace=False)


def with_checkpoint_tap(
    config: RunnableConfig,
    hear: Callable[[dict[str, Any]], None],
    store: BaseStore | None = None,
    writer: Callable[[Any], None] = lambda event: None,
) -> RunnableConfig:
    """Have the graph and each subgraph call `hear` with its "checkpoints" events, as it makes them.

    This is how a subgraph reports to the stream around it. The root then looks for the stream writer of a
    graph around it, so it is given a runtime with `writer` in it. It takes its store from there too.
    """
    tap = StreamProtocol(lambda chunk: hear(chunk[2]), {"checkpoints"})
    return {
        **config,
        "configurable": {
            **config["configurable"],
            CONFIG_KEY_STREAM: tap,
            CONFIG_KEY_RUNTIME: Runtime(store=store, stream_writer=writer),
        },
    }


def is_run_storing_each_step(config: RunnableConfig) -> bool:
    """Whether a saver is being read by a tapped graph that will store a checkpoint for every superstep."""
    place = config["configurable"]
    return CONFIG_KEY_STREAM in place and place.get(CONFIG_KEY_DURABILITY) != "exit"


def is_error_handler(metadata: Mapping[str, Any]) -> bool:
    """Whether a task is a node's error handler, whose namespace looks like a subgraph's."""
    return tuple(metadata.get("langgraph_path", ()))[-2:] == (HANDLER_PATH.strip(", "), False)


def is_call(metadata: Mapping[str, Any]) -> bool:
    """Whether a task is a call of a @task function. Its path holds the path of its caller."""
    path = metadata.get("langgraph_path", ())
    return len(path) >= 3 and isinstance(path[1], tuple)


def agent_setting(graph: Pregel, node: str, name: str) -> Any:
    """A setting that create_agent or create_react_agent keeps only in its model node's closure."""
    function = getattr(graph.nodes[node].bound, "func", None) if node in graph.nodes else None
    if not inspect.isfunction(function) or name not in function.__code__.co_freevars:
        return None
    return (function.__closure__ or ())[function.__code__.co_freevars.index(name)].cell_contents


def allow_state_types(saver: BaseCheckpointSaver, graph: Pregel) -> None:
    """Under LANGGRAPH_STRICT_MSGPACK, let a saver rebuild the types of the graph's state, as a run does."""
    saver.serde = (graph._apply_checkpointer_allowlist(saver) or saver).serde


def factory_runtime(store: BaseStore, context: Any) -> Any:
    """What a LangGraph server hands a factory that is called for a run."""
    from langgraph_sdk.runtime import _ExecutionRuntime  # slow to import, and few projects have a factory

    return _ExecutionRuntime(access_context="threads.create_run", store=store, context=context)


def store_tables(store: InMemoryStore) -> tuple[Any, Any]:
    """Its items and their vectors, each by namespace and key. Putting an item back would embed it again."""
    return store._data, store._vectors


def skip_setup(saver: Any, *, has_task_path: bool) -> None:
    """Stop a SqliteSaver from creating tables and columns on its first read."""
    saver.is_setup = True
    saver._has_task_path = has_task_path
