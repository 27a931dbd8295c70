"""Makes a call visible while it waits for its checkpointer, which it may do for ever."""

import threading
from collections.abc import Callable

from loopscope.programs.run import AttachedRun

_PATIENCE_SECONDS = 0.5


class SlowLoad:
    """Owns the run that stands for the call meanwhile. Most calls have loaded before there is one."""

    def __init__(self, show: Callable[[], AttachedRun | None]) -> None:
        self._show: Callable[[], AttachedRun | None] | None = show
        self._run: AttachedRun | None = None
        self._lock = threading.Lock()
        self._timer = threading.Timer(_PATIENCE_SECONDS, self.show_now)
        self._timer.daemon = True
        self._timer.start()

    def show_now(self) -> None:
        with self._lock:
            show, self._show = self._show, None
            if show:
                self._run = show()

    def end(self) -> AttachedRun | None:
        """The call has gone on. Gives the run that stood for it."""
        self._timer.cancel()
        with self._lock:
            self._show = None
            return self._run
