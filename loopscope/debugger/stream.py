"""Holds one LangGraph stream open, and blocks each of its graphs between supersteps.

Stepping by interrupting and resuming would change the run: every resume resets the recursion budget,
drops untracked values and turns tuples into lists. A held stream is the run that `invoke` makes.

This runs on LangGraph's threads and decides nothing. It sends signals to the run's owner, and waits for as
long as the owner takes.
"""

import asyncio
import contextlib
import contextvars
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import langsmith
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel

from loopscope.compat import internals
from loopscope.debugger import signals
from loopscope.debugger.breakpoints import Breakpoint
from loopscope.debugger.events import RunningTask
from loopscope.debugger.gate import Abandoned, Gate
from loopscope.debugger.precedence import Precedence
from loopscope.debugger.prepare import Launch, out_of_steps, untracked_values
from loopscope.debugger.recorder import Recorder
from loopscope.debugger.signals import Boundary, Latch, Signal
from loopscope.records.channels import CONTROL, INTERRUPT, PULL_PATH, RESUME, START
from loopscope.records.namespaces import Namespace, innermost
from loopscope.records.steps import Step
from loopscope.runtime import event_loop
from loopscope.stores.saver import Read

_DEFAULT_THREADS = min(
    32, (getattr(os, "process_cpu_count", os.cpu_count)() or 1) + 4
)  # ThreadPoolExecutor's


