"""Copies a thread from another program's database into the user's own runs."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP

from loopscope.records.errors import StorageError
from loopscope.stores.database import Database
from loopscope.stores.decoding import CopyDecoder
from loopscope.stores.runs import RunInfo, delete_run, save_run
from loopscope.stores.saver import address
from loopscope.stores.threads import StoredThread


def copy_thread(
    source: StoredThread,
    database: Database,
    run: RunInfo,
    progress: Callable[[float], object] = lambda _: None,
) -> None:
    """Copy every checkpoint and write under the run's thread id. A copy that fails leaves nothing."""
    try:
        with source.database.explaining(), database.explaining():
            _copy(source, database, run.thread_id, progress)
        save_run(database, run)
    except Exception as error:
        delete_run(database, run.thread_id)
        if isinstance(error, StorageError):
            raise
        raise StorageError(
            f"A checkpoint of this thread cannot be decoded, so nothing was copied: {error}"
        ) from None


def _copy(
    source: StoredThread, database: Database, thread_id: str, progress: Callable[[float], object]
) -> None:
    reader, writer = source.database.saver(CopyDecoder()), database.saver()
    steps, paths = source.steps(), {task_id: path for _, task_id, path in sorted(source.task_paths())}
    for done, step in enumerate(steps):
        saved = reader.get_tuple(address(source.id, step.namespace, step.id))
        if saved is None:  # pruned by its owner since it was listed
            continue
        versions = saved.checkpoint["channel_versions"]
        config = writer.put(
            address(thread_id, step.namespace, step.parent), saved.checkpoint, saved.metadata, versions
        )
        by_task: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        for task_id, channel, value in saved.pending_writes or ():
            by_task[task_id].append((channel, value))
        for task_id, writes in by_task.items():
            # A saver numbers writes by their position, and special ones must not shift the others.
            writes.sort(key=lambda write: write[0] in WRITES_IDX_MAP)
            writer.put_writes(config, writes, task_id, paths.get(task_id, ""))
        progress((done + 1) / len(steps))
