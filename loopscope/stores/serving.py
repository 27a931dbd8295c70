"""Answers a runtime's store requests from a database. The user's objects stay the bytes that they came as."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol

from loopscope.records.channels import RESUME
from loopscope.records.events import StreamEvent
from loopscope.records.storage import (
    Address,
    Blob,
    ListCheckpoints,
    PutCheckpoint,
    PutWrites,
    ReadCheckpoint,
    ReadDeltas,
    StoredCheckpoint,
    StoredDeltas,
    StoredWrite,
    StoreRequest,
)
from loopscope.stores.database import Database
from loopscope.stores.decoding import OpaqueDecoder


class _WholeCheckpoint(dict[str, str]):
    """For a saver that reads only the id of a checkpoint before it serialises it."""

    def __init__(self, request: PutCheckpoint) -> None:
        super().__init__(id=request.id)
        self.blob = request.checkpoint


class _Passing(OpaqueDecoder):
    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        blob = obj.blob if isinstance(obj, _WholeCheckpoint) else obj
        return (blob.kind, blob.data) if isinstance(blob, Blob) else super().dumps_typed(obj)


class StoreService:
    """Owns the saver through which a run's checkpoints and writes reach the database. It is a Listener."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._saver = database.saver(_Passing())
        self._newest: PutCheckpoint | None = None

    def just_stored(self, address: Address, serde: SerializerProtocol) -> CheckpointTuple | None:
        """A scratch database's newest checkpoint, without its writes and without a query. Otherwise None."""
        put = self._newest
        if put is None or address != replace(put.parent, checkpoint_id=put.id):
            return None
        checkpoint = serde.loads_typed((put.checkpoint.kind, put.checkpoint.data))
        metadata: Any = put.metadata
        parent = put.parent.config if put.parent.checkpoint_id else None
        return CheckpointTuple(address.config, checkpoint, metadata, parent)

    def hear(self, event: StreamEvent) -> None:
        """A command that opens no stream has no events."""

    def serve(self, request: StoreRequest) -> Any:
        saver = self._saver
        with self._database.explaining():
            match request:
                case ReadCheckpoint(address):
                    saved = saver.get_tuple(address.config)
                    return saved and self._stored(saved)
                case ListCheckpoints(address, before, limit, wanted):
                    later = Address(address.thread_id, address.namespace, before).config if before else None
                    found = saver.list(address.config, before=later, limit=limit, filter=wanted)
                    return list(map(self._stored, found))
                case ReadDeltas(address, channels):
                    past = saver.get_delta_channel_history(config=address.config, channels=channels)
                    return {channel: self._deltas(one) for channel, one in past.items()}
                case PutCheckpoint():
                    self._newest = request if self._database.is_scratch else None
                    return self._database.store_at(request.id, partial(self._put, request))
                case PutWrites():
                    checkpoint_id = request.address.checkpoint_id or ""
                    return self._database.store_at(checkpoint_id, partial(self._put_writes, request))

    def _put(self, request: PutCheckpoint) -> None:
        blob, metadata = request.checkpoint, request.metadata
        checkpoint: Any = _WholeCheckpoint(request)
        if self._database.splits_checkpoints:
            checkpoint = self._saver.serde.loads_typed((blob.kind, blob.data))
        # An attached program does not say which are new. The saver skips those that it has.
        versions = request.new_versions or checkpoint.get("channel_versions", {})
        self._saver.put(request.parent.config, checkpoint, metadata, versions)  # type: ignore[arg-type]

    def _put_writes(self, request: PutWrites) -> None:
        writes = [(write.channel, write.value) for write in request.writes]
        # Among a task's results, a saver would keep the old list of answers, without the last one.
        answers = [write for write in writes if write[0] == RESUME][-1:]
        for batch in filter(None, (answers, writes)):
            self._saver.put_writes(request.address.config, batch, request.task_id, request.task_path)

    def _stored(self, saved: CheckpointTuple) -> StoredCheckpoint:
        parent = Address.of(saved.parent_config) if saved.parent_config else None
        parts = self._blob(saved.checkpoint), dict(saved.metadata), self._writes(saved.pending_writes or ())
        return StoredCheckpoint(Address.of(saved.config), parent, *parts)

    def _deltas(self, past: Mapping[str, Any]) -> StoredDeltas:
        return StoredDeltas(
            self._blob(past["seed"]) if "seed" in past else None, self._writes(past["writes"])
        )

    def _writes(self, writes: Iterable[tuple[str, str, Any]]) -> list[StoredWrite]:
        return [StoredWrite(task_id, channel, self._blob(value)) for task_id, channel, value in writes]

    def _blob(self, value: Any) -> Blob:
        return Blob(*self._saver.serde.dumps_typed(value))
