"""Watches the loop that runs one call of a graph or subgraph, and changes nothing that the call is given.

Adding a saver or a thread id would show: to nodes, in debug events, and in what can be serialised. The loop
has every checkpoint's id, channels and writes whether or not it has a saver, and whatever its durability.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

from langchain_core.callbacks import BaseCallbackHandler
from langgraph._internal._constants import CONFIG_KEY_CHECKPOINT_MAP, CONFIG_KEY_RUNTIME, CONFIG_KEY_TASK_ID
from langgraph._internal._typing import MISSING
from langgraph.channels import UntrackedValue
from langgraph.pregel import Pregel
from langgraph.pregel._algo import sanitize_untracked_values_in_send, task_path_str
from langgraph.pregel._loop import AsyncPregelLoop, SyncPregelLoop
from langgraph.types import Send

from loopscope.compat.releases import DeltaChannel, DeltaSnapshot, TranscriptChannel
from loopscope.records.channels import SENDS

Writes = Sequence[tuple[str, Any]]
Wait = Future[None] | None  # what the graph is to wait for, if anything


class Observer(Protocol):
    """It must not raise. Only a future that it gives may."""

    def loaded(self) -> None: ...
    def checkpointed(self) -> None: ...
    def wrote(self, task_id: str, writes: Writes) -> None: ...
    def before_tasks(self) -> Wait: ...
    def leaving(self, error: BaseException | None) -> Wait: ...
    def left(self, error: BaseException | None) -> None: ...


def is_nested(options: dict[str, Any]) -> bool:
    """From a loop's arguments, as is the next."""
    return CONFIG_KEY_TASK_ID in options["config"]["configurable"]


def root_checkpoint(options: dict[str, Any]) -> str:
    """Of a subgraph: the root graph's checkpoint whose task it runs in."""
    return str(options["config"]["configurable"].get(CONFIG_KEY_CHECKPOINT_MAP, {}).get(""))


class LoopView:
    """What an observer may read of a loop."""

    def __init__(self, loop: Any) -> None:
        self._loop = loop
        self.is_async = isinstance(loop, AsyncPregelLoop)
        self.graph: Pregel = loop._migrate_checkpoint.__self__
        self.namespace = "|".join(loop.checkpoint_ns)
        self.config: dict[str, Any] = loop.config
        self.has_saver = bool(loop.checkpointer)
        self.context: Any = loop.config["configurable"][CONFIG_KEY_RUNTIME].context
        self._untracked = {key for key, spec in loop.specs.items() if isinstance(spec, UntrackedValue)}
        # A saver has these in pieces. Here each checkpoint gets the whole value.
        self._whole = {
            key for key, spec in loop.specs.items() if isinstance(spec, DeltaChannel | TranscriptChannel)
        }

    def listen(self, handler: BaseCallbackHandler, wrap: Callable[[Any], Any]) -> None:
        """Give the graph's tasks one more handler, and what `wrap` makes of their stream writer."""
        manager, place = self._loop.manager, self.config["configurable"]
        if handler not in manager.inheritable_handlers:  # a new list: the caller may hold the old one
            manager.inheritable_handlers = [*manager.inheritable_handlers, handler]
        runtime = place[CONFIG_KEY_RUNTIME]
        place[CONFIG_KEY_RUNTIME] = runtime.override(stream_writer=wrap(runtime.stream_writer))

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
        is_affected = self._untracked and isinstance(value, Send)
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
        if not self._untracked:
            return writes
        return [(key, self._tracked(value)) for key, value in writes if key not in self._untracked]

    def loaded_writes(self) -> list[tuple[str, str, Any]]:
        return list(self._loop.checkpoint_pending_writes)


_Loop: Any = object  # the class that comes after the mixin


class _Observed(_Loop):
    observer: Observer  # None once the loop is left
    _has_ticked = False

    def _first(self, **options: Any) -> Any:
        self.observer.loaded()
        return super()._first(**options)

    def _put_checkpoint(self, metadata: Any) -> None:
        is_new = metadata is not self.checkpoint_metadata  # durability="exit" puts the last one again
        super()._put_checkpoint(metadata)
        if is_new:
            self.observer.checkpointed()

    def put_writes(self, task_id: str, writes: Writes, **options: Any) -> None:
        super().put_writes(task_id, writes, **options)
        if self.observer:  # a sync node may outlive its call
            self.observer.wrote(task_id, writes)

    def tick(self) -> Any:
        self._has_ticked = super().tick()
        return self._has_ticked

    def _wait_before_tasks(self) -> Wait:
        """The cache is asked between a tick and its tasks, and again for each call of a @task function."""
        has_ticked, self._has_ticked = self._has_ticked, False
        return self.observer.before_tasks() if has_ticked else None

    def _leave(self, error: BaseException | None) -> None:
        self.observer.left(error)
        # It holds this loop, which is to be freed as promptly as any other.
        self.observer = None  # type: ignore[assignment]


class ObservedSync(_Observed, SyncPregelLoop):
    def match_cached_writes(self) -> Any:
        if wait := self._wait_before_tasks():
            wait.result()
        return super().match_cached_writes()

    def __enter__(self) -> Any:
        try:
            return super().__enter__()
        except BaseException as error:
            self._leave(error)
            raise

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        try:
            try:
                if wait := self.observer.leaving(error):
                    wait.result()
            finally:
                is_handled = super().__exit__(kind, error, traceback)
        except BaseException as raised:
            self._leave(raised)
            raise
        self._leave(None if is_handled else error)
        return is_handled


class ObservedAsync(_Observed, AsyncPregelLoop):
    """It awaits, so a paused call holds neither the event loop nor a thread."""

    async def amatch_cached_writes(self) -> Any:
        if wait := self._wait_before_tasks():
            await asyncio.wrap_future(wait)
        return await super().amatch_cached_writes()

    async def __aenter__(self) -> Any:
        try:
            return await super().__aenter__()
        except BaseException as error:
            self._leave(error)
            raise

    async def __aexit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        try:
            try:
                if wait := self.observer.leaving(error):
                    await asyncio.wrap_future(wait)
            finally:
                is_handled = await super().__aexit__(kind, error, traceback)
        except BaseException as raised:
            self._leave(raised)
            raise
        self._leave(None if is_handled else error)
        return is_handled


OBSERVED: dict[Any, Any] = {SyncPregelLoop: ObservedSync, AsyncPregelLoop: ObservedAsync}
