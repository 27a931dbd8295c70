"""Runs a session's commands one after another, off the page's thread."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from loopscope.view.outcomes import Outcome, outcome_of


class CommandQueue:
    """It has a thread only while there is work."""

    def __init__(self, after_each: Callable[[], None]) -> None:
        self.busy = False
        self.cancelling = False  # until the command that was cancelled has ended
        self.last_command = time.monotonic()
        self._after_each = after_each
        self._changed = threading.Condition()
        self._waiting: deque[tuple[Callable[[], Any], Callable[[Outcome], None]]] = deque()

    def submit(self, work: Callable[[], Any], report: Callable[[Outcome], None]) -> None:
        with self._changed:
            self._waiting.append((work, report))
            if not self.busy:
                self.busy = True
                threading.Thread(target=self._work, name="loopscope-session", daemon=True).start()

    def drop_waiting(self) -> None:
        with self._changed:
            while self._waiting:
                self._waiting.popleft()[1]({"value": None})

    def wait(self, seconds: float | None = None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.busy, seconds)

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._waiting:
                    self.busy = self.cancelling = False
                    self.last_command = time.monotonic()
                    self._changed.notify_all()
                    return
                work, report = self._waiting.popleft()
            report(outcome_of(work))
            self._after_each()
