"""The right to drive a run, which one owner has at a time, across all processes."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from loopscope.debugger.inbox import Inbox
from loopscope.records.errors import LoopscopeError, StorageError
from loopscope.stores.database import Database
from loopscope.stores.runs import is_underway, mark_underway

# Runs of this process that were closed while a sync node ran on. Each keeps its lock until the node ends.
_closing: dict[tuple[str, str], Future[Any]] = {}


def closing_later(database: Database, thread_id: str, released: Future[Any]) -> None:
    key = (database.label, thread_id)
    _closing[key] = released
    released.add_done_callback(lambda _: _closing.pop(key, None))


class RunLock:
    """Owns the lock on one run, and its mark in the database."""

    def __init__(self, database: Database, thread_id: str, inbox: Inbox, *, marks: bool) -> None:
        """With `marks`, the database says while nodes may be running, in case this process is killed."""
        self.waiting_for = ""
        self.was_cut_off = False  # the last owner was stopped while nodes may have been running
        self._marks = marks
        self._is_marked = False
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

        self.was_cut_off = self._marks and is_underway(self._database, self._thread_id)

    def before_running(self, announce: Callable[[], None]) -> None:
        """Raises if the database takes no writes. Learning that after a node ran would run it twice."""
        self.waiting_for = "the database"
        try:
            announce()
            if self._marks and not self._is_marked:
                mark_underway(self._database, self._thread_id, True)
                self._is_marked = True
            else:
                self._database.check_writable()
        finally:
            self.waiting_for = ""

    def after_running(self) -> None:
        if self._is_marked and not self.was_cut_off:
            with suppress(StorageError):  # a mark that stays only makes the next owner ask
                mark_underway(self._database, self._thread_id, False)
                self._is_marked = False

    def release(self) -> None:
        unlock, self._unlock, self._is_marked = self._unlock, None, False
        if unlock:
            unlock()
