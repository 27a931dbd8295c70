"""Answers a runtime's store requests from one of our runs. The user's objects stay bytes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from loopscope.model.events import NewValues, StreamEvent
from loopscope.model.storage import (
    TREE,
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
from loopscope.stores.own.log import CheckpointEntry
from loopscope.stores.own.runs import RunInfo, save_run
from loopscope.stores.own.thread import OwnThread, blob_in
from loopscope.values.joiner import joined
from loopscope.values.tree import blob_of, pack, unpack


class StoreService:
    """It is a Listener."""

    def __init__(self, thread: OwnThread) -> None:
        self._thread = thread
        self._others: dict[str, StoreService] = {}

    def hear(self, event: StreamEvent) -> None:
        if isinstance(event, NewValues):
            self._thread.take_parts(event.parts)

    def serve(self, request: StoreRequest) -> Any:
        place = request.parent if isinstance(request, PutCheckpoint) else request.address
        if place.thread_id != self._thread.id:
            return self._serve_another(place.thread_id, request)
        match request:
            case ReadCheckpoint(address):
                entry = self._thread.find(address)
                return entry and self._stored(entry)
            case ListCheckpoints():
                return list(map(self._stored, islice(self._listed(request), request.limit)))
            case ReadDeltas(address, channels):
                return {channel: self._deltas(address, channel) for channel in channels}
            case PutCheckpoint() | PutWrites():
                return self._thread.put([request])

    def _serve_another(self, thread_id: str, request: StoreRequest) -> Any:
        """A node has passed its checkpointer on to a graph, with another thread id. That is another run."""
        if thread_id not in self._others:
            save_run(self._thread.database, RunInfo(thread_id, thread_id, stepped=True), only_if_new=True)
            self._others[thread_id] = StoreService(OwnThread(self._thread.database, thread_id))
        other = self._others[thread_id]
        other._thread.read_log()
        if isinstance(request, PutCheckpoint):
            request = replace(request, checkpoint=self._whole(request.checkpoint))
        elif isinstance(request, PutWrites):
            writes = [replace(one, value=self._whole(one.value)) for one in request.writes]
            request = replace(request, writes=writes)
        return other.serve(request)

    def _listed(self, request: ListCheckpoints) -> Iterator[CheckpointEntry]:
        address, wanted = request.address, (request.filter or {}).items()
        for id, entry in sorted(self._thread.checkpoints.items(), reverse=True):
            is_there = entry.namespace == address.namespace and address.checkpoint_id in (None, id)
            is_earlier = request.before is None or id < request.before
            if is_there and is_earlier and all(entry.metadata.get(name) == one for name, one in wanted):
                yield entry

    def _stored(self, entry: CheckpointEntry) -> StoredCheckpoint:
        place = Address(self._thread.id, entry.namespace, entry.id)
        parent = replace(place, checkpoint_id=entry.parent) if entry.parent else None
        return StoredCheckpoint(
            place, parent, self._whole(blob_in(entry)), entry.metadata, self._writes(entry)
        )

    def _deltas(self, address: Address, channel: str) -> StoredDeltas:
        batches: list[list[StoredWrite]] = []
        entry, seed = self._thread.find(address), None
        while entry and not seed and (entry := self._thread.checkpoints.get(entry.parent or "")):
            batches.append(self._writes(entry, channel))
            if link := unpack(blob_in(entry).data)["channel_values"].get(channel):
                seed = self._whole(Blob(TREE, pack(link)))
        return StoredDeltas(seed, [write for batch in reversed(batches) for write in batch])

    def _writes(self, entry: CheckpointEntry, only: str | None = None) -> list[StoredWrite]:
        return [
            StoredWrite(task_id, channel, self._whole(blob_of(value)))
            for _, task_id, channel, value in self._thread.writes_at(entry.id)
            if only in (None, channel)
        ]

    def _whole(self, blob: Blob) -> Blob:
        return joined(self._thread.parts, blob)
