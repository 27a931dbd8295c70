"""Rebuilds one step of a server's thread, and compares it with the server's.

LangGraph itself takes the step, with the graph's own reducers, edges and routers. Only the nodes are
replaced, by stand-ins that return what the server says each wrote. That leaves real checkpoints, joins and
Sends. A step that comes out differently is taken again with the server's values or routes, and is reported.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, cast

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel
from langgraph.types import Command, Overwrite, Send
from typing_extensions import get_type_hints

from loopscope.compat import internals
from loopscope.compat.releases import DeltaChannel
from loopscope.model.channels import ROOT, START, UNKNOWN_INPUT
from loopscope.model.commands import RebuildStep, RebuiltStep
from loopscope.model.errors import LoopscopeError, StorageError, summary_of
from loopscope.model.listener import Listener
from loopscope.model.shape import GraphShape
from loopscope.model.storage import Address
from loopscope.runtime import event_loop
from loopscope.runtime.forks.forks import HoldingBack, replacing, update_as
from loopscope.runtime.rebuild.restorer import Restorer
from loopscope.runtime.replay.outcomes import NoCalls, making_no_calls
from loopscope.runtime.saver import HostSaver
from loopscope.runtime.state import StateReader, Write
from loopscope.runtime.stream.prepare import run_config, runnable_copy
from loopscope.values.messages import as_messages, signature
from loopscope.values.objects import built
from loopscope.values.plain import plain, same
from loopscope.values.snapshots import Snapshot


@dataclass
class _Plan:
    """How far one attempt is made to follow the server."""

    overwritten: list[str] = field(default_factory=list)  # the keys that are given the server's value
    gotos: list[str] = field(default_factory=list)
    sends: list[str] = field(default_factory=list)  # the nodes of those that no router makes
    routers: bool = True
    edges: bool = True  # joins always stay, since their sources are counted over several steps


class StepRebuilder:
    """Works out one step. It stores nothing: the host is given the checkpoints and the writes."""

    def __init__(self, command: RebuildStep, graph: Pregel, shape: GraphShape, host: Listener) -> None:
        self._command, self._graph, self._shape = command, graph, shape
        self._held = HoldingBack(host)
        self._saver = HostSaver(self._held, graph)
        self._reader = StateReader(self._saver, graph, shape)
        self._restorer = Restorer()
        self._before = self._reader.state(command.step) if command.step.address.checkpoint_id else Snapshot()
        self._plan = _Plan(self._changed_keys() if command.lacks_writes else [])
        self._replaced: list[str] = []
        self._still_differing: list[str] = []
        self._rerouted = ""
        self._lacking_edges: list[str] = []
        self._calls: NoCalls | None = None  # of the last attempt

    def rebuild(self) -> RebuiltStep:
        """Raises if the local graph cannot be made to take the step."""
        while self._adjust():
            pass
        command, puts = self._command, self._held.checkpoints
        # An input has a checkpoint of its own before it.
        numbers = enumerate(puts, command.number + 1 - len(puts))
        source = {} if command.source == "input" else {"source": command.source}
        lacking = " or ".join(self._lacking_edges)
        return RebuiltStep(
            [replace(put, metadata={**put.metadata, "step": number, **source}) for number, put in numbers],
            self._held.writes,
            self._replaced,
            self._still_differing,
            self._plan.sends,
            self._rerouted or (lacking and f"the local graph has no fixed edge {lacking}"),
            self._restorer.doubts,
        )

    def _adjust(self) -> bool:
        """Take the step. Whether the plan has changed, so that it must be taken again."""
        plan = self._plan
        try:
            state = self._take_step()
        except StorageError:
            raise
        except Exception as error:
            self._do_without(error)
            return True
        differing = self._still_differing = list(self._differing(state))
        if new := [key for key in differing if key not in plan.overwritten and key in self._command.values]:
            plan.overwritten += new
            self._replaced += (key for key in new if not self._differs_only_in_ids(key, state))
            return True
        return self._adjust_routes(state)

    def _do_without(self, error: Exception) -> None:
        """Nothing says whether a router or a reducer raised, so each is left out in turn."""
        plan = self._plan
        if plan.routers and self._has_routers:
            self._plan = _Plan(plan.overwritten, routers=False)
            made_a_call = self._calls and self._calls.were_refused
            did = "calls a model, a tool or a service" if made_a_call else f"raised {summary_of(error)}"
            self._rerouted = f"a local router {did}"
        elif new := [key for key in self._keys_written() if key not in plan.overwritten]:
            self._plan, self._rerouted = _Plan([*plan.overwritten, *new]), ""
            self._replaced += new
        else:
            raise LoopscopeError(f"the local graph raised {summary_of(error)}") from None

    def _adjust_routes(self, state: Snapshot) -> bool:
        command, plan = self._command, self._plan
        sent, pulled = [send.node for send in state.sends], state.next[len(state.sends) :]
        joins = () if command.is_the_end else state.joined  # the server does not list them
        extra = [node for node in pulled if node not in (*command.next, *joins)]
        missing = [node for node in command.next if node not in pulled]
        self._lacking_edges = self._lacking_edges or list(self._edges_not_taken(state, missing))
        if not (extra or missing) and sent == command.sent:
            return False
        went = f"the local graph goes to {', '.join(dict.fromkeys(state.next)) or 'the end'}"
        is_astray = extra or (sent and sent != command.sent)
        # Any other route that is no fixed edge of the server's is a node's goto, which the server drops.
        if is_astray or self._has_routers or (missing and command.fixed_targets is None):
            self._rerouted = self._rerouted or went
        if is_astray and plan.edges:
            self._plan = _Plan(plan.overwritten, routers=False, edges=plan.routers)
        elif is_astray or plan.gotos or plan.sends:
            raise LoopscopeError(went)
        else:
            plan.gotos, plan.sends = missing, [] if sent else command.sent
        return True

    def _edges_not_taken(self, state: Snapshot, missing: list[str]) -> Iterator[str]:
        """Of the server's fixed edges. A join or a deferred node need not be next at once."""
        for node in dict.fromkeys(self._ran()):
            for target in (self._command.fixed_targets or {}).get(node, ()):
                if target in missing or not (target in state.next or self._shape.declares(node, target)):
                    yield f"from {node} to {target}"

    @property
    def _has_routers(self) -> bool:
        return any(self._shape.parts[node].routers for node in self._ran())

    # Comparing

    def _changed_keys(self) -> list[str]:
        return [key for key in self._differing(self._before) if key in self._command.values]

    def _differing(self, state: Snapshot) -> Iterator[str]:
        theirs = self._command.values
        for key in self._graph.channels:
            if key not in theirs:
                if key != START and plain(state.values.get(key)):
                    yield key
            elif key not in state.values or not self._is_alike(key, state.values[key]):
                yield key

    def _is_alike(self, key: str, ours: Any) -> bool:
        """An input came to the server as JSON, so it may never have had its declared type."""
        theirs = self._command.values[key]
        return same(ours, theirs) or same(ours, Restorer().restored(theirs, self._hint(key), key))

    def _differs_only_in_ids(self, key: str, state: Snapshot) -> bool:
        """A reducer makes up the id of a message that was written without one."""
        ours, theirs = as_messages(state.values.get(key)), as_messages(self._command.values[key])
        return bool(ours and theirs and list(map(signature, ours)) == list(map(signature, theirs)))

    def _hint(self, key: str) -> Any:
        hints = (_hints_of(schema) for schema in cast(Any, self._graph).builder.schemas)
        return next(
            (one[key] for one in hints if key in one), getattr(self._graph.channels.get(key), "typ", Any)
        )

    # Taking the step

    def _ran(self) -> tuple[str, ...]:
        command = self._command
        if command.source == "loop":
            return self._before.next
        return (START,) if command.source == "input" else (command.as_node,)

    def _take_step(self) -> Snapshot:
        command, held = self._command, self._held
        held.checkpoints.clear()
        held.writes.clear()
        graph = runnable_copy(self._graph, self._saver)
        graph.cache = None
        graph.config = None  # its callbacks would trace a run that never was
        graph.nodes = {
            name: internals.stand_in(node, self._stand_in, routers=self._plan.routers, edges=self._plan.edges)
            for name, node in graph.nodes.items()
        }
        # With a checkpoint's id, LangGraph would fork from it.
        config = run_config(self._graph, command.config, Address(command.step.address.thread_id))
        with making_no_calls() as self._calls, langsmith.tracing_context(enabled=False):
            if command.source in ("input", "loop"):
                self._run(graph, config)
            else:
                is_async = self._shape.is_async
                update_as(
                    graph, config, self._outcome(0), command.as_node, command.context, is_async=is_async
                )
        checkpoint = self._saver.value(held.checkpoints[-1].checkpoint)
        checkpoint["channel_values"] = {**dict(self._deltas()), **checkpoint["channel_values"]}
        unread: Any = {}
        return self._reader.state(command.step, CheckpointTuple(config, checkpoint, unread))

    def _deltas(self) -> Iterator[Write]:
        """A checkpoint lacks these keys, and the host does not have the writes that make them yet."""
        batches = sorted(self._held.writes, key=lambda batch: batch.task_path)
        for key, spec in self._graph.channels.items():
            if isinstance(spec, DeltaChannel):
                own = (one for batch in batches for one in batch.writes if one.channel == key)
                channel = spec.from_checkpoint(self._before.values.get(key, internals.MISSING))
                channel.replay_writes([(one.task_id, key, self._saver.value(one.value)) for one in own])
                if channel.is_available():
                    yield key, channel.get()

    def _run(self, graph: Pregel, config: RunnableConfig) -> None:
        command = self._command
        given = None if command.source == "loop" else dict(self._writes_of(0))
        if given is not None and ROOT in graph.channels:
            given = given[ROOT]
        nodes = list(self._shape.nodes)
        options: dict[str, Any] = {"context": built(command.context), "interrupt_before": nodes}
        if self._shape.is_async:
            event_loop.submit(graph.ainvoke(given, config, **options)).result()
        else:
            graph.invoke(given, config, **options)

    def _stand_in(self, _: Any, config: RunnableConfig) -> Command:
        name = config["metadata"]["langgraph_path"][1]  # of a Send, its position
        return self._outcome(name if isinstance(name, int) else self._ran().index(name, self._sent))

    @property
    def _sent(self) -> int:
        """How many of the tasks that run were started by a Send."""
        return len(self._before.sends) if self._command.source == "loop" else 0

    def _writes_of(self, position: int) -> list[Write]:
        command = self._command
        if position < self._sent:
            return command.sent_writes[position]
        return command.writes.get(self._ran()[position], [])

    def _keys_written(self) -> list[str]:
        keys = (key for position in range(len(self._ran())) for key, _ in self._writes_of(position))
        return [
            key for key in dict.fromkeys(keys) if key in self._graph.channels and key in self._command.values
        ]

    def _outcome(self, position: int) -> Command:
        """Of the task at that position. What the plan adds goes to the likeliest task, or else the first."""
        plan, ran, is_input = self._plan, self._ran(), self._command.source == "input"

        def is_first(fits: Callable[[int], bool]) -> bool:
            return next(filter(fits, range(len(ran))), 0) == position

        writes = [(key, value) for key, value in self._writes_of(position) if key not in plan.overwritten]
        update = [(key, value if is_input else self._written(key, value)) for key, value in writes]
        for key in plan.overwritten:
            if is_first(lambda other: key in dict(self._writes_of(other))):  # noqa: B023 - called at once
                value = self._written(key, self._command.values[key])
                update.append((key, replacing(self._graph.channels[key], value, self._has_a_value(key))))
        gotos = [
            node
            for node in plan.gotos
            if is_first(lambda other: self._shape.declares(ran[other], node))  # noqa: B023
        ]
        sends = [Send(node, UNKNOWN_INPUT) for node in plan.sends if position == 0]
        return Command(update=update, goto=[*gotos, *sends])

    def _has_a_value(self, key: str) -> bool:
        spec: Any = self._graph.channels[key]
        return key in self._before.values or spec.is_available()

    def _written(self, key: str, value: Any) -> Any:
        match value:
            case {"type": "__overwrite__", "value": inner} | {"__overwrite__": inner}:
                return Overwrite(self._written(key, inner))
        return self._restorer.restored(value, self._hint(key), key)


@cache
def _hints_of(schema: Any) -> dict[str, Any]:
    """A channel has its key's type too, but some kinds drop what is in its brackets."""
    return get_type_hints(schema) if hasattr(schema, "__annotations__") and isinstance(schema, type) else {}
