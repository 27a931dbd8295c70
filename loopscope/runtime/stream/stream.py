"""Holds one LangGraph stream open, and blocks each of its graphs between supersteps.

Stepping by interrupting and resuming would change the run: every resume resets the recursion budget,
drops untracked values and turns tuples into lists. A held stream is the run that `invoke` makes.

This runs on LangGraph's threads and decides nothing. It sends events to the host, and waits for as long as
the host takes.
"""

import asyncio
import contextlib
import contextvars
import math
import os
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import langsmith
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.types import Command

from loopscope.compat import internals, releases
from loopscope.model import events
from loopscope.model.channels import RESUME, START
from loopscope.model.commands import OpenStream, StoredAnswer
from loopscope.model.journal import WholeValues
from loopscope.model.listener import Listener
from loopscope.model.namespaces import Namespace, innermost
from loopscope.privacy.keys import KEYS
from loopscope.runtime import event_loop
from loopscope.runtime.exits import without_secrets
from loopscope.runtime.instruments import middleware
from loopscope.runtime.instruments.failures import NotedError
from loopscope.runtime.instruments.recorder import Recorder
from loopscope.runtime.instruments.scopes import note_a_graph_here
from loopscope.runtime.instruments.taps import CustomWriter
from loopscope.runtime.instruments.threads import on_a_stray_call
from loopscope.runtime.instruments.turns import begin_turn
from loopscope.runtime.instruments.values import StreamValues
from loopscope.runtime.instruments.watcher import Watcher
from loopscope.runtime.loader.graphs import LiveGraph
from loopscope.runtime.memory import Memories
from loopscope.runtime.replay.outcomes import StreamOutcomes
from loopscope.runtime.saver import HostSaver
from loopscope.runtime.state import checkpoint_at
from loopscope.runtime.stream.gate import Abandoned, Gate
from loopscope.runtime.stream.latches import Boundary, Latch
from loopscope.runtime.stream.precedence import Precedence
from loopscope.runtime.stream.prepare import (
    Allowance,
    out_of_steps,
    run_config,
    runnable_copy,
    untracked_values,
)
from loopscope.runtime.stream.saver import StreamSaver
from loopscope.values.objects import built
from loopscope.values.settings import remember_keys_in
from loopscope.values.tool_calls import waiting_calls

# Every stream of this process that has not ended, by its number.
open_streams: dict[int, "HeldStream"] = {}
_DEFAULT_THREADS = min(
    32, (getattr(os, "process_cpu_count", os.cpu_count)() or 1) + 4
)  # ThreadPoolExecutor's


