"""The one thread on which everything that happens to a run happens, in the order that it was posted."""

import logging
import threading
from collections import deque
from collections.abc import Callable

Work = Callable[[], None]


class Inbox:
    """Owns the queue. It has a thread only while there is work, or `expects_more` says some will come."""

    def __init__(self, before_sleeping: Work, expects_more: Callable[[], bool]) -> None:
        self._before_sleeping = before_sleeping
        self._expects_more = expects_more
        self._arrived = threading.Condition()
        self._items: deque[tuple[Work, bool]] = deque()
        self._has_thread = False

    def post(self, work: Work, *, urgent: bool) -> None:
        """From any thread. Urgent work is also done while earlier work waits."""
        with self._arrived:
            self._items.append((work, urgent))
            self._arrived.notify()
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._serve, name="loopscope-owner", daemon=True).start()

    def wait_until(self, done: Callable[[], object]) -> None:
        """From work on this thread. There is no timeout: `done` is asked after each piece of urgent work."""
        while not done():
            work = self._take(urgent_only=True)
            if work is None:
                self._before_sleeping()
                with self._arrived:
                    self._arrived.wait_for(lambda: any(urgent for _, urgent in self._items))
            else:
                _guarded(work)

    def _serve(self) -> None:
        while True:
            while work := self._take(urgent_only=False):
                _guarded(work)
            _guarded(self._before_sleeping)
            with self._arrived:
                if not (self._items or self._expects_more()):
                    self._has_thread = False
                    return
                self._arrived.wait_for(lambda: self._items)

    def _take(self, *, urgent_only: bool) -> Work | None:
        with self._arrived:
            for position, (work, urgent) in enumerate(self._items):
                if urgent or not urgent_only:
                    del self._items[position]
                    return work
        return None


def _guarded(work: Work) -> None:
    """Work reports its own errors. One that slips out must not end the thread, and with it the run."""
    try:
        work()
    except Exception:
        logging.getLogger("loopscope").exception("Loopscope hit a fault of its own.")
