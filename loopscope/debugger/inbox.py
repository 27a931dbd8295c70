"""The one thread on which everything that happens to a run happens, in the order that it was posted."""

import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue

from loopscope.privacy.policy import LOG

Work = Callable[[], None]


class Inbox:
    """Owns the queue. It has a thread only while there is work, or `expects_more` says some will come."""

    def __init__(self, before_sleeping: Work, expects_more: Callable[[], bool]) -> None:
        self._before_sleeping = before_sleeping
        self._expects_more = expects_more
        self._posted: SimpleQueue[tuple[Work, bool]] = SimpleQueue()
        self._put_off: deque[Work] = deque()  # what came while other work waited, and was not urgent
        # So that nothing is posted just as the thread ends. A finalizer may post while it is held.
        self._lock = threading.RLock()
        self._has_thread = False

    def post(self, work: Work, *, urgent: bool) -> None:
        """From any thread. Urgent work is also done while earlier work waits."""
        with self._lock:
            self._posted.put((work, urgent))
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._serve, name="loopscope-owner", daemon=True).start()

    def wait_until(self, done: Callable[[], object]) -> None:
        """From work on this thread. There is no timeout: `done` is asked after each piece of urgent work."""
        while not done():
            if self._posted.empty():
                self._before_sleeping()
            work, urgent = self._posted.get()
            if urgent:
                _guarded(work)
            else:
                self._put_off.append(work)

    def _serve(self) -> None:
        while True:
            _guarded(self._put_off.popleft() if self._put_off else self._posted.get()[0])
            if self._put_off or not self._posted.empty():
                continue
            _guarded(self._before_sleeping)
            with self._lock:
                if self._posted.empty() and not self._expects_more():
                    self._has_thread = False
                    return


def _guarded(work: Work) -> None:
    """Work reports its own errors. One that slips out must not end the thread, and with it the run."""
    try:
        work()
    except Exception:
        LOG.exception("Loopscope hit a fault of its own.")
