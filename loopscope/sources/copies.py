"""Copies a thread into the user's own runs: another program's, their own, or one of an older format."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP

from loopscope.analysis.findings import Findings
from loopscope.history.history import History
from loopscope.model.channels import ERROR
from loopscope.model.errors import StorageError
from loopscope.model.journal import Ended
from loopscope.model.storage import Address, Blob, PutCheckpoint, PutWrites, StoredWrite
from loopscope.privacy.policy import hide
from loopscope.sources.histories import complete
from loopscope.sources.summary import SummaryKeeper
from loopscope.stores.database import Database
from loopscope.stores.decoders import OpaqueDecoder
from loopscope.stores.own.deletion import delete_run
from loopscope.stores.own.runs import RunInfo, mark_stepped, save_run
from loopscope.values.secret_settings import KeyFilter

Classes = Callable[[list[tuple[str, str]]], list[str]]  # of (module, name) pairs, those that are not data
Progress = Callable[[float], object]
_IN_ONE_COMMIT = 50  # checkpoints and batches of writes


def copy_thread(
    source: History, database: Database, run: RunInfo, not_data: Classes, progress: Progress = lambda _: None
) -> None:
    """Under the run's thread id, to go on with. A copy that fails leaves nothing.

    Running the copy builds whatever its blobs name, so they may name only data types of the loaded graph.
    """
    decoder = OpaqueDecoder()
    try:
        store_copy(source, database, replace(run, stepped=False), decoder, progress)  # and so is not listed
        if refused := not_data(sorted(decoder.classes)):
            raise StorageError(
                f"This thread holds a {refused[0]}, which is not a data type of the loaded "
                "graph. Load the graph that wrote the thread, then copy it again."
            )
        mark_stepped(database, run.thread_id)
    except Exception as error:
        delete_run(database, run.thread_id)
        if isinstance(error, StorageError):
            raise
        raise StorageError(
            f"A checkpoint of this thread cannot be decoded, so nothing was copied: {error}"
        ) from None


def store_copy(
    source: History,
    database: Database,
    run: RunInfo,
    decoder: OpaqueDecoder,
    progress: Progress,
) -> None:
    """With every checkpoint, write and record, a call tree and a summary."""
    with source.database.explaining():
        save_run(database, run)
        copy = History(database, run.thread_id)
        requests = stored_requests(source, decoder, progress)
        while batch := list(islice(requests, _IN_ONE_COMMIT)):
            copy.own.put(batch)
        records, parts = source.stored.whole_journal()
    copy.refresh()
    if source.shape:
        copy.use_shape(source.shape)
    copy.own.take_parts(parts)
    for record in records:
        copy.journal.add(record)
    if not copy.journal.turns:
        for span in complete(copy, run):
            copy.own.add(span)
    elif copy.journal.spans.open:  # the original may go on, and this copy does not
        copy.journal.add(Ended("waiting", copy.journal.elapsed()))
    copy.journal.flush()
    SummaryKeeper(copy, Findings(copy)).save(run)


def stored_requests(
    source: History, decoder: OpaqueDecoder, progress: Progress
) -> Iterator[PutCheckpoint | PutWrites]:
    """What would store the thread again, with each value as LangGraph serialised it."""
    reader, keys, steps = source.stored.saver(decoder), KeyFilter(), list(source.order)

    def blob(value: Any) -> Blob:
        return value if isinstance(value, Blob) else Blob(*decoder.dumps_typed(value))

    for done, step in enumerate(steps):
        saved = reader.get_tuple((place := source.address(step)).config)
        if saved is None:  # pruned by its owner since it was listed
            continue
        parent = Address(source.thread_id, step.namespace, step.parent)
        yield PutCheckpoint(parent, step.id, blob(saved.checkpoint), keys.without_keys(saved.metadata))
        paths = dict(sorted((row.task_id, row.task_path) for row in source.stored.writes(step)))
        by_task: dict[str, list[StoredWrite]] = defaultdict(list)
        for task_id, channel, value in saved.pending_writes or ():
            # An error is stored as its repr, and a provider's can quote the key that it refused.
            is_error = channel == ERROR and isinstance(value, str)
            by_task[task_id].append(StoredWrite(task_id, channel, blob(hide(value) if is_error else value)))
        for task_id, writes in by_task.items():
            # Writes are numbered by their position, and special ones must not shift the others.
            writes.sort(key=lambda write: write.channel in WRITES_IDX_MAP)
            yield PutWrites(place, task_id, paths.get(task_id, ""), writes)
        progress((done + 1) / len(steps))
