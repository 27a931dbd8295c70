"""Holds one LangGraph stream open and pauses it between supersteps.

Stepping by interrupting and resuming would change the run: every resume resets the recursion budget,
drops untracked values and turns tuples into lists. A held stream is the run that `invoke` makes.
"""

import asyncio
import contextlib
import contextvars
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import langsmith
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.pregel import Pregel

from loopscope import event_loop, internals
from loopscope.debugger.gate import Abandoned, Gate
from loopscope.debugger.recorder import Recorder, task_id_of
from loopscope.debugger.stop import Reason
from loopscope.history.steps import Step
from loopscope.history.thread import History

_PATIENCE_SECONDS = 1.0


@dataclass(eq=False)
class Boundary:
    """A graph or subgraph between two supersteps."""

    step: Step
    next: tuple[str, ...]
    values: Any  # live objects: valid only until the run goes on
    resumed: bool  # it was stored before this stream began
    reason: Reason | None = None  # set while it is to be held
    note: str = ""
    parked: bool = False  # its graph has in fact stopped here
    reported: bool = False


class HeldStream:
    def __init__(self, history: History, recorder: Recorder, judge: Callable[[Boundary], None]) -> None:
        """`judge` gives a boundary a reason if the run should stop there."""
        self.changed = threading.Condition()
        self.boundaries: dict[str, Boundary] = {}  # the latest of each namespace
        self.left: set[str] = set()  # namespaces of subgraphs that have returned
        self.overtaken: set[str] = set()  # ids of the steps whose subgraph was cancelled while held there
        self.last_root: Step | None = None
        self.ended = False
        self.abandoned = False
        self.error: BaseException | None = None
        self._history = history
        self._recorder = recorder
        self._judge = judge
        self._saved_here: set[str] = set()
        self.save_error: Exception | None = None
        self._written: set[str] = set()
        self._awaited: dict[str, set[str]] = {}
        self._task_boundaries: dict[str, Boundary | None] = {}
        self._task_checkpoints: dict[str, str] = {}
        self._cut_short: set[str] = set()  # ids of the tasks that Abandoned was raised inside
        self._unheard = False
        self._task: asyncio.Task[None] | None = None
        _live.add(self)

    def open(
        self,
        graph: Pregel,
        payload: Any,
        config: RunnableConfig,
        context: Any,
        *,
        is_async: bool,
        tokens: bool,
    ) -> None:
        gate = Gate(self, self._recorder, self._history.thread_id, is_async=is_async)
        config = merge_configs(config, {"callbacks": [self._recorder, gate]})
        options = {
            "context": context,
            # Asking for messages is what makes models stream.
            "stream_mode": ["checkpoints", "tasks", *["messages"] * tokens],
            "subgraphs": True,
            "durability": "async",  # "sync" crashes on a subgraph compiled with checkpointer=False
        }
        if is_async:
            event_loop.submit(self._pull_async(graph.astream(payload, config, **options)))
        else:
            events = graph.stream(payload, config, **options)
            run = contextvars.copy_context().run
            threading.Thread(target=run, args=(self._pull, events), name="loopscope-run", daemon=True).start()

    def abandon(self) -> None:
        """Unwind the run. Async nodes stop at once; a sync node runs to its end first."""
        with self.changed:
            again, self.abandoned = self.abandoned, True
            self.changed.notify_all()
        if self._task and not again:
            event_loop.shared_loop().call_soon_threadsafe(self._task.cancel)

    @property
    def failed(self) -> bool:
        """It ended with an error of the graph's, and not by being unwound."""
        unwound = self.abandoned and isinstance(self.error, Abandoned | asyncio.CancelledError)
        return self.error is not None and not unwound

    def stands_at(self, step: Step) -> bool:
        """Also if a node beside a paused subgraph has failed since: a resume would silently retry it."""
        current = self.boundaries.get(step.namespace)
        held = step.id in self.overtaken or (current is not None and current.step == step)
        return held and (self.failed or not self.abandoned)

    def parked(self) -> list[Boundary]:
        return [b for b in list(self.boundaries.values()) if b.parked and b.reason]

    # Pulling

    def _pull(self, events: Any) -> None:
        with self._running(), contextlib.closing(events):
            for _, mode, data in events:
                self._on_event(mode, data)

    async def _pull_async(self, events: Any) -> None:
        self._task = asyncio.current_task()
        with self._running():
            async with contextlib.aclosing(events):
                async for _, mode, data in events:
                    if mode == "checkpoints":
                        await asyncio.to_thread(self._on_event, mode, data)
                    else:
                        self._on_event(mode, data)

    @contextlib.contextmanager
    def _running(self) -> Any:
        try:
            # A project's .env often switches on LangSmith, and a debugger must not upload runs unasked.
            with langsmith.tracing_context(enabled=False):
                yield
        except BaseException as error:  # a node's sys.exit() too
            self.error = self.save_error or error
        finally:
            self._recorder.forget_running()
            with self.changed:
                self.ended = True
                self.changed.notify_all()

    def _on_event(self, mode: str, data: Any) -> None:
        self._unheard = False
        if mode == "checkpoints":
            self._arrive(data)
        elif mode == "tasks" and data["id"] not in self._task_boundaries:
            with self.changed:  # a @task, or a task of a subgraph that keeps no checkpoints
                self._task_boundaries[data["id"]] = None
                self.changed.notify_all()

    def _arrive(self, event: dict[str, Any]) -> None:
        step = self._stored(event["config"]["configurable"])
        boundary = Boundary(
            step, tuple(event["next"]), event["values"], resumed=step.id not in self._saved_here
        )
        ids = {task["id"] for task in event["tasks"]}
        done = {task.id for task in self._history.tasks(step) if task.finished} if boundary.resumed else set()
        self._awaited[step.namespace] = ids - done
        self._task_checkpoints.update(dict.fromkeys(ids, step.id))
        if not step.namespace:
            self.last_root = step
        self.flush_records()
        self._judge(boundary)
        with self.changed:
            if not step.namespace:
                self.boundaries.clear()
                self._task_boundaries.clear()
            self.boundaries[step.namespace] = boundary
            self.left.discard(step.namespace)
            self._task_boundaries.update(dict.fromkeys(ids, boundary))
            self.changed.notify_all()
        if not step.namespace and boundary.next:
            self._park(boundary)
            if self.abandoned:
                raise Abandoned

    def _stored(self, place: dict[str, str]) -> Step:
        """Wait for the saver, which works in the background: what is shown must survive a crash."""
        awaited = self._awaited.get(place["checkpoint_ns"], set())
        with self.changed:
            self.changed.wait_for(
                lambda: place["checkpoint_id"] in self._history or self.save_error or self._cut_short
            )
            if self._cut_short:
                raise Abandoned
            self.changed.wait_for(lambda: awaited <= self._written or self.save_error, _PATIENCE_SECONDS)
        if self.save_error:
            raise self.save_error
        return self._history.step(place["checkpoint_id"])

    def flush_records(self) -> None:
        if self.last_root:
            self._recorder.flush(self._task_checkpoints, self.last_root.id)

    def _park(self, boundary: Boundary | None) -> None:
        with self.changed:
            if boundary and boundary.reason:
                boundary.parked = True
                self.changed.notify_all()
                self.changed.wait_for(lambda: boundary.reason is None or self.abandoned)

    # Called by the gate, on a subgraph's threads

    def unwind(self, namespace: str) -> None:
        """If the run is abandoned, raise that inside the task with this namespace."""
        if self.abandoned:
            with self.changed:
                # Around a subgraph that remembers, a namespace has the node's name and no id.
                self._cut_short.update(map(task_id_of, namespace.split("|")))
                self.changed.notify_all()
            raise Abandoned

    def before_task(self, namespace: str) -> None:
        task_id = task_id_of(namespace)
        self._hear(lambda: task_id in self._task_boundaries)
        self._park(self._task_boundaries.get(task_id))
        self.unwind(namespace)

    def after_child(self, namespace: str, *, finished: bool) -> None:
        try:
            if finished and namespace in self.boundaries:  # pause once more, to show what it returns
                self._hear(lambda: not self.boundaries[namespace].next)
                self._park(self.boundaries[namespace])
                self.unwind(namespace)
        finally:
            with self.changed:
                if (held := self.boundaries.get(namespace)) and held.reason:
                    held.reason = None  # frees the gate's thread, which cancelling does not reach
                    self.overtaken.add(held.step.id)
                self.left.add(namespace)
                self.changed.notify_all()

    def _hear(self, heard: Callable[[], bool]) -> None:
        """Wait for the stream to deliver a subgraph's event. It delivers none once a sibling has failed."""
        with self.changed:
            if not self._unheard:
                self._unheard = not self.changed.wait_for(
                    lambda: heard() or self.abandoned, _PATIENCE_SECONDS * 3
                )

    # Called by the saver

    def wants_checkpoints(self) -> bool:
        return not self._cut_short

    def wants_writes(self, task_id: str, task_path: str) -> bool:
        """A node's `except Exception` catches Abandoned too, and what it then returns is not its result."""
        return self._cut_short.isdisjoint((task_id, task_path.removeprefix(internals.PULL_PATH)))

    def checkpoint_saved(self, config: RunnableConfig, checkpoint_id: str, metadata: Any) -> None:
        place = config["configurable"]
        step = Step.from_metadata(checkpoint_id, place["checkpoint_ns"], place.get("checkpoint_id"), metadata)
        with self.changed:
            self._saved_here.add(checkpoint_id)
            self._history.add(step)
            if not step.namespace:
                self.last_root = step
            self.changed.notify_all()

    def writes_saved(self, task_id: str) -> None:
        with self.changed:
            self._written.add(task_id)
            self.changed.notify_all()

    def save_failed(self, error: Exception) -> None:
        with self.changed:
            self.save_error = self.save_error or error
            self.changed.notify_all()


_live: weakref.WeakSet[HeldStream] = weakref.WeakSet()


def _abandon_all() -> None:
    for stream in list(_live):
        stream.abandon()


# Python joins LangGraph's worker threads before atexit handlers run, and a paused subgraph blocks one.
threading._register_atexit(_abandon_all)  # type: ignore[attr-defined]
