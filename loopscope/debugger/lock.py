"""The right to drive a run, which one owner has at a time, across all processes."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from loopscope.debugger.inbox import Inbox
from loopscope.errors import LoopscopeError
from loopscope.history.database import Database

# Runs of this process that were closed while a sync node ran on. Each keeps its lock until the node ends.
_closing: dict[tuple[str, str], Future[Any]] = {}


def closing_later(database: Database, thread_id: str, released: Future[Any]) -> None:
    key = (database.label, thread_id)
    _closing[key] = released
    released.add_done_callback(lambda _: _closing.pop(key, None))


class RunLock:
    def __init__(self, database: Database, thread_id: str, inbox: Inbox) -> None:
        self.is_waiting = False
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
            self.is_waiting = True
            self._inbox.wait_until(released.done)
            self.is_waiting = False
        self._unlock = self._unlock or self._database.try_lock(self._thread_id)
        if self._unlock is None:
            raise LoopscopeError("Another Loopscope is driving this run. Close it there, then try again.")

    def release(self) -> None:
        unlock, self._unlock = self._unlock, None
        if unlock:
            unlock()
