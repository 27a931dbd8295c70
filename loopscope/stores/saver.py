"""What Loopscope adds to LangGraph's own SQLite and Postgres savers."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Protocol

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from loopscope.records.channels import ERROR, RESUME
from loopscope.records.errors import text_of
from loopscope.values.redaction import is_secret, redact

_ADDRESS_KEYS = {"thread_id", "checkpoint_ns", "checkpoint_id"}


Read = Callable[[RunnableConfig], CheckpointTuple | None]


class SaveListener(Protocol):
    def graph_entered(self, config: RunnableConfig) -> None: ...
    def load(self, config: RunnableConfig, read: Read) -> CheckpointTuple | None: ...
    def checkpoint_saved(self, config: RunnableConfig, checkpoint_id: str, metadata: Any) -> None: ...
    def writes_saved(
        self, config: RunnableConfig, task_id: str, writes: Sequence[tuple[str, Any]]
    ) -> None: ...
    def save_failed(self, error: Exception) -> None: ...
    def wants_checkpoints(self) -> bool: ...
    def wants_writes(self, task_id: str, task_path: str) -> bool: ...


def address(thread_id: str, namespace: str = "", checkpoint_id: str | None = None) -> RunnableConfig:
    place = {"thread_id": thread_id, "checkpoint_ns": namespace}
    return {"configurable": {**place, "checkpoint_id": checkpoint_id} if checkpoint_id else place}


class RunSaver(BaseCheckpointSaver[str]):
    """Mixed into a sync saver: serves async graphs too, reports each save, and stores no keys."""

    listener: SaveListener | None = None

    # Each graph and subgraph of a stream begins with one of these two reads.

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if self.listener is None:
            return super().get_tuple(config)
        self.listener.graph_entered(config)
        return self.listener.load(config, super().get_tuple)

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        if self.listener and config:
            self.listener.graph_entered(config)
        return super().list(config, **options)

    def put(
        self, config: RunnableConfig, checkpoint: Any, metadata: Any, new_versions: Any
    ) -> RunnableConfig:
        if self.listener and not self.listener.wants_checkpoints():
            place = config["configurable"]
            return address(place["thread_id"], place["checkpoint_ns"], checkpoint["id"])
        # LangGraph copies every string in the config into the checkpoint's metadata.
        clean: RunnableConfig = {
            "configurable": self._without_keys(config["configurable"]),
            "metadata": self._without_keys(config.get("metadata", {})),
        }
        with self._reporting_failure():
            saved = super().put(clean, checkpoint, self._without_keys(metadata), new_versions)
        if self.listener:
            self.listener.checkpoint_saved(clean, checkpoint["id"], {**clean["metadata"], **metadata})
        return saved

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # Closing a paused async run cancels its tasks, and reopening it must not show that as a failure.
        cancelled = any(name == ERROR and isinstance(value, asyncio.CancelledError) for name, value in writes)
        if cancelled or (self.listener and not self.listener.wants_writes(task_id, task_path)):
            writes = [(name, value) for name, value in writes if name == RESUME]
        # Errors are stored as their repr, and a provider's error can quote the key it refused.
        writes = [
            (name, redact(text_of(v, repr)) if isinstance(v, BaseException) and name == ERROR else v)
            for name, v in writes
        ]
        answers = [(name, value) for name, value in writes if name == RESUME]
        with self._reporting_failure():
            if answers:  # among a task's results, a saver would keep the old list, without the last answer
                super().put_writes(config, answers[-1:], task_id, task_path)
            super().put_writes(config, writes, task_id, task_path)
        if self.listener:
            self.listener.writes_saved(config, task_id, writes)

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.listener:
                self.listener.save_failed(error)
            raise

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for saved in await asyncio.to_thread(lambda: list(self.list(config, **options))):
            yield saved

    async def aput(
        self, config: RunnableConfig, checkpoint: Any, metadata: Any, new_versions: Any
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def aget_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Any:
        return await asyncio.to_thread(self.get_delta_channel_history, config=config, channels=channels)

    def _without_keys(self, settings: Any) -> Any:
        return {name: value for name, value in settings.items() if not self._is_key(name, value)}

    def _is_key(self, name: str, value: Any) -> bool:
        if not isinstance(value, str) or name in _ADDRESS_KEYS or name.startswith("__"):
            return False
        # The same entries come with every checkpoint, and is_secret() scans the whole environment.
        if (name, value) not in self._verdicts:
            self._verdicts[name, value] = is_secret(name, value)
        return self._verdicts[name, value]

    @cached_property
    def _verdicts(self) -> dict[tuple[str, str], bool]:
        return {}
