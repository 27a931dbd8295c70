"""Moves the runs of formats 1 to 5 into today's tables.

Each run moves in one transaction. So after a kill or on a full disk, every run is whole in one form or the
other, and the next start goes on with those that are left.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from loopscope.analysis.findings import Findings
from loopscope.history.history import History
from loopscope.model.errors import StorageError, summary_of
from loopscope.model.journal import RecordingText
from loopscope.model.storage import Blob
from loopscope.privacy.policy import LOG
from loopscope.sources.copies import Progress, store_copy
from loopscope.sources.histories import complete
from loopscope.sources.origin import origin_of
from loopscope.sources.summary import SummaryKeeper
from loopscope.stores.checkpoints.catalog import time_of
from loopscope.stores.checkpoints.tables import has_any_thread
from loopscope.stores.database import Database
from loopscope.stores.decoders import OpaqueDecoder
from loopscope.stores.own.older import OlderThread
from loopscope.stores.own.older_runs import delete_older_run, drop_older_tables, older_thread_ids
from loopscope.stores.own.runs import RunInfo, older_run, save_run
from loopscope.stores.own.schema import has_older_runs
from loopscope.stores.own.summaries import save_last_active
from loopscope.stores.own.thread import OwnThread
from loopscope.values.tree import ref_of

_LOCK = "loopscope:migration"
_CLOCK_SECONDS = 1.0
_WAIT_SECONDS = 0.1  # between two looks at whether another process has finished it


class _Keeping(OpaqueDecoder):
    """A blob that cannot be decoded moves as it is, and its step says so as it did before."""

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        try:
            return super().loads_typed(data)
        except (ValueError, TypeError, LookupError, NotImplementedError, StorageError):
            return Blob(data[0], bytes(data[1]))


def migrate(database: Database, progress: Progress) -> None:
    if not has_older_runs(database):
        return
    while not (unlock := database.try_lock(_LOCK)):
        progress(0)
        time.sleep(_WAIT_SECONDS)
    try:
        if has_older_runs(database):
            _migrate_all(database, progress)
    except StorageError as error:
        raise StorageError(
            f"Your runs are being moved to a new format, and that has stopped. None is lost. {error}"
        ) from None
    finally:
        unlock()


def _migrate_all(database: Database, progress: Progress) -> None:
    ids = older_thread_ids(database)
    for done, thread_id in enumerate(ids):
        try:
            _migrate_one(database, thread_id, lambda share: progress((done + share) / len(ids)))  # noqa: B023
        except StorageError:
            raise
        except Exception as error:  # the others need not wait for it
            LOG.warning(
                f"The run {thread_id} is damaged, so it stays in its older format and cannot be opened. "
                f"Restore it from a backup, or run `loopscope delete {thread_id}`. ({summary_of(error)})"
            )
    if drop_older_tables(database):
        is_in_use = has_any_thread(database)  # a program may be writing there, and must not be held up
        with suppress(StorageError):  # it needs some room itself, and the runs do not depend on it
            database.compact(database.checkpoint_tables, 0 if is_in_use else 1)
    progress(1)


def _migrate_one(database: Database, thread_id: str, progress: Callable[[float], object]) -> None:
    with ExitStack() as held:
        if (unlock := database.try_lock(thread_id)) is None:
            raise StorageError(f"An older Loopscope is driving the run {thread_id}. Stop it, and try again.")
        held.callback(unlock)
        held.enter_context(database.transaction())
        old = History(database, thread_id, stored=OlderThread(database, thread_id))
        old.refresh()
        times = [one.timestamp() for step in old.order if (one := time_of(step.id))]
        stored = older_run(database, thread_id)
        run = stored or RunInfo(thread_id, thread_id, min(times, default=time.time()), stepped=True)
        if origin := origin_of(run):
            old.use_shape(origin.shape)
        if old.journal.recording:
            _move_recording(old, run)
        else:
            store_copy(old, database, run, _Keeping(), progress)
        save_last_active(database, thread_id, max([run.created, *times]))
        # A thread that is older than its run was begun by a program, which may still need it.
        is_older = min(times, default=run.created) < run.created - _CLOCK_SECONDS
        is_all_ours = stored and (
            origin or old.journal.recording or run.name.startswith("Copy of ") or not is_older
        )
        delete_older_run(database, thread_id, with_checkpoints=bool(is_all_ours))


def _move_recording(old: History, run: RunInfo) -> None:
    """Its checkpoints were only made from its file, which is all that is kept."""
    assert old.journal.recording
    save_run(old.database, run)
    new = OwnThread(old.database, run.thread_id)
    new.add(RecordingText(ref_of(new.splitter.link(old.journal.data(old.journal.recording)))))
    new.commit()
    complete(old, run, turns_only=True)
    SummaryKeeper(old, Findings(old)).save(run)
