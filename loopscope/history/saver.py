"""What Loopscope adds to LangGraph's own SQLite and Postgres savers."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from loopscope.internals import ERROR
from loopscope.redaction import is_secret_name, redact


class SaveListener(Protocol):
    def checkpoint_saved(self, config: RunnableConfig, checkpoint_id: str, metadata: Any) -> None: ...
    def writes_saved(self, task_id: str) -> None: ...
    def save_failed(self, error: Exception) -> None: ...


def address(thread_id: str, namespace: str = "", checkpoint_id: str | None = None) -> RunnableConfig:
    place = {"thread_id": thread_id, "checkpoint_ns": namespace}
    return {"configurable": {**place, "checkpoint_id": checkpoint_id} if checkpoint_id else place}


class RunSaver(BaseCheckpointSaver[str]):
    """Mixed into a sync saver: serves async graphs too, reports each save, and stores no keys."""

    listener: SaveListener | None = None

    def put(
        self, config: RunnableConfig, checkpoint: Any, metadata: Any, new_versions: Any
    ) -> RunnableConfig:
        # LangGraph copies every string in the config into the checkpoint's metadata.
        clean: RunnableConfig = {
            "configurable": _without_keys(config["configurable"]),
            "metadata": _without_keys(config.get("metadata", {})),
        }
        with self._reporting_failure():
            saved = super().put(clean, checkpoint, metadata, new_versions)
        if self.listener:
            self.listener.checkpoint_saved(clean, checkpoint["id"], {**clean["metadata"], **metadata})
        return saved

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # Errors are stored as their repr, and a provider's error can quote the key it refused.
        writes = [
            (name, redact(repr(v)) if isinstance(v, BaseException) and name == ERROR else v)
            for name, v in writes
        ]
        with self._reporting_failure():
            super().put_writes(config, writes, task_id, task_path)
        if self.listener:
            self.listener.writes_saved(task_id)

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


_ADDRESS_KEYS = {"thread_id", "checkpoint_ns", "checkpoint_id"}


def _without_keys(settings: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in settings.items()
        if name in _ADDRESS_KEYS or not isinstance(value, str) or not _is_key(name, value)
    }


def _is_key(name: str, value: str) -> bool:
    # LangGraph's own entries are on every checkpoint; scanning the environment for each would be slow.
    return not name.startswith(("langgraph_", "ls_", "lc_")) and (
        is_secret_name(name) or redact(value) != value
    )
