"""Watches the loop that runs one call of a graph or subgraph, and changes nothing that the call is given.

Adding a saver or a thread id would show: to nodes, in debug events, and in what can be serialised. The loop
has every checkpoint's id, channels and writes whether or not it has a saver, and whatever its durability.
"""

import asyncio
import inspect
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from itertools import islice
from typing import Any, Protocol

from langchain_core.callbacks import BaseCallbackHandler
from langgraph._internal._constants import CONFIG_KEY_CHECKPOINT_MAP, CONFIG_KEY_RUNTIME, CONFIG_KEY_TASK_ID
from langgraph._internal._typing import MISSING
from langgraph.channels import UntrackedValue
from langgraph.pregel import Pregel
from langgraph.pregel._algo import sanitize_untracked_values_in_send, task_path_str
from langgraph.pregel._loop import AsyncPregelLoop, SyncPregelLoop
from langgraph.types import Send

from loopscope.compat.patches import after_each_call, method_of
from loopscope.compat.releases import DeltaChannel, DeltaSnapshot, TranscriptChannel
from loopscope.model.channels import SENDS

Writes = Sequence[tuple[str, Any]]
_PREGELS_GLOBALS = vars(sys.modules[Pregel.__module__])
Wait = Future[None] | None  # what the graph is to wait for, if anything


class Observer(Protocol):
    """It must not raise. Only a future that it gives may."""

    def before_entering(self) -> Wait: ...
    def loaded(self) -> None: ...
    def checkpointed(self) -> None: ...
    def wrote(self, task_id: str, writes: Writes, *more: Any, **options: Any) -> None: ...
    def before_tasks(self) -> Wait: ...
    def leaving(self, error: BaseException | None) -> Wait: ...
    def left(self, error: BaseException | None) -> None: ...


def hear_of_loops(made: Callable[[Any], None]) -> None:
    """Every way to invoke a graph makes one loop, which then runs its steps. `made` must not raise."""
    for kind, observed in OBSERVED.items():
        method_of(kind, "__init__")
        for name, ours in (vars(_Observed) | vars(observed)).items():
            if inspect.isfunction(ours) and ours.__name__ == name:  # not Python 3.14's own __annotate_func__
                method_of(kind, name, is_async=inspect.iscoroutinefunction(ours))
    for kind in OBSERVED:
        after_each_call(kind, "__init__", made)


def hear_of_graphs(compiled: Callable[[Pregel], None]) -> None:
    after_each_call(Pregel, "validate", compiled)


class _HeardChunks(deque[Any]):
    hear: Callable[[Any], None]

    def popleft(self) -> Any:
        self.hear(chunk := super().popleft())
        return chunk


