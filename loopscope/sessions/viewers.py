"""The browser tabs that show one session."""

import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from loopscope.sessions.session import Session

_LEASE_SECONDS = 10.0  # also how long a page may take to come back from a reload


@dataclass
class Viewers:
    """Owns who is looking at a session, which of them drives it, and the results of their commands."""

    session: Session
    holders: set[str] = field(default_factory=set)  # Streamlit sessions
    heard: float = field(default_factory=time.monotonic)
    driver: str | None = None  # the browser tab that may send commands
    driver_heard: float = 0.0
    results: dict[str, dict[int, Future[Any]]] = field(default_factory=dict)  # by tab and command number
    tabs: set[str] = field(default_factory=set)  # that have not said goodbye
    accepted: dict[str, int] = field(default_factory=dict)  # each tab's last command
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def hear_from(self, tab: str) -> None:
        self.heard = time.monotonic()
        self.tabs.update(filter(None, [tab]))
        if self.driver == tab:
            self.driver_heard = self.heard

    def accept(self, tab: str, number: int) -> bool:
        """Whether a command is new. A page may send one again while its first request is still here."""
        with self._lock:
            is_new = number > self.accepted.get(tab, 0)
            if is_new:
                self.accepted[tab] = number
            return is_new

    def claim(self, tab: str, *, by_force: bool = False) -> bool:
        """Make a tab the driver, unless another is. Whether it now is."""
        with self._lock:
            if by_force or self.may_drive(tab):
                self.driver, self.driver_heard = tab, time.monotonic()
            return self.driver == tab

    def leave(self, tab: str) -> None:
        self.results.pop(tab, None)
        self.tabs.discard(tab)
        if self.driver == tab:
            self.driver = None

    def may_drive(self, tab: str) -> bool:
        return self.driver in (None, tab) or time.monotonic() - self.driver_heard > _LEASE_SECONDS

    def have_left(self, now: float) -> bool:
        """Every tab has said goodbye, and none has come back."""
        return bool(self.accepted) and not self.tabs and now - self.heard > _LEASE_SECONDS