class HeldStream:
    """Owns one call of `stream` or `astream`, and the latches at which its threads wait."""

    def __init__(self, launch: OpenStream, graph: LiveGraph, memories: Memories, host: Listener) -> None:
        self.graph = graph
        self.cut_short: set[str] = set()  # ids of the tasks that Abandoned was raised inside
        self._launch = launch
        self._memories = memories
        self._host = host
        self._thread_id = launch.start.address.thread_id
        self._allowance = None if launch.steps_left is None else Allowance(launch.steps_left)
        self._precedence = Precedence(launch.first)
        self._lock = threading.Lock()
        self._closed = False  # no graph takes another step
        self._abandoned = False  # nor does anything start within a step
        self._save_error: Exception | None = None
        self._unsaved: dict[str, str] | None = None
        self._watcher = Watcher()
        self._values: Any = None  # the root graph's live objects, which later nodes may change
        self._workers: dict[str, float] = {}  # of each graph that stores its steps, by namespace
        self._newest: dict[str, Boundary] = {}  # of each graph, by checkpoint
        self._root: Boundary
        self._waited_at: dict[int, Latch] = {}
        self._by_task: dict[str, Boundary] = {}
        self._running: set[str] = set()  # namespaces
        self._task: asyncio.Task[None] | None = None
        self._outcomes: StreamOutcomes | None = None
        self._saver: StreamSaver
        self._recorder: Recorder
        channels = (pair for shape in graph.shape.family for pair in shape.channels.items())
        self._computed = {
            key for key, channel in channels if channel.computed and channel.kind != "untracked"
        }

    def open(self) -> None:
        launch, is_async = self._launch, self.graph.shape.is_async
        values = StreamValues(self._send)
        values.untracked.update(
            key for one in self.graph.shape.family for key in one.keys_of_kind("untracked")
        )
        saver = self._saver = StreamSaver(
            self._host, self.graph.compiled, self, launch.start, values.splitter
        )
        untracked = self._memories.untracked(self._thread_id, launch.untracked_of)
        graph = runnable_copy(self.graph.compiled, saver, self._allowance, untracked)
        if launch.cache and graph.cache is not None:
            graph.cache = self._memories.caches[launch.cache]
        config, context = run_config(graph, launch.config, launch.start.address), built(launch.context)
        remember_keys_in(launch.config, launch.context)
        recorder = self._recorder = Recorder(self._send, values, self._watcher)
        middleware.follow(self.graph.compiled)
        gate = Gate(self, recorder, self._thread_id, is_async=is_async)
        config = merge_configs(config, {"callbacks": [recorder, gate]})
        # The stream's own events of a subgraph come late, or never if a node beside it blocks or fails.
        config = internals.with_checkpoint_tap(config, self._hear, graph.store, CustomWriter())
        concurrency = {**(graph.config or {}), **config}.get("max_concurrency")
        tokens = launch.tokens and (is_async or concurrency != 1 or releases.STREAMS_WITH_ONE_THREAD)
        options = {
            "context": context,
            "stream_mode": ["checkpoints", *["messages"] * tokens],  # which is what makes models stream
            "durability": "async",  # "sync" crashes on a subgraph compiled with checkpointer=False
        }
        input = _input_of(launch, saver)
        open_streams[launch.stream] = self
        if launch.served:
            self._outcomes = StreamOutcomes(recorder, self._host, self._refuse, offline=launch.offline)
        self._send(events.HasKeys(KEYS.variable_names()))
        own_saver, forgets = self.graph.compiled.checkpointer, self.graph.forgets and bool(launch.loads)
        begin_turn(recorder.spans, graph, input, own_saver, self._thread_id, launch.loads, forgets=forgets)
        if is_async:
            event_loop.submit(self._pull_async(graph.astream(input, config, **options)))
        else:
            run, chunks = contextvars.copy_context().run, graph.stream(input, config, **options)
            threading.Thread(target=run, args=(self._pull, chunks), name="loopscope-run", daemon=True).start()

    def _send(self, event: events.StreamEvent) -> None:
        self._host.hear(without_secrets(event))

    def decide(self, number: int, *, opened: bool) -> None:
        if latch := self._waited_at.get(number):
            latch.open() if opened else latch.deny()

    def abandon(self) -> None:
        """Unwind the run. Async nodes stop at once; a sync node runs to its end first."""
        self.let_nothing_start()
        task, self._task = self._task, None
        if task:
            event_loop.shared_loop().call_soon_threadsafe(task.cancel)

    def wind_down(self) -> None:
        """Unwind what is held, and let what is running end: cut off, it would have to run again."""
        with self._lock:
            self._abandoned |= not self._working()
        if self._abandoned:
            self.abandon()
        else:
            self._close_latches()

    def let_nothing_start(self) -> None:
        with self._lock:
            self._abandoned = True
        self._close_latches()

    def _refuse(self, namespace: str) -> None:
        self._send(events.Closed(at_a_difference=True))
        self.let_nothing_start()
        self.unwind(namespace)

    def _close_latches(self) -> None:
        with self._lock:
            self._closed = True
            for latch in self._waited_at.values():
                if self._abandoned or isinstance(latch, Boundary):
                    latch.deny()
        self._precedence.end()

    def _working(self) -> list[str]:
        waiting = [latch.namespace for latch in self._waited_at.values() if not latch.decided.is_set()]
        return innermost(self._running, waiting)

    # Pulling

    def _pull(self, chunks: Any) -> None:
        with self._reporting_the_end(), contextlib.closing(chunks):
            for mode, data in chunks:
                if mode == "checkpoints" and self._stops_at(data):
                    self._hold_root()

    async def _pull_async(self, chunks: Any) -> None:
        self._task = asyncio.current_task()
        with self._reporting_the_end():
            async with contextlib.aclosing(chunks):
                async for mode, data in chunks:
                    if mode == "checkpoints" and self._stops_at(data):
                        await asyncio.to_thread(self._hold_root)

    @contextlib.contextmanager
    def _reporting_the_end(self) -> Iterator[None]:
        error: BaseException | None = None
        self._recorder.notebooks.begin()
        on_a_stray_call.append(self._recorder.note_a_stray_call)
        try:
            # A project's .env often switches on LangSmith, and a debugger must not upload runs unasked.
            with langsmith.tracing_context(enabled=False):
                yield
        except BaseException as raised:  # a node's sys.exit() too
            error = raised
        on_a_stray_call.remove(self._recorder.note_a_stray_call)
        error, self._task = self._save_error or error, None
        self.let_nothing_start()  # a sync node of an async graph outlives the stream
        unwound = isinstance(error, Abandoned | asyncio.CancelledError)
        failure = None if error is None or unwound else NotedError(error).failure(self.graph.shape)
        if failure and self._unsaved:
            failure = replace(failure, unsaved=self._unsaved)
        self._memories.check_store(self.graph.store)
        if self._outcomes:
            self._outcomes.close()
        self._recorder.notebooks.end()
        self._recorder.spans.note_result({"state": self._values})
        self._send(events.StreamEnded(unwound, failure, error, self._values))
        del open_streams[self._launch.stream]

    def _stops_at(self, event: dict[str, Any]) -> bool:
        self._values = event["values"]
        if self._allowance and self._allowance.at(event["metadata"]["step"] + 1) < 0:
            raise out_of_steps(self._launch.limit)
        return event["next"] not in ([], [START])

    def _hold_root(self) -> None:
        if not self._pass(self._root):
            raise Abandoned

    def _pass(self, boundary: Boundary) -> bool:
        """Whether the boundary was opened."""
        with self._lock:
            first, boundary.reached = not boundary.reached, True
        return self._wait_at(boundary, events.Reached(boundary.number) if first else None)

    def _wait_at(
        self, latch: Latch, event: events.StreamEvent | None, *, within_a_step: bool = False
    ) -> bool:
        with self._lock:
            if self._abandoned if within_a_step else self._closed:
                latch.deny()
            self._waited_at[latch.number] = latch
        if event:
            self._send(event)
        latch.decided.wait()
        with self._lock:
            self._waited_at.pop(latch.number, None)
        return not latch.denied

    def _hear(self, event: dict[str, Any]) -> None:
        """Called by each graph, on its own thread, before the tasks of a checkpoint start."""
        place = event["config"]["configurable"]
        namespace = place.get("checkpoint_ns")
        if place.get("thread_id") != self._thread_id or namespace not in self._workers:
            return
        parent = (event["parent_config"] or {}).get("configurable", {}).get("checkpoint_id", "")
        before = self._newest.pop(parent, None) if event["metadata"]["source"] == "loop" else None
        boundary = Boundary(namespace, place["checkpoint_id"], not event["next"], self._workers[namespace])
        boundary.tools = _tools_asked_for(event["values"])
        self._newest[boundary.checkpoint_id] = boundary
        if before:
            before.after = boundary
        if not namespace:
            self._root = boundary
            self._recorder.notebooks.at_checkpoint(boundary.checkpoint_id)
            untracked = untracked_values(self.graph.compiled, event["values"])
            self._memories.keep_untracked(self._thread_id, boundary.checkpoint_id, untracked)
        self._memories.check_store(self.graph.store)
        self._precedence.began(namespace)
        state = event["values"] if isinstance(event["values"], dict) else {}
        if whole := {key: self._saver.whole_value(state[key]) for key in self._computed if key in state}:
            self._send(WholeValues(boundary.checkpoint_id, whole))
        task_ids = tuple(task["id"] for task in event["tasks"])
        self._by_task.update(dict.fromkeys(task_ids, boundary))
        self._watcher.expect(task_ids, event["values"])
        sure = task_ids if releases.STORES_CACHED_WRITES or event["next"] == [START] else ()
        known = (namespace, boundary.checkpoint_id, tuple(event["next"]), task_ids, sure, boundary.workers)
        self._send(events.Announced(boundary.number, *known, before.number if before else None))

    # Called by the gate

    def unwind(self, namespace: str, *, denied: bool = False) -> None:
        """If the run is abandoned, raise that inside the task with this namespace."""
        if self._abandoned or (denied and self._closed):
            self.cut_short.update(Namespace(namespace).task_ids)
            raise Abandoned

    def has_step(self, namespace: str) -> bool:
        return Namespace(namespace).task_id in self._by_task

    def is_redirected(self, namespace: str, call_id: str | None, tool: str) -> bool:
        """Whether the step's state has this call with another tool, so that no breakpoint could see it."""
        boundary = self._by_task.get(Namespace(namespace).task_id)
        return boundary is not None and boundary.tools.get(call_id or "", tool) != tool

    def before_task(self, namespace: str, node: str) -> None:
        boundary = self._by_task.get(Namespace(namespace).task_id)
        denied = boundary is not None and not self._pass(boundary)
        if boundary and not denied:
            self._precedence.wait_for_turn(namespace, boundary)
        with self._lock:
            self.unwind(namespace, denied=denied)
            if denied:  # its subgraph was cancelled while it waited
                raise Abandoned
            self._running.add(namespace)
        self._send(events.TaskStarted(namespace, node, boundary.number if boundary else None))

    def guard(self, namespace: str, spot: events.Spot) -> None:
        """Wait for the host's word at a place inside a task, where there is no boundary to wait at."""
        hosts = map(self._by_task.get, Namespace(namespace).task_ids)
        latch, boundary = Latch(namespace), next(filter(None, hosts), self._root)
        event = events.ReachedInside(latch.number, namespace, boundary.checkpoint_id, spot)
        # While the stream winds down, the task may still run to its end, unless there is a breakpoint here.
        self.unwind(namespace, denied=not self._wait_at(latch, event, within_a_step=True))

    def after_task(self, namespace: str) -> None:
        with self._lock:
            self._running.discard(namespace)
        self._precedence.task_ended(namespace)
        self._send(events.TaskEnded(namespace))

    def after_child(self, last_task: str, *, finished: bool) -> None:
        """A subgraph has ended. It is known by a task, because two that remember can share a namespace."""
        last = self._by_task[Namespace(last_task).task_id]
        while last.after:
            last = last.after
        try:
            if finished and last.is_last:  # pause once more, to show what it returns
                self.unwind(last.namespace, denied=not self._pass(last))
        finally:
            last.deny()  # frees a gate's thread, which cancelling an async subgraph does not reach
            self._send(events.SubgraphEnded(last.number))

    # Called by the saver

    def graph_entered(self, config: RunnableConfig) -> None:
        place = config["configurable"]
        note_a_graph_here()
        if place.get("thread_id") == self._thread_id and internals.is_run_storing_each_step(config):
            default = math.inf if self.graph.shape.is_async else _DEFAULT_THREADS
            self._workers[place.get("checkpoint_ns", "")] = config.get("max_concurrency") or default

    def save_failed(self, error: Exception, unsaved: dict[str, str] | None) -> None:
        """Nothing more may run, because it could not be stored."""
        self._save_error = self._save_error or error
        if unsaved and not (self._unsaved and self._unsaved["task_id"]):  # a task's writes say more
            self._unsaved = unsaved
        self._send(events.Closed())
        self.let_nothing_start()


def _tools_asked_for(values: Any) -> dict[str, str]:
    state = values if isinstance(values, dict) else {"": values}
    lists = (value for value in state.values() if isinstance(value, list))
    return {id: tool for one in lists for id, (tool, _) in waiting_calls(one, state).items()}


def _input_of(launch: OpenStream, saver: HostSaver) -> Any:
    if launch.answers is None:
        return built(launch.input)
    return Command(resume={id: _answer(answer, saver) for id, answer in launch.answers.items()})


def _answer(answer: Any, saver: HostSaver) -> Any:
    if not isinstance(answer, StoredAnswer):
        return built(answer)
    writes = checkpoint_at(saver, answer.address).pending_writes or []
    given = next(value for id, channel, value in writes if (id, channel) == (answer.task_id, RESUME))
    return given[answer.position]


def abandon_all() -> None:
    for stream in list(open_streams.values()):
        stream.abandon()


# Python joins LangGraph's worker threads before atexit handlers run, and a paused subgraph blocks one.
threading._register_atexit(abandon_all)  # type: ignore[attr-defined]
