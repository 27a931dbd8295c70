"""Plans a fork: a new checkpoint with edited values, and the right nodes scheduled after it.

Neither of LangGraph's ways is enough alone. `update_state(as_node=...)` reroutes but loses a `goto`, and
`Command(update=...)` keeps the route but leaves Sends with their old payload, so a tool would run with the
old arguments. The edit is therefore made by a stand-in node that writes the new values, repeats the
gotos, and then runs the edges and routers of the nodes that had just run.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import langsmith
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import (
    BinaryOperatorAggregate,
    EphemeralValue,
    NamedBarrierValue,
    Topic,
    UntrackedValue,
)
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime
from langgraph.types import Overwrite, Send

from loopscope.compat import internals
from loopscope.compat.releases import DeltaChannel, resent
from loopscope.model.channels import JOIN, SENDS, TO_NODE
from loopscope.model.commands import PlanFork, PlannedFork, RecordedRoute
from loopscope.model.errors import LoopscopeError, StorageError, summary_of
from loopscope.model.events import StreamEvent
from loopscope.model.listener import Listener
from loopscope.model.storage import PutCheckpoint, PutWrites, StoreRequest
from loopscope.privacy.marks import STAND_IN
from loopscope.runtime import event_loop
from loopscope.runtime.forks.deltas import keys_to_snapshot, with_snapshots
from loopscope.runtime.forks.edits import new_values
from loopscope.runtime.forks.router_views import router_views
from loopscope.runtime.memory import Memories
from loopscope.runtime.replay.outcomes import making_no_calls
from loopscope.runtime.state import StateReader, Write, writes_by_task
from loopscope.runtime.stream.prepare import Allowance, run_config, runnable_copy, untracked_values
from loopscope.values.messages import as_messages
from loopscope.values.objects import built
from loopscope.values.plain import plain, to_json
from loopscope.values.snapshots import Snapshot
from loopscope.values.tool_calls import with_current_calls

_STAND_IN = "__loopscope_edit__"


@dataclass
class HoldingBack:
    """Stands between a saver and the host. Reads pass, and writes are kept, for the host to store or drop."""

    host: Listener
    checkpoints: list[PutCheckpoint] = field(default_factory=list)
    writes: list[PutWrites] = field(default_factory=list)

    def hear(self, event: StreamEvent) -> None:
        self.host.hear(event)

    def serve(self, request: StoreRequest) -> Any:
        if isinstance(request, PutCheckpoint):
            return self.checkpoints.append(request)
        return self.writes.append(request) if isinstance(request, PutWrites) else self.host.serve(request)


class ForkPlanner:
    """Works out one fork. The reader's saver must send its writes to `held_back`."""

    def __init__(self, command: PlanFork, reader: StateReader, held_back: HoldingBack) -> None:
        assert reader.graph and reader.shape
        self.command = command
        self.reader = reader
        self.graph, self.shape, self.saver = reader.graph, reader.shape, reader.saver
        self.held_back = held_back
        self.state = reader.state(command.step)

    def plan(self, memories: Memories) -> PlannedFork:
        """The calls that a router makes for an edit are not recorded, so a replay cannot serve them."""
        if self.command.recorded is None:
            return self._plan(memories, None)
        with making_no_calls() as calls:
            try:
                planned = self._plan(memories, None)
            except LoopscopeError:
                if not calls.were_refused:
                    raise
        if not calls.were_refused:
            return planned
        self.held_back.checkpoints.clear()
        self.held_back.writes.clear()
        return self._plan(memories, self.command.recorded)

    def _plan(self, memories: Memories, recorded: RecordedRoute | None) -> PlannedFork:
        command, graph, address = self.command, self.graph, self.command.step.address
        values = new_values(command.edit, self.state, graph, self.shape) if command.edit else {}
        self._check_storable(values)
        last = command.last_run
        views = list(router_views(self.reader, last, command.step, values)) if values and last else []
        reroute = bool(views) and all(node in graph.nodes for node, _ in views) and not recorded
        if reroute and not command.recorded and STAND_IN in to_json({**self.state.values, **values}):
            reroute = False  # the routers wait for the edit that fills in the last secret
        if recorded:
            sends = [Send(node, built(sent)) for node, sent in zip(recorded.next, recorded.sent)]
            routes = list(self._leading_to(recorded.next, sends))
        else:
            pending = self._leading_to(self.state.next, self.state.sends)
            routes = list(self._with_edited_calls(self._gotos() if reroute else pending, values))
        writes = [*self._value_writes(graph, values), *routes]

        untracked = memories.untracked(address.thread_id, address.checkpoint_id)
        runnable = runnable_copy(graph, self.saver, Allowance(command.steps_left + 1), untracked)
        edges_of = [(graph.nodes[node], view) for node, view in views] if reroute else []
        runnable.nodes = {**graph.nodes, _STAND_IN: internals.writer_node(writes, edges_of)}
        if self._join_is_ready(graph):
            # Deferred nodes are released when no write triggers a node, and a full join is not rewritten.
            runnable.trigger_to_nodes = {**dict.fromkeys(values, ()), **graph.trigger_to_nodes}
        config = self._update(runnable)

        deltas = {key: values.get(key, self.state.values[key]) for key in keys_to_snapshot(graph)}
        put = self._checkpoint(deltas)
        checkpoint = self.saver.value(put.checkpoint)
        result = self.reader.state(command.step, CheckpointTuple(config, checkpoint, {}))
        self._check_applied(values, result)
        memories.keep_untracked(address.thread_id, put.id, {**untracked, **untracked_values(graph, values)})
        sent = sorted({value.node for _, value in routes if isinstance(value, Send)})
        # These are stored on the step that is edited, where the old branch would read the deltas too.
        stored = [
            replace(batch, writes=[write for write in batch.writes if write.channel not in deltas])
            for batch in self.held_back.writes
        ]
        return PlannedFork(result.next, list(values), sent, put, stored)

    def _checkpoint(self, deltas: Mapping[str, Any]) -> PutCheckpoint:
        put = self.held_back.checkpoints[0]
        if self.command.edit is None:  # a copy to run again from, which is no further step
            put = replace(put, metadata={**put.metadata, "source": "fork", "step": self.command.number})
        if not deltas:
            return put
        checkpoint = with_snapshots(self.saver, self.saver.value(put.checkpoint), deltas)
        return replace(put, checkpoint=self.saver.blob(checkpoint))

    def _update(self, graph: Pregel) -> RunnableConfig:
        config = run_config(graph, self.command.config, self.command.step.address)
        try:
            return update_as(graph, config, {}, _STAND_IN, self.command.context, is_async=self.shape.is_async)
        except StorageError:
            raise
        except Exception as error:
            raise LoopscopeError(
                f"The graph cannot route from the edited state: {summary_of(error)}. "
                "Nothing was changed. Correct the edit, or make it at an earlier step."
            ) from None

    def _value_writes(self, graph: Pregel, values: Mapping[str, Any]) -> Iterator[Write]:
        # Keys that last for one step, such as create_agent's `jump_to`, would be wiped by the edit's step.
        fleeting = {
            key: value for key, value in self.state.values.items() if _is_fleeting(graph.channels.get(key))
        }
        for key, value in {**fleeting, **values}.items():
            yield key, replacing(graph.channels[key], value, key in self.state.values)

    def _gotos(self) -> Iterator[Write]:
        if (last := self.command.last_run) and last.gotos:
            writes = writes_by_task(self.saver, last.before.address)
            yield from (writes[task_id][position] for task_id, position in last.gotos)

    def _leading_to(self, nodes: Sequence[str], sends: Sequence[Send]) -> Iterator[Write]:
        yield from ((SENDS, send) for send in sends)
        signals = (TO_NODE + node for node in nodes[len(sends) :])
        yield from ((signal, None) for signal in signals if signal in self.graph.channels)

    def _with_edited_calls(self, routes: Iterator[Write], values: Mapping[str, Any]) -> Iterator[Write]:
        key = self.state.messages_key or ""
        messages = as_messages(values.get(key)) or self.state.messages
        calls, before = _calls_in(messages), _calls_in(self.state.messages)
        for channel, value in routes:
            if isinstance(value, Send):
                value = self._sent_again(value, calls, before)
            yield channel, value

    def _sent_again(self, send: Send, calls: Mapping[Any, Any], before: Mapping[Any, Any]) -> Send:
        again = resent(send, with_current_calls(send.arg, calls))
        # A graph may have a node for each tool, and send each call to the node of its tool's name.
        for id, call in calls.items():
            is_changed = id in before and before[id]["name"] == send.node != call["name"]
            if is_changed and plain(with_current_calls(send.arg, {id: call})) != plain(send.arg):
                if call["name"] not in self.graph.nodes:
                    raise LoopscopeError(
                        f"This call is sent to the node {send.node}, and no node is named {call['name']}. "
                        "Choose a tool that has a node."
                    )
                again.node = call["name"]
        return again

    def _join_is_ready(self, graph: Pregel) -> bool:
        nodes = [graph.nodes[name] for name in self.state.next if name in graph.nodes]
        joins = [graph.channels[key] for node in nodes for key in node.triggers if key.startswith(JOIN)]
        return any(type(join) is NamedBarrierValue for join in joins)

    def _stored(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: values[key] for key in values if not isinstance(self.graph.channels[key], UntrackedValue)
        }

    def _check_storable(self, values: Mapping[str, Any]) -> None:
        for key, value in self._stored(values).items():
            try:
                self.saver.blob(value)
            except TypeError as error:
                raise LoopscopeError(
                    f"{key!r} cannot be stored in a checkpoint: {error}. Use plain data."
                ) from None

    def _check_applied(self, values: Mapping[str, Any], result: Snapshot) -> None:
        for key, value in self._stored(values).items():
            as_stored = self.saver.value(self.saver.blob(value))
            if plain(result.values.get(key)) != plain(as_stored):
                kind = type(self.graph.channels[key]).__name__
                raise LoopscopeError(
                    f"{key!r} is a {kind} channel, whose value cannot be replaced. Edit an earlier step."
                )