class LoopView:
    """What an observer may read of a loop."""

    def __init__(self, loop: Any) -> None:
        self._loop = loop
        self._observed = OBSERVED[type(loop)]
        self.is_async = isinstance(loop, AsyncPregelLoop)
        self.graph: Pregel = loop._migrate_checkpoint.__self__
        self.namespace = "|".join(loop.checkpoint_ns)
        self.config: dict[str, Any] = loop.config
        self.saver: Any = loop.checkpointer
        self.input: Any = loop.input
        self.is_nested = CONFIG_KEY_TASK_ID in loop.config["configurable"]
        self.context: Any = loop.config["configurable"][CONFIG_KEY_RUNTIME].context
        self.untracked = {key for key, spec in loop.specs.items() if isinstance(spec, UntrackedValue)}
        # A saver has these in pieces. Here each checkpoint gets the whole value.
        self._whole = {
            key for key, spec in loop.specs.items() if isinstance(spec, DeltaChannel | TranscriptChannel)
        }

    @property
    def root_checkpoint(self) -> str:
        """Of a subgraph: the root graph's checkpoint whose task it runs in."""
        return str(self.config["configurable"].get(CONFIG_KEY_CHECKPOINT_MAP, {}).get(""))

    def observe(self, observer: Observer) -> None:
        """Before the loop is entered."""
        self._loop.loopscope_observer = observer
        self._loop.__class__ = self._observed

    def listen(self, handler: BaseCallbackHandler, wrap: Callable[[Any], Any]) -> None:
        """Give the graph's tasks one more handler, and what `wrap` makes of their stream writer."""
        manager, place = self._loop.manager, self.config["configurable"]
        if handler not in manager.inheritable_handlers:  # a new list: the caller may hold the old one
            manager.inheritable_handlers = [*manager.inheritable_handlers, handler]
        runtime = place[CONFIG_KEY_RUNTIME]
        place[CONFIG_KEY_RUNTIME] = runtime.override(stream_writer=wrap(runtime.stream_writer))

    def listen_to_stream(self, hear: Callable[[Any], None]) -> bool:
        """`hear` is given each (namespace, mode, data) as the caller takes it. False under `invoke`."""
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        callers = [one.f_code.co_name for one in islice(frames, 16) if one.f_globals is _PREGELS_GLOBALS]
        queue = getattr(getattr(self._loop.stream, "__call__", None), "__self__", None)  # noqa: B004
        if {"invoke", "ainvoke"} & set(callers[:2]) or type(getattr(queue, "_queue", None)) is not deque:
            return False
        self._chunks = queue._queue = _HeardChunks(queue._queue)  # type: ignore[union-attr]
        self._chunks.hear = hear
        return True

    def unread_chunks(self) -> list[Any]:
        return list(self._chunks)

    @property
    def output(self) -> Any:
        """Once it is left, unless it failed."""
        return getattr(self._loop, "output", None)

    @property
    def checkpoint_id(self) -> str:
        return str(self._loop.checkpoint["id"])

    @property
    def metadata(self) -> dict[str, Any]:
        """LangGraph's own part. It has no source before a new thread's first checkpoint."""
        known = self._loop.checkpoint_metadata
        return {name: known[name] for name in ("source", "step", "parents") if name in known}

    @property
    def loaded_parent(self) -> str | None:
        config = self._loop.prev_checkpoint_config
        return config["configurable"].get("checkpoint_id") if config else None

    @property
    def is_done(self) -> bool:
        return bool(self._loop.status == "done")

    @property
    def is_out_of_steps(self) -> bool:
        return bool(self._loop.status == "out_of_steps")

    def checkpoint(self) -> dict[str, Any]:
        """With its live values."""
        return {**self._loop.checkpoint, "channel_values": dict(self._values())}

    def _values(self) -> Iterator[tuple[str, Any]]:
        channels, versions = self._loop.channels, self._loop.checkpoint["channel_versions"]
        for key in filter(channels.__contains__, versions):
            channel = channels[key]
            if key in self._whole:
                yield (
                    key,
                    DeltaSnapshot(channel.get()) if isinstance(channel, DeltaChannel) else channel.get(),
                )
            elif (value := channel.checkpoint()) is not MISSING:
                yield key, list(map(self._tracked, value)) if key == SENDS else value

    def _tracked(self, value: Any) -> Any:
        is_affected = self.untracked and isinstance(value, Send)
        return sanitize_untracked_values_in_send(value, self._loop.channels) if is_affected else value

    def tasks(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The ids and the nodes of the coming step's tasks."""
        tasks = {} if self.is_done else self._loop.tasks
        return tuple(tasks), tuple([f"{task.name}" for task in tasks.values()])

    def path_of(self, task_id: str) -> str:
        task = getattr(self._loop, "tasks", {}).get(task_id)
        return task_path_str(task.path) if task else ""

    def stored(self, writes: Writes) -> Writes:
        """Those that a saver would be given."""
        if not self.untracked:
            return writes
        return [(key, self._tracked(value)) for key, value in writes if key not in self.untracked]

    def loaded_writes(self) -> list[tuple[str, str, Any]]:
        return list(self._loop.checkpoint_pending_writes)


_Loop: Any = object  # the class that comes after the mixin


# Each method here passes on whatever it is given, and returns what the library's own does.


class _Observed(_Loop):
    loopscope_observer: Observer  # None once the loop is left
    loopscope_has_ticked = False

    def _first(self, *given: Any, **named: Any) -> Any:
        self.loopscope_observer.loaded()
        return super()._first(*given, **named)

    def _put_checkpoint(self, *given: Any, **named: Any) -> Any:
        result = super()._put_checkpoint(*given, **named)
        if observer := self.loopscope_observer:
            observer.checkpointed()
        return result

    def put_writes(self, *given: Any, **named: Any) -> Any:
        result = super().put_writes(*given, **named)
        if observer := self.loopscope_observer:  # a sync node may outlive its call
            observer.wrote(*given, **named)
        return result

    def tick(self, *given: Any, **named: Any) -> Any:
        self.loopscope_has_ticked = super().tick(*given, **named)
        return self.loopscope_has_ticked


def _wait_before_tasks(loop: _Observed) -> Wait:
    """The cache is asked between a tick and its tasks, and again for each call of a @task function."""
    has_ticked, loop.loopscope_has_ticked = loop.loopscope_has_ticked, False
    return loop.loopscope_observer.before_tasks() if has_ticked and loop.loopscope_observer else None


def _leave(loop: _Observed, error: BaseException | None) -> None:
    loop.loopscope_observer.left(error)
    # It holds this loop, which is to be freed as promptly as any other.
    loop.loopscope_observer = None  # type: ignore[assignment]


class ObservedSync(_Observed, SyncPregelLoop):
    def match_cached_writes(self, *given: Any, **named: Any) -> Any:
        if wait := _wait_before_tasks(self):
            wait.result()
        return super().match_cached_writes(*given, **named)

    def __enter__(self) -> Any:
        try:
            if wait := self.loopscope_observer.before_entering():
                wait.result()
            return super().__enter__()
        except BaseException as error:
            _leave(self, error)
            raise

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        try:
            try:
                if wait := self.loopscope_observer.leaving(error):
                    wait.result()
            finally:
                is_handled = super().__exit__(kind, error, traceback)
        except BaseException as raised:
            _leave(self, raised)
            raise
        _leave(self, None if is_handled else error)
        return is_handled


class ObservedAsync(_Observed, AsyncPregelLoop):
    """It awaits, so a paused call holds neither the event loop nor a thread."""

    async def amatch_cached_writes(self, *given: Any, **named: Any) -> Any:
        if wait := _wait_before_tasks(self):
            await asyncio.wrap_future(wait)
        return await super().amatch_cached_writes(*given, **named)

    async def __aenter__(self) -> Any:
        try:
            if wait := self.loopscope_observer.before_entering():
                await asyncio.wrap_future(wait)
            return await super().__aenter__()
        except BaseException as error:
            _leave(self, error)
            raise

    async def __aexit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        try:
            try:
                if wait := self.loopscope_observer.leaving(error):
                    await asyncio.wrap_future(wait)
            finally:
                is_handled = await super().__aexit__(kind, error, traceback)
        except BaseException as raised:
            _leave(self, raised)
            raise
        _leave(self, None if is_handled else error)
        return is_handled


OBSERVED: dict[Any, Any] = {SyncPregelLoop: ObservedSync, AsyncPregelLoop: ObservedAsync}
