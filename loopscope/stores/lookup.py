"""Finds a thread in a database, whichever tables it is in."""

from loopscope.stores.checkpoints.thread import CheckpointThread
from loopscope.stores.database import Database
from loopscope.stores.own.older import OlderThread
from loopscope.stores.own.runs import RunInfo, find_run, older_run
from loopscope.stores.own.schema import has_older_runs
from loopscope.stores.own.thread import OwnThread
from loopscope.stores.thread import StoredThread


def thread_in(database: Database, thread_id: str) -> StoredThread:
    """In a database that is open for writing, it is one of our runs, or is to become one."""
    if not database.read_only or find_run(database, thread_id):
        return OwnThread(database, thread_id)
    return (OlderThread if has_older_runs(database) else CheckpointThread)(database, thread_id)


def run_in(database: Database, thread_id: str) -> RunInfo | None:
    """What it was started with, if any release of Loopscope stored that."""
    return find_run(database, thread_id) or (older_run(database, thread_id) if database.read_only else None)