class HeldStream:
    def __init__(self, launch: Launch, recorder: Recorder, send: Callable[[Signal], None]) -> None:
        self.closed = False  # no graph takes another step
        self.error: BaseException | None = None
        self.save_error: Exception | None = None
        self.values: Any = None  # the root graph's live objects, which later nodes may change
        self._abandoned = False  # nor does anything start within a step
        self._launch = launch
        self._recorder = recorder
        self._send = send
        self._thread_id = launch.start.config["configurable"]["thread_id"]
        self._precedence = Precedence(launch.first)
        self._lock = threading.Lock()
        self._workers: dict[str, float] = {}  # of each graph that stores its steps, by namespace
        self._newest: dict[str, Boundary] = {}  # of each graph, by checkpoint
        self._root: Boundary
        self._waited_at: set[Latch] = set()
        self._by_task: dict[str, Boundary] = {}
        self._running: dict[str, RunningTask] = {}
        self._cut_short: set[str] = set()  # ids of the tasks that Abandoned was raised inside
        self._task: asyncio.Task[None] | None = None
        _live.add(self)

    def open(self, graph: Pregel) -> None:
        launch = self._launch
        gate = Gate(self, self._recorder, self._thread_id, is_async=launch.is_async)
        config = merge_configs(launch.config, launch.start.config, {"callbacks": [self._recorder, gate]})
        # The stream's own events of a subgraph come late, or never if a node beside it blocks or fails.
        config = internals.with_checkpoint_tap(config, self._hear)
        options = {
            "context": launch.context,
            # Asking for messages is what makes models stream. The tap needs "custom".
            "stream_mode": ["checkpoints", "custom", *["messages"] * launch.tokens],
            "durability": "async",  # "sync" crashes on a subgraph compiled with checkpointer=False
        }
        if launch.is_async:
            event_loop.submit(self._pull_async(graph.astream(launch.input, config, **options)))
        else:
            events = graph.stream(launch.input, config, **options)
            run = contextvars.copy_context().run
            threading.Thread(target=run, args=(self._pull, events), name="loopscope-run", daemon=True).start()

    def abandon(self) -> None:
        """Unwind the run. Async nodes stop at once; a sync node runs to its end first."""
        self._let_nothing_start()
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

    def _let_nothing_start(self) -> None:
        with self._lock:
            self._abandoned = True
        self._close_latches()

    def _close_latches(self) -> None:
        with self._lock:
            self.closed = True
            for latch in self._waited_at:
                if self._abandoned or isinstance(latch, Boundary):
                    latch.deny()
        self._precedence.end()

    @property
    def failed(self) -> bool:
        """It ended with an error, and not by being unwound."""
        return self.error is not None and not isinstance(self.error, Abandoned | asyncio.CancelledError)

    def running(self) -> tuple[list[RunningTask], list[RunningTask]]:
        """The tasks that have started and not ended, and those of them that are not waiting for another."""
        with self._lock:
            return list(self._running.values()), self._working()

    def _working(self) -> list[RunningTask]:
        waiting = [latch.namespace for latch in self._waited_at if not latch.decided.is_set()]
        return [self._running[task] for task in innermost(self._running, waiting)]

    # Pulling

    def _pull(self, events: Any) -> None:
        with self._reporting_the_end(), contextlib.closing(events):
            for mode, data in events:
                if mode == "checkpoints" and self._stops_at(data):
                    self._hold_root()

    async def _pull_async(self, events: Any) -> None:
        self._task = asyncio.current_task()
        with self._reporting_the_end():
            async with contextlib.aclosing(events):
                async for mode, data in events:
                    if mode == "checkpoints" and self._stops_at(data):
                        await asyncio.to_thread(self._hold_root)

    @contextlib.contextmanager
    def _reporting_the_end(self) -> Iterator[None]:
        try:
            # A project's .env often switches on LangSmith, and a debugger must not upload runs unasked.
            with langsmith.tracing_context(enabled=False):
                yield
        except BaseException as error:  # a node's sys.exit() too
            self.error = error
        finally:
            self.error, self._task = self.save_error or self.error, None
            self._let_nothing_start()  # a sync node of an async graph outlives the stream
            self._recorder.forget_running()
            self._send(signals.StreamEnded())

    def _stops_at(self, event: dict[str, Any]) -> bool:
        self.values, allowance = event["values"], self._launch.allowance
        if allowance and allowance.at(event["metadata"]["step"] + 1) < 0:
            raise out_of_steps(self._launch.limit)
        return event["next"] not in ([], [START])

    def _hold_root(self) -> None:
        if not self._pass(self._root):
            raise Abandoned

    def _pass(self, boundary: Boundary) -> bool:
        """Whether the boundary was opened."""
        with self._lock:
            first, boundary.reached = not boundary.reached, True
        return self._wait_at(boundary, signals.Reached(boundary) if first else None)

    def _wait_at(self, latch: Latch, signal: Signal | None, *, within_a_step: bool = False) -> bool:
        with self._lock:
            if self._abandoned if within_a_step else self.closed:
                latch.deny()
            self._waited_at.add(latch)
        if signal:
            self._send(signal)
        latch.decided.wait()
        with self._lock:
            self._waited_at.discard(latch)
        return not latch.denied

    def _hear(self, event: dict[str, Any]) -> None:
        """Called by each graph, on its own thread, before the tasks of a checkpoint start."""
        place = event["config"]["configurable"]
        namespace = place.get("checkpoint_ns")
        if place.get("thread_id") != self._thread_id or namespace not in self._workers:
            return
        parent = (event["parent_config"] or {}).get("configurable", {}).get("checkpoint_id", "")
        before = self._newest.pop(parent, None) if event["metadata"]["source"] == "loop" else None
        boundary = Boundary(
            namespace,
            place["checkpoint_id"],
            tuple(event["next"]),
            frozenset(task["id"] for task in event["tasks"]),
            {} if namespace else untracked_values(self._launch.graph, event["values"]),
            self._workers[namespace],
            before,
        )
        self._newest[boundary.checkpoint_id] = boundary
        if before:
            before.after = boundary
        if not namespace:
            self._root = boundary
        self._precedence.began(namespace)
        self._by_task.update(dict.fromkeys(boundary.task_ids, boundary))
        self._send(signals.Announced(boundary))

    # Called by the gate

    def unwind(self, namespace: str, *, denied: bool = False) -> None:
        """If the run is abandoned, raise that inside the task with this namespace."""
        if self._abandoned or (denied and self.closed):
            self._cut_short.update(Namespace(namespace).task_ids)
            raise Abandoned

    def has_step(self, namespace: str) -> bool:
        return Namespace(namespace).task_id in self._by_task

    def before_task(self, namespace: str, node: str) -> None:
        boundary = self._by_task.get(Namespace(namespace).task_id)
        denied = boundary is not None and not self._pass(boundary)
        if boundary and not denied:
            self._precedence.wait_for_turn(namespace, boundary)
        with self._lock:
            self.unwind(namespace, denied=denied)
            if denied:  # its subgraph was cancelled while it waited
                raise Abandoned
            self._running[namespace] = RunningTask(node, namespace, time.monotonic())
            if boundary:
                boundary.started.add(Namespace(namespace).task_id)
        self._send(signals.TaskStarted())

    def guard(self, namespace: str, place: Breakpoint) -> None:
        """Wait for the owner's word at a place inside a task, where there is no boundary to wait at."""
        hosts = map(self._by_task.get, Namespace(namespace).task_ids)
        latch, boundary = Latch(namespace), next(filter(None, hosts), self._root)
        signal = signals.ReachedInside(latch, boundary.checkpoint_id, place)
        # While the stream winds down, the task may still run to its end, unless there is a breakpoint here.
        self.unwind(namespace, denied=not self._wait_at(latch, signal, within_a_step=True))

    def after_task(self, namespace: str) -> None:
        with self._lock:
            self._running.pop(namespace, None)
        self._precedence.task_ended(namespace)
        self._send(signals.TaskEnded(namespace))

    def after_child(self, last_task: str, *, finished: bool) -> None:
        """A subgraph has ended. It is known by a task, because two that remember can share a namespace."""
        last = self._by_task[Namespace(last_task).task_id]
        while last.after:
            last = last.after
        try:
            if finished and not last.next:  # pause once more, to show what it returns
                self.unwind(last.namespace, denied=not self._pass(last))
        finally:
            last.deny()  # frees a gate's thread, which cancelling an async subgraph does not reach
            self._send(signals.SubgraphEnded(last.namespace, last.checkpoint_id))

    # Called by the saver

    def graph_entered(self, config: RunnableConfig) -> None:
        place = config["configurable"]
        if place.get("thread_id") == self._thread_id and internals.is_run_storing_each_step(config):
            default = math.inf if self._launch.is_async else _DEFAULT_THREADS
            self._workers[place.get("checkpoint_ns", "")] = config.get("max_concurrency") or default

    def load(self, config: RunnableConfig, read: Read) -> CheckpointTuple | None:
        return self._launch.start.load(config, read)

    def wants_checkpoints(self) -> bool:
        return not self._cut_short

    def wants_writes(self, task_id: str, task_path: str) -> bool:
        """A node's `except Exception` catches Abandoned too, and what it then returns is not its result."""
        return self._cut_short.isdisjoint((task_id, task_path.removeprefix(PULL_PATH)))

    def checkpoint_saved(self, config: RunnableConfig, checkpoint_id: str, metadata: Any) -> None:
        place = config["configurable"]
        if place["thread_id"] == self._thread_id:
            parent = place.get("checkpoint_id")
            self._send(
                signals.Saved(Step.from_metadata(checkpoint_id, place["checkpoint_ns"], parent, metadata))
            )

    def writes_saved(self, config: RunnableConfig, task_id: str, writes: Sequence[tuple[str, Any]]) -> None:
        control = {channel: value for channel, value in writes if channel in CONTROL}
        if asked := control.get(INTERRUPT):
            position, checkpoint_id = (
                len(control.get(RESUME, ())),
                config["configurable"]["checkpoint_id"],
            )
            value, schema = asked[0].value, asked[0].response_schema
            self._send(signals.QuestionAsked(checkpoint_id, task_id, position, value, schema))
        self._send(signals.Written(task_id))

    def save_failed(self, error: Exception) -> None:
        """Nothing more may run, because it could not be stored."""
        self.save_error = self.save_error or error
        self._let_nothing_start()


_live: weakref.WeakSet[HeldStream] = weakref.WeakSet()


def _abandon_all() -> None:
    for stream in list(_live):
        stream.abandon()


# Python joins LangGraph's worker threads before atexit handlers run, and a paused subgraph blocks one.
threading._register_atexit(_abandon_all)  # type: ignore[attr-defined]
