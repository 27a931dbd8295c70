"""One of our own runs: its log, folded into checkpoints and writes, and the values that those refer to."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, CheckpointTuple

from loopscope.model.channels import INTERRUPT, RESUME, SENDS
from loopscope.model.journal import Failure, Output, WholeValues
from loopscope.model.spans import Ref, Span
from loopscope.model.steps import Step
from loopscope.model.storage import TREE, Address, Blob, PutCheckpoint, PutWrites
from loopscope.stores.database import Database
from loopscope.stores.decoders import Decoder
from loopscope.stores.own.log import CheckpointEntry, ResultsForgotten, RunLog, WritesEntry, number_of
from loopscope.stores.own.parts import Parts, parts_used_by, storable
from loopscope.stores.thread import READ_WITH_A_ROW, StoredThread, WriteRow
from loopscope.values.joiner import Joiner, joined
from loopscope.values.tree import blob_of, ref_of, unpack

Write = tuple[str, str, Ref]  # a task's path, a channel and a value


class OwnThread(StoredThread):
    """Owns what has been read of the log, and what waits for its next commit. Any thread may use it."""

    def __init__(self, database: Database, thread_id: str) -> None:
        super().__init__(database, thread_id)
        self.log = RunLog(database, thread_id)
        self.checkpoints: dict[str, CheckpointEntry] = {}
        self._lock = self.splitter.lock
        self._newest: dict[str, str] = {}  # by namespace
        self._writes: dict[str, dict[tuple[str, int], Write]] = defaultdict(dict)  # by task id and position
        self._whole: dict[str, dict[str, Ref]] = {}
        self._unasked: list[Step] = []
        self._records: list[Any] = []
        self._unsaved: list[Any] = []
        self._unsaved_parts: dict[bytes, bytes] = {}

    # Writing

    def take_parts(self, parts: Iterable[bytes]) -> None:
        with self._lock:
            self._unsaved_parts.update(self.parts.take(parts))

    def add(self, record: Any) -> None:
        """It is stored with the next commit."""
        with self._lock:
            self._unsaved.append(record)
            if type(record) is WholeValues:
                self._fold(record)

    def put(self, requests: Iterable[PutCheckpoint | PutWrites]) -> None:
        self.commit(list(map(self._entry, requests)))

    def forget_results(self, step: Step, task_ids: Sequence[str]) -> None:
        self.commit([ResultsForgotten(step.id, task_ids)])

    def commit(self, entries: Sequence[Any] = ()) -> None:
        """If it fails, those entries count for nothing, and all that waited goes on waiting."""
        with self._lock:
            for text in _texts_of(self._unsaved):  # the index has only what is a value
                self.splitter.link(storable(text))
            if records := [*_without_superseded(self._unsaved), *entries]:
                self.log.add(records, self._unsaved_parts)
                self._unsaved, self._unsaved_parts = [], {}
            for entry in entries:
                self._fold(entry)

    def _entry(self, request: PutCheckpoint | PutWrites) -> CheckpointEntry | WritesEntry:
        if isinstance(request, PutCheckpoint):
            packed, place = self.splitter.checkpoint(request.checkpoint).data, request.parent
            return CheckpointEntry(
                request.id, place.namespace, place.checkpoint_id, request.metadata, packed.decode("latin-1")
            )
        writes = [(one.channel, ref_of(self.splitter.of_blob(one.value))) for one in request.writes]
        return WritesEntry(request.address.checkpoint_id or "", request.task_id, request.task_path, writes)

    def _fold(self, entry: Any) -> None:
        match entry:
            case CheckpointEntry(id, namespace, parent, metadata):
                self.checkpoints[id] = entry
                self._newest[namespace] = max(id, self._newest.get(namespace, ""))
                self._unasked.append(Step.from_metadata(id, namespace, parent, metadata))
            case WritesEntry():
                self._fold_writes(entry)
            case ResultsForgotten(checkpoint_id, task_ids):
                self._writes[checkpoint_id] = {
                    key: write
                    for key, write in self._writes[checkpoint_id].items()
                    if key[0] not in task_ids or write[1] in (RESUME, INTERRUPT)
                }
            case WholeValues(checkpoint_id, values):
                self._whole[checkpoint_id] = values
            case _:
                self._records.append(entry)

    def _fold_writes(self, entry: WritesEntry) -> None:
        """As LangGraph's savers do, except that a task's newest answers always count."""
        known = self._writes[entry.checkpoint_id]
        replaces = all(channel in WRITES_IDX_MAP for channel, _ in entry.writes)
        for position, (channel, value) in enumerate(entry.writes):
            key = entry.task_id, WRITES_IDX_MAP.get(channel, position)
            if replaces or channel == RESUME or key not in known:
                known[key] = entry.path, channel, value

    # Reading

    def read_log(self) -> None:
        with self._lock:
            for entry in self.log.new_entries():
                self._fold(entry)

    def new_steps(self, known: Container[str]) -> list[Step]:
        with self._lock:
            self.read_log()
            steps, self._unasked = self._unasked, []
        return sorted((step for step in steps if step.id not in known), key=lambda step: step.id)

    def new_records(self) -> list[Any]:
        with self._lock:
            records, self._records = self._records, []
        return records

    def find(self, address: Address) -> CheckpointEntry | None:
        entry = self.checkpoints.get(address.checkpoint_id or self._newest.get(address.namespace, ""))
        return entry if entry and entry.namespace == address.namespace else None

    def writes_at(self, checkpoint_id: str) -> list[tuple[str, str, str, Ref]]:
        """Path, task id, channel and value, in the order in which LangGraph applies them."""
        with self._lock:
            found = sorted((write[0], *key, *write[1:]) for key, write in self._at(checkpoint_id))
        return [(path, task_id, channel, value) for path, task_id, _, channel, value in found]

    def _at(self, checkpoint_id: str) -> list[tuple[tuple[str, int], Write]]:
        return list(self._writes.get(checkpoint_id, {}).items())

    def saver(self, decoder: Decoder) -> BaseCheckpointSaver[str]:
        return _Reader(self, decoder)

    def task_paths(self, checkpoint_id: str) -> set[str]:
        return {path for _, (path, _, _) in self._at(checkpoint_id)}

    def metadata(self, step: Step) -> dict[str, Any]:
        return self.checkpoints[step.id].metadata

    def writes(self, step: Step) -> list[WriteRow]:
        return [self._row(key[0], *write) for key, write in sorted(self._at(step.id))]

    def _row(self, task_id: str, path: str, channel: str, value: Ref) -> WriteRow:
        if channel not in READ_WITH_A_ROW:
            return WriteRow(task_id, path, channel, TREE, None)
        # A Send may carry the whole state, which is quick to read only as the parts that it shares.
        blob = blob_of(value) if channel == SENDS else joined(self.parts, blob_of(value))
        return WriteRow(task_id, path, channel, blob.kind, blob.data)

    def steps_that_wrote(self, namespace: str, channel: str) -> list[str]:
        ids = (entry.id for entry in list(self.checkpoints.values()) if entry.namespace == namespace)
        return sorted((id for id in ids if any(one[1] == channel for _, one in self._at(id))), reverse=True)

    def whole_values(self, step: Step, saver: BaseCheckpointSaver[str]) -> dict[str, Any]:
        known = self._whole.get(step.id, {})
        return {key: saver.serde.loads_typed((TREE, blob_of(ref).data)) for key, ref in known.items()}

    def channel_refs(self, step: Step) -> dict[str, Ref] | None:
        """The value of each channel, unread. None if the checkpoint is not stored as a link for each."""
        stored = unpack(blob_in(self.checkpoints[step.id]).data)
        if type(stored) is not dict:
            return None
        refs = {key: ref_of(link) for key, link in stored["channel_values"].items()}
        refs |= self._whole.get(step.id, {})
        written = (key for key in step.delta_keys if key in stored["channel_versions"])
        return refs if all(key in refs for key in written) else None

    def whole_journal(self) -> tuple[list[Any], list[bytes]]:
        entries = RunLog(self.database, self.id).new_entries()
        records = [
            one for one in entries if type(one) not in (CheckpointEntry, WritesEntry, ResultsForgotten)
        ]
        return records, parts_used_by(self.database, number_of(self.database, self.id))


def blob_in(entry: CheckpointEntry) -> Blob:
    return Blob(TREE, entry.packed.encode("latin-1"))


def _without_superseded(records: list[Any]) -> list[Any]:
    """A span that has ended by the time of a commit need not be stored as it began."""
    newest = {record.id: record for record in records if isinstance(record, Span)}
    return [record for record in records if not isinstance(record, Span) or newest[record.id] is record]


def _texts_of(records: list[Any]) -> list[str]:
    names = {record.name for record in records if isinstance(record, Span)}
    said = [
        *(record.text for record in records if type(record) is Output),
        *(record.summary for record in records if type(record) is Failure),
        *(record.error for record in records if isinstance(record, Span) and record.error),
    ]
    return [*names, *["\n".join(said)] * bool(said)]


class _Serde:
    def __init__(self, parts: Parts, decoder: Decoder) -> None:
        self._joiner = Joiner(parts, decoder)
        self._decoder = decoder

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return self._joiner.read(data[1]) if data[0] == TREE else self._decoder.loads_typed(data)

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return self._decoder.dumps_typed(obj)


class _Reader(BaseCheckpointSaver[str]):
    def __init__(self, thread: OwnThread, decoder: Decoder) -> None:
        super().__init__(serde=_Serde(thread.parts, decoder))
        self._thread = thread

    def get_tuple(self, config: Any) -> CheckpointTuple | None:
        thread, read = self._thread, self.serde.loads_typed
        if (entry := thread.find(Address.of(config))) is None:
            return None
        metadata: Any = entry.metadata
        return CheckpointTuple(
            Address(thread.id, entry.namespace, entry.id).config,
            read((TREE, blob_in(entry).data)),
            metadata,
            Address(thread.id, entry.namespace, entry.parent).config if entry.parent else None,
            [(id, key, read((TREE, blob_of(ref).data))) for _, id, key, ref in thread.writes_at(entry.id)],
        )
