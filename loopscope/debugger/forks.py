"""Plans a fork: a new checkpoint with edited values, and the right nodes scheduled after it.

Neither of LangGraph's ways is enough alone. `update_state(as_node=...)` reroutes but loses a `goto`, and
`Command(update=...)` keeps the route but leaves Sends with their old payload, so a tool would run with the
old arguments. The edit is therefore made by a stand-in node that writes the new values, repeats the
gotos, and then runs the edges and routers of the nodes that had just run.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import langsmith
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.channels import (
    BinaryOperatorAggregate,
    DeltaChannel,
    EphemeralValue,
    NamedBarrierValue,
    Topic,
    UntrackedValue,
)
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime
from langgraph.types import Overwrite, Send

from loopscope.compat import internals
from loopscope.debugger.edits import with_current_arguments
from loopscope.debugger.prepare import Allowance, runnable_copy
from loopscope.debugger.rerouting import Write, router_views, writes_by_task
from loopscope.debugger.resuming import restart_warnings
from loopscope.history.routes import last_run_step, routes_into
from loopscope.history.state import read_snapshot
from loopscope.history.thread import History
from loopscope.records.channels import END, JOIN, SENDS, TO_NODE
from loopscope.records.errors import LoopscopeError, summary_of
from loopscope.records.steps import Step
from loopscope.runtime import event_loop
from loopscope.stores.saver import address
from loopscope.structure.wiring import Wiring
from loopscope.values.messages import MODEL_INPUT_KEY, as_messages
from loopscope.values.plain import plain
from loopscope.values.redaction import redact
from loopscope.values.snapshots import Snapshot

_STAND_IN = "__loopscope_edit__"


@dataclass(frozen=True)
class PlannedFork:
    next: tuple[str, ...]
    warnings: tuple[str, ...]
    values: Mapping[str, Any]
    commit: Callable[[], Step]


@dataclass(frozen=True)
class ForkPlanner:
    history: History
    saver: BaseCheckpointSaver
    step: Step
    state: Snapshot
    config: RunnableConfig
    context: Any
    steps_left: int
    untracked: Mapping[str, Any]

    def plan(self, wiring: Wiring, values: Mapping[str, Any]) -> PlannedFork:
        """Work the fork out against a saver that stores nothing until `commit`."""
        graph = wiring.graph
        views = list(router_views(self.history, self.saver, self.step, graph, values)) if values else []
        reroute = bool(views) and all(node in graph.nodes for node, _ in views)
        routes = list(self._gotos() if reroute else self._pending(graph))
        writes = [*self._value_writes(graph, values), *self._with_edited_calls(routes, values)]
        held_back: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        staging: Any = copy.copy(self.saver)

        def put(config: RunnableConfig, checkpoint: Any, metadata: Any, versions: Any) -> RunnableConfig:
            if not values:  # a copy to run again from, which is no further step
                metadata = {**metadata, "source": "fork", "step": self.step.number}
            held_back.append((self.saver.put, (config, checkpoint, metadata, versions)))
            return address(self.history.thread_id, self.step.namespace, checkpoint["id"])

        staging.put = put
        staging.put_writes = lambda *arguments: held_back.append((self.saver.put_writes, arguments))
        runnable = runnable_copy(graph, staging, Allowance(self.steps_left + 1), self.untracked)
        edges_of = [(graph.nodes[node], view) for node, view in views] if reroute else []
        runnable.nodes = {**graph.nodes, _STAND_IN: internals.writer_node(writes, edges_of)}
        if self._join_is_ready(graph):
            # Deferred nodes are released when no write triggers a node, and a full join is not rewritten.
            runnable.trigger_to_nodes = {**dict.fromkeys(values, ()), **graph.trigger_to_nodes}
        config = self._update(runnable, staging, wiring.is_async)
        _, checkpoint, metadata, _ = next(
            arguments for call, arguments in held_back if call == self.saver.put
        )
        result = read_snapshot(self.saver, CheckpointTuple(config, checkpoint, metadata), self.step, graph)
        self._check_applied(graph, values, result)

        def commit() -> Step:
            for call, arguments in held_back:
                call(*arguments)
            known = {"lc_agent_name": self.step.agent_name, **metadata}
            self.history.add(Step.from_metadata(checkpoint["id"], self.step.namespace, self.step.id, known))
            return self.history.step(checkpoint["id"])

        return PlannedFork(result.next, tuple(self._warnings(values, routes)), values, commit)

    def _update(self, graph: Pregel, staging: BaseCheckpointSaver, is_async: bool) -> RunnableConfig:
        schema, context = graph.context_schema, self.context
        config = merge_configs(
            self.config, address(self.history.thread_id, self.step.namespace, self.step.id)
        )
        try:
            # Routers may take `runtime`, which update_state does not supply.
            runtime = Runtime(
                context=schema(**context) if schema and isinstance(context, dict) else context,
                store=graph.store,
            )
            config["configurable"] |= {
                internals.CONFIG_KEY_CHECKPOINTER: staging,
                internals.CONFIG_KEY_RUNTIME: runtime,
            }
            with langsmith.tracing_context(enabled=False):
                if is_async:
                    return event_loop.submit(graph.aupdate_state(config, {}, as_node=_STAND_IN)).result()
                return graph.update_state(config, {}, as_node=_STAND_IN)
        except Exception as error:
            raise self.history.database.explain(error) or LoopscopeError(
                f"The graph cannot route from the edited state: {redact(summary_of(error))}. "
                "Nothing was changed. Correct the edit, or make it at an earlier step."
            ) from None

    def _value_writes(self, graph: Pregel, values: Mapping[str, Any]) -> Iterator[Write]:
        # Keys that last for one step, such as create_agent's `jump_to`, would be wiped by the edit's step.
        fleeting = {
            key: value for key, value in self.state.values.items() if _is_fleeting(graph.channels.get(key))
        }
        for key, value in {**fleeting, **values}.items():
            spec = graph.channels[key]
            # A reducer with no value yet takes its first write as it is, and would keep the wrapper.
            reduces = isinstance(spec, BinaryOperatorAggregate) and key in self.state.values
            yield key, Overwrite(value) if reduces or isinstance(spec, DeltaChannel) else value

    def _gotos(self) -> Iterator[Write]:
        origin = last_run_step(self.history, self.step)
        gotos = [r for r in routes_into(self.history, origin) if r.kind == "goto" and r.target != END]
        if gotos:
            writes = writes_by_task(self.history, self.saver, self.history.step(origin.parent or ""))
            yield from (writes[route.task_id][route.trigger.position] for route in gotos if route.trigger)

    def _pending(self, graph: Pregel) -> Iterator[Write]:
        yield from ((SENDS, send) for send in self.state.sends)
        signals = (TO_NODE + node for node in self.state.next[len(self.state.sends) :])
        yield from ((signal, None) for signal in signals if signal in graph.channels)

    def _with_edited_calls(self, routes: list[Write], values: Mapping[str, Any]) -> Iterator[Write]:
        key = self.state.messages_key or ""
        messages = as_messages(values.get(key)) or self.state.messages
        arguments = {
            call["id"]: call["args"] for m in messages if isinstance(m, AIMessage) for call in m.tool_calls
        }
        for channel, value in routes:
            if isinstance(value, Send):
                value = Send(value.node, with_current_arguments(value.arg, arguments), timeout=value.timeout)
            yield channel, value

    def _join_is_ready(self, graph: Pregel) -> bool:
        nodes = [graph.nodes[name] for name in self.state.next if name in graph.nodes]
        joins = [graph.channels[key] for node in nodes for key in node.triggers if key.startswith(JOIN)]
        return any(type(join) is NamedBarrierValue for join in joins)

    def _check_applied(self, graph: Pregel, values: Mapping[str, Any], result: Snapshot) -> None:
        for key, value in values.items():
            if isinstance(graph.channels[key], UntrackedValue):
                continue
            try:
                self.saver.serde.dumps_typed(value)
            except TypeError as error:
                raise LoopscopeError(
                    f"{key!r} cannot be stored in a checkpoint: {error}. Use plain data."
                ) from None
            if plain(result.values.get(key)) != plain(value):
                kind = type(graph.channels[key]).__name__
                raise LoopscopeError(
                    f"{key!r} is a {kind} channel, whose value cannot be replaced. Edit an earlier step."
                )

    def _hook_just_ran(self) -> bool:
        before = self.history.parent(last_run_step(self.history, self.step))
        return before is not None and any(MODEL_INPUT_KEY in task.keys for task in self.history.tasks(before))

    def _warnings(self, values: Mapping[str, Any], routes: list[Write]) -> Iterator[str]:
        yield from restart_warnings(self.history, self.step)
        if sent := sorted({value.node for _, value in routes if isinstance(value, Send)} if values else ()):
            yield (
                f"{', '.join(sent)} was sent its own input. Edited tool arguments reach it; "
                "other edits do not."
            )
        if self.state.messages_key in values and MODEL_INPUT_KEY not in values and self._hook_just_ran():
            yield (
                f"The model reads {MODEL_INPUT_KEY}, which keeps its value until the pre-model "
                "hook runs again."
            )


def _is_fleeting(spec: Any) -> bool:
    return isinstance(spec, EphemeralValue) or (isinstance(spec, Topic) and not spec.accumulate)
