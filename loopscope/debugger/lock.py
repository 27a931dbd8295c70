"""The right to drive a run, which one owner has at a time, across all processes."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from loopscope.debugger.inbox import Inbox
from loopscope.model.errors import LoopscopeError
from loopscope.stores.database import Database
from loopscope.stores.own.summaries import save_status, stored_status

# Runs of this process that were closed while a sync node ran on. Each keeps its lock until the node ends.
_closing: dict[tuple[str, str], Future[Any]] = {}


def closing_later(database: Database, thread_id: str, released: Future[Any]) -> None:
    key = (database.label, thread_id)
    _closing[key] = released
    released.add_done_callback(lambda _: _closing.pop(key, None))


class RunLock:
    """Owns the lock on one run. While nodes may be running, the database says so, in case of a kill."""

    def __init__(self, database: Database, thread_id: str, inbox: Inbox) -> None:
        self.waiting_for = ""
        self.was_cut_off = False  # the last owner was stopped while nodes may have been running
        self._database = database
        self._thread_id = thread_id
        self._inbox = inbox
        self._unlock: Callable[[], None] | None = None

    @property
    def is_held(self) -> bool:
        return self._unlock is not None

    def take(self) -> None:
        if released := _closing.get((self._database.label, self._thread_id)):
            released.add_done_callback(lambda _: self._inbox.post(lambda: None, urgent=True))
            self.waiting_for = "a node that was still running when this run was closed"
            self._inbox.wait_until(released.done)
            self.waiting_for = ""
        self._unlock = self._unlock or self._database.try_lock(self._thread_id)
        if self._unlock is None:
            raise LoopscopeError(
                "Another Loopscope is driving this run. Stop it, or close its page and wait half a minute."
            )

        self.was_cut_off = stored_status(self._database, self._thread_id) in ("running", "cut_off")

    def before_running(self, announce: Callable[[], None]) -> None:
        """Raises if the database takes no writes. Learning that after a node ran would run it twice."""
        self.waiting_for = "the database"
        try:
            announce()
            self.mark_running()
        finally:
            self.waiting_for = ""

    def mark_running(self) -> None:
        save_status(self._database, self._thread_id, "running", owner=self._thread_id)

    def release(self) -> None:
        unlock, self._unlock = self._unlock, None
        if unlock:
            unlock()
