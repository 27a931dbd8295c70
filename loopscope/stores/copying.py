"""Copies a thread from another program's database into the user's own runs."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP

from loopscope.privacy.policy import hide
from loopscope.records.channels import ERROR
from loopscope.records.errors import StorageError
from loopscope.records.storage import Address
from loopscope.stores.database import Database
from loopscope.stores.decoding import OpaqueDecoder
from loopscope.stores.runs import RunInfo, delete_run, save_run
from loopscope.stores.threads import StoredThread
from loopscope.values.secret_settings import KeyFilter

Classes = Callable[[list[tuple[str, str]]], list[str]]  # of (module, name) pairs, those that are not data


def copy_thread(
    source: StoredThread,
    database: Database,
    run: RunInfo,
    not_data: Classes,
    progress: Callable[[float], object] = lambda _: None,
) -> None:
    """Copy every checkpoint, write and record under the run's thread id. A copy that fails leaves nothing.

    Running the copy builds whatever its blobs name, so they may name only data types of the loaded graph.
    """
    decoder = OpaqueDecoder()
    try:
        with source.database.explaining(), database.explaining():
            _copy(source, decoder, StoredThread(database, run.thread_id), progress)
        if refused := not_data(sorted(decoder.classes)):
            raise StorageError(
                f"This thread holds a {refused[0]}, which is not a data type of the loaded "
                "graph. Load the graph that wrote the thread, then copy it again."
            )
        save_run(database, run)
    except Exception as error:
        delete_run(database, run.thread_id)
        if isinstance(error, StorageError):
            raise
        raise StorageError(
            f"A checkpoint of this thread cannot be decoded, so nothing was copied: {error}"
        ) from None


def _copy(
    source: StoredThread, decoder: OpaqueDecoder, copy: StoredThread, progress: Callable[[float], object]
) -> None:
    reader, writer, keys = source.database.saver(decoder), copy.database.saver(), KeyFilter()
    steps, paths = source.steps(), {task_id: path for _, task_id, path in sorted(source.task_paths())}
    for done, step in enumerate(steps):
        saved = reader.get_tuple(Address(source.id, step.namespace, step.id).config)
        if saved is None:  # pruned by its owner since it was listed
            continue
        metadata: Any = keys.without_keys(saved.metadata)
        versions = saved.checkpoint["channel_versions"]
        config = writer.put(
            Address(copy.id, step.namespace, step.parent).config, saved.checkpoint, metadata, versions
        )
        by_task: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        for task_id, channel, value in saved.pending_writes or ():
            # An error is stored as its repr, and a provider's can quote the key that it refused.
            is_error = channel == ERROR and isinstance(value, str)
            by_task[task_id].append((channel, hide(value) if is_error else value))
        for task_id, writes in by_task.items():
            # A saver numbers writes by their position, and special ones must not shift the others.
            writes.sort(key=lambda write: write[0] in WRITES_IDX_MAP)
            writer.put_writes(config, writes, task_id, paths.get(task_id, ""))
        progress((done + 1) / len(steps))
    copy.add_to_journal(source.journal(0, 0))
