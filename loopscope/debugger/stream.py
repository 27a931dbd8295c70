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
from langgraph.constants import START
from langgraph.pregel import Pregel

from loopscope import event_loop, internals
from loopscope.debugger import signals
from loopscope.debugger.events import RunningTask
from loopscope.debugger.gate import Abandoned, Gate
from loopscope.debugger.prepare import Launch, out_of_steps, untracked_values
from loopscope.debugger.recorder import Recorder, task_id_of
from loopscope.debugger.signals import Boundary, Signal
from loopscope.history.saver import Read
from loopscope.history.steps import Step, names_of_task, namespaces_around

_DEFAULT_THREADS = min(
    32, (getattr(os, "process_cpu_count", os.cpu_count)() or 1) + 4
)  # ThreadPoolExecutor's


class HeldStream:
    def __init__(self, launch: Launch, recorder: Recorder, send: Callable[[Signal], None]) -> None:
        self.abandoned = False
        self.error: BaseException | None = None
        self.save_error: Exception | None = None
        self.values: Any = None  # the root graph's live objects, which later nodes may change
        self._launch = launch
        self._recorder = recorder
        self._send = send
        self._thread_id = launch.start.config["configurable"]["thread_id"]
        self._lock = threading.Lock()
        self._workers: dict[str, float] = {}  # of each graph that stores its steps, by namespace
        self._latest: dict[str, Boundary] = {}
        self._waited_at: set[Boundary] = set()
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

    def abandon_if_quiet(self) -> bool:
        """Unwind the run, unless that would cut off a node, which would then have to run again."""
        with self._lock:
            self.abandoned |= not self._working()
        if self.abandoned:
            self.abandon()
        return self.abandoned

    def _let_nothing_start(self) -> None:
        with self._lock:
            self.abandoned = True
            for boundary in self._waited_at:
                boundary.deny()

    @property
    def failed(self) -> bool:
        """It ended with an error, and not by being unwound."""
        return self.error is not None and not isinstance(self.error, Abandoned | asyncio.CancelledError)

    def running(self) -> tuple[list[RunningTask], list[RunningTask]]:
        """The tasks that have started and not ended, and those of them that are not waiting for another."""
        with self._lock:
            return list(self._running.values()), self._working()

    def _working(self) -> list[RunningTask]:
        waiting = [boundary.namespace for boundary in self._waited_at if not boundary.decided.is_set()]
        inner = [*waiting, *(namespace.rpartition("|")[0] for namespace in self._running)]
        hosts = {outer for namespace in inner for outer in namespaces_around(namespace)}
        return [task for task in self._running.values() if hosts.isdisjoint(names_of_task(task.namespace))]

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
        if not self._wait_at(self._latest[""]):
            raise Abandoned

    def _wait_at(self, boundary: Boundary) -> bool:
        """Whether the boundary was opened."""
        with self._lock:
            if self.abandoned:
                return False
            first, boundary.reached = not boundary.reached, True
            self._waited_at.add(boundary)
        if first:
            self._send(signals.Reached(boundary))
        boundary.decided.wait()
        with self._lock:
            self._waited_at.discard(boundary)
        return not boundary.denied

    def _hear(self, event: dict[str, Any]) -> None:
        """Called by each graph, on its own thread, before the tasks of a checkpoint start."""
        place = event["config"]["configurable"]
        namespace = place.get("checkpoint_ns")
        if place.get("thread_id") != self._thread_id or namespace not in self._workers:
            return
        before, parent = self._latest.get(namespace), (event["parent_config"] or {}).get("configurable", {})
        follows = before and before.checkpoint_id == parent.get("checkpoint_id")
        boundary = Boundary(
            place["checkpoint_id"],
            namespace,
            tuple(event["next"]),
            frozenset(task["id"] for task in event["tasks"]),
            {} if namespace else untracked_values(self._launch.graph, event["values"]),
            self._workers[namespace],
            before if follows and event["metadata"]["source"] == "loop" else None,
        )
        self._latest[namespace] = boundary
        self._by_task.update(dict.fromkeys(boundary.task_ids, boundary))
        self._send(signals.Announced(boundary))

    # Called by the gate

    def unwind(self, namespace: str) -> None:
        """If the run is abandoned, raise that inside the task with this namespace."""
        if self.abandoned:
            # Around a subgraph that remembers, a namespace has the node's name and no id.
            self._cut_short.update(map(task_id_of, namespace.split("|")))
            raise Abandoned

    def before_task(self, namespace: str, node: str) -> None:
        # There is none for a @task, an error handler, or a task of a subgraph that stores no steps.
        boundary = self._by_task.get(task_id_of(namespace))
        opened = boundary is None or self._wait_at(boundary)
        with self._lock:
            self.unwind(namespace)
            if not opened:
                raise Abandoned
            self._running[namespace] = RunningTask(node, namespace, time.monotonic())
            if boundary:
                boundary.started.add(task_id_of(namespace))
        self._send(signals.TaskStarted())

    def after_task(self, namespace: str) -> None:
        with self._lock:
            self._running.pop(namespace, None)
        self._send(signals.TaskEnded(namespace))

    def after_child(self, namespace: str, *, finished: bool) -> None:
        if (last := self._latest.get(namespace)) is None:
            return
        try:
            if finished and not last.next:  # pause once more, to show what it returns
                self._wait_at(last)
                self.unwind(namespace)
        finally:
            last.deny()  # frees a gate's thread, which cancelling an async subgraph does not reach
            self._send(signals.SubgraphEnded(namespace))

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
        return self._cut_short.isdisjoint((task_id, task_path.removeprefix(internals.PULL_PATH)))

    def checkpoint_saved(self, config: RunnableConfig, checkpoint_id: str, metadata: Any) -> None:
        place = config["configurable"]
        if place["thread_id"] == self._thread_id:
            parent = place.get("checkpoint_id")
            self._send(
                signals.Saved(Step.from_metadata(checkpoint_id, place["checkpoint_ns"], parent, metadata))
            )

    def writes_saved(self, config: RunnableConfig, task_id: str, writes: Sequence[tuple[str, Any]]) -> None:
        control = {channel: value for channel, value in writes if channel in internals.CONTROL}
        if asked := control.get(internals.INTERRUPT):
            position, checkpoint_id = (
                len(control.get(internals.RESUME, ())),
                config["configurable"]["checkpoint_id"],
            )
            self._send(signals.QuestionAsked(checkpoint_id, task_id, position, asked[0].value))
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