def update_as(
    graph: Pregel, config: RunnableConfig, values: Any, node: str, context: Any, *, is_async: bool
) -> RunnableConfig:
    """`update_state`, with the `runtime` that routers may take and that it does not supply."""
    schema, context = graph.context_schema, built(context)
    runtime = Runtime(
        context=schema(**context) if schema and isinstance(context, dict) else context, store=graph.store
    )
    config["configurable"] |= {
        internals.CONFIG_KEY_CHECKPOINTER: graph.checkpointer,
        internals.CONFIG_KEY_RUNTIME: runtime,
    }
    with langsmith.tracing_context(enabled=False):
        if is_async:
            return event_loop.submit(graph.aupdate_state(config, values, as_node=node)).result()
        return graph.update_state(config, values, as_node=node)


def replacing(spec: Any, value: Any, has_a_value: bool) -> Any:
    """The write that gives a channel this value, past its reducer."""
    # A reducer with no value yet takes its first write as it is, and would keep the wrapper.
    reduces = isinstance(spec, BinaryOperatorAggregate) and has_a_value
    return Overwrite(value) if reduces or isinstance(spec, DeltaChannel) else value


def _calls_in(messages: Sequence[BaseMessage]) -> dict[Any, Any]:
    return {call["id"]: call for one in messages if isinstance(one, AIMessage) for call in one.tool_calls}


def _is_fleeting(spec: Any) -> bool:
    return isinstance(spec, EphemeralValue) or (isinstance(spec, Topic) and not spec.accumulate)
