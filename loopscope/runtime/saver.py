"""The checkpointer that a graph runs with. It serialises, and the host stores."""

import asyncio
import random
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    CheckpointTuple,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.pregel import Pregel

from loopscope.compat.internals import allow_state_types
from loopscope.model.channels import ERROR
from loopscope.model.errors import text_of
from loopscope.model.listener import Listener
from loopscope.model.storage import (
    Address,
    Blob,
    ListCheckpoints,
    PutCheckpoint,
    PutWrites,
    ReadCheckpoint,
    ReadDeltas,
    StoredCheckpoint,
    StoredWrite,
)
from loopscope.privacy.policy import hide
from loopscope.values.secret_settings import KeyFilter

Writes = Sequence[tuple[str, Any]]
_VERSIONS = random.Random()  # of its own, because a node may seed the shared one


class HostSaver(BaseCheckpointSaver[str]):
    """Owns the serializer for one graph's types. It serves async graphs too, and sends no keys."""

    def __init__(self, host: Listener, graph: Pregel) -> None:
        super().__init__()
        self._host = host
        self._keys = KeyFilter()
        allow_state_types(self, graph)

    def read(self, address: Address) -> CheckpointTuple | None:
        stored = self._host.serve(ReadCheckpoint(address))
        return stored and self._loaded(stored)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.read(Address.of(config))

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        before = get_checkpoint_id(options["before"]) if options.get("before") else None
        request = ListCheckpoints(Address.of(config), before, options.get("limit"), options.get("filter"))
        return map(self._loaded, self._host.serve(request))

    def get_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Any:
        found: dict[str, Any] = {}
        for channel, past in self._host.serve(ReadDeltas(Address.of(config), [*channels])).items():
            seed = {"seed": self.value(past.seed)} if past.seed else {}
            found[channel] = {**seed, "writes": [self._write(write) for write in past.writes]}
        return found

    def put(
        self, config: RunnableConfig, checkpoint: Any, metadata: Any, new_versions: Any
    ) -> RunnableConfig:
        parent, id = Address.of(config), checkpoint["id"]
        kept = self._keys.without_keys(get_checkpoint_metadata(config, metadata))
        self._host.serve(PutCheckpoint(parent, id, self.checkpoint_blob(checkpoint), kept))
        return Address(parent.thread_id, parent.namespace, id).config

    def checkpoint_blob(self, checkpoint: Any) -> Blob:
        return self.blob(checkpoint)

    def write_blob(self, value: Any) -> Blob:
        return self.blob(value)

    def put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        stored = []
        for channel, value in writes:
            # Errors are stored as their repr, and a provider's error can quote the key it refused.
            is_error = channel == ERROR and isinstance(value, BaseException)
            blob = self.write_blob(hide(text_of(value, repr)) if is_error else value)
            stored.append(StoredWrite(task_id, channel, blob))
        self._host.serve(PutWrites(Address.of(config), task_id, task_path, stored))

    def get_next_version(self, current: str | None, channel: None) -> str:
        """In the form that LangGraph's SQL savers use. The random part keeps branches apart."""
        count = int(str(current or 0).partition(".")[0]) + 1
        return f"{count:032}.{_VERSIONS.random():016}"

    def blob(self, value: Any) -> Blob:
        kind, data = self.serde.dumps_typed(value)
        return Blob(kind, bytes(data))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for saved in await asyncio.to_thread(lambda: [*self.list(config, **options)]):
            yield saved

    async def aput(
        self, config: RunnableConfig, checkpoint: Any, metadata: Any, new_versions: Any
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def aget_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Any:
        return await asyncio.to_thread(self.get_delta_channel_history, config=config, channels=channels)

    def _loaded(self, stored: StoredCheckpoint) -> CheckpointTuple:
        metadata: Any = stored.metadata
        parent, writes = (
            stored.parent.config if stored.parent else None,
            [self._write(one) for one in stored.writes],
        )
        return CheckpointTuple(stored.address.config, self.value(stored.checkpoint), metadata, parent, writes)

    def _write(self, write: StoredWrite) -> tuple[str, str, Any]:
        return write.task_id, write.channel, self.value(write.value)

    def value(self, blob: Blob) -> Any:
        return self.serde.loads_typed((blob.kind, blob.data))
