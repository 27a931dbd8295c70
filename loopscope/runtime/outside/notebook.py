"""Notes the readings of one attempt at a task. In a replay, it gives those of the recorded attempt."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from loopscope.model.outcomes import ServedReadings
from loopscope.model.readings import (
    IN_SECONDS,
    REQUEST,
    STOPWATCHES,
    TOKENS,
    UUID,
    WALL_CLOCKS,
    Taken,
    kind_of,
    without_lanes,
)
from loopscope.privacy.marks import STAND_IN

MOST_READINGS = 10_000
_real_stopwatch = time.perf_counter


class Notebook:
    """Owns which of the recorded readings have been given out. Any thread may use it."""

    def __init__(
        self,
        recorded: Callable[[str], ServedReadings | None] = lambda key: None,
        made_up: Callable[[str], object] = lambda id: None,
        most: int = MOST_READINGS,
    ) -> None:
        """`recorded` is called once, with the first key. `made_up` hears of each id that it lacked."""
        self.taken: Taken = {}
        self.count = 0
        self.seed = ""  # in words, if the task has seeded `random`
        self.unrecorded: dict[tuple[str, Any], None] = {}  # each with the scope of the tool that it was in
        self._ask: Callable[[str], ServedReadings | None] | None = recorded
        self._recorded: ServedReadings | None = None
        self._made_up = made_up
        self._most = most
        self._lock = threading.RLock()
        self._keys: dict[str, str] = {}  # the recorded one that each stands for
        self._used: Counter[str] = Counter()
        self._last: dict[str, tuple[Any, float]] = {}  # of each clock's key: its value, and when it was given
        self._opened = 0.0

    def read(self, key: str, real: Callable[[], Any], *, is_live: bool = False) -> Any:
        """What is live is noted, and not served."""
        value = None if is_live else self.recorded(key)
        if value is None:
            value = real()  # this may wait for a server, so it holds no lock
            if self._recorded and key.startswith(UUID):
                self._made_up(value)
        self.note(key, value)
        return value

    def recorded(self, key: str) -> Any:
        """None if there is none to be served."""
        with self._lock:
            if self._ask:
                ask, self._ask = self._ask, None
                self._recorded, self._opened = ask(key), _real_stopwatch()
            value = self._served(key, self._recorded) if self._recorded else None
        return None if value == STAND_IN else value

    def note(self, key: str, value: Any) -> None:
        self.count += 1
        if self.count <= self._most:
            self.taken.setdefault(key, []).append(value)
        else:
            self.note_unrecorded(f"more than {self._most:,} readings of the clock or of chance")

    def note_unrecorded(self, what: str, tool: Any = None) -> None:
        """`tool` is the scope of the tool in which it was used."""
        self.unrecorded[what, tool] = None

    def _served(self, key: str, recorded: ServedReadings) -> Any:
        kind, taken = kind_of(key), recorded.taken
        key = self._recorded_key(key, taken)
        if kind in WALL_CLOCKS or kind in STOPWATCHES:
            return self._clock(key, recorded)
        if kind.startswith((TOKENS, REQUEST)):  # its kind says what was asked, so any caller gets the same
            return next((values[0] for other, values in taken.items() if kind_of(other) == kind), None)
        # A function may have been renamed. No id or draw is given out twice.
        sources = [key] if key in taken else [other for other in taken if kind_of(other) == kind]
        for source in sources:
            if self._used[source] < len(taken[source]):
                self._used[source] += 1
                return taken[source][self._used[source] - 1]
        return None

    def _recorded_key(self, key: str, taken: Taken) -> str:
        if key not in self._keys:
            free = (one for one in taken if one not in self._keys.values())
            twins = (one for one in free if without_lanes(one) == without_lanes(key))
            self._keys[key] = key if key in taken else next(twins, key)
        return self._keys[key]

    def _clock(self, key: str, recorded: ServedReadings) -> Any:
        """Past its last recorded reading a clock runs on, so that a loop that waits for a time ends."""
        kind, taken, now = kind_of(key), recorded.taken, _real_stopwatch()
        alike = IN_SECONDS if kind in IN_SECONDS else (kind,)
        others = (
            one for wanted in (kind, *alike) for other, one in taken.items() if kind_of(other) == wanted
        )
        values, position = taken.get(key) or next(others, []), self._used[key]
        self._used[key] += 1
        if position < len(values):
            self._last[key] = values[position], now
            return values[position]
        if key not in self._last and (kind in STOPWATCHES or recorded.clock is None):
            return None
        is_in_nanoseconds = kind.endswith("_ns")
        start = int((recorded.clock or 0) * 1e9) if is_in_nanoseconds else recorded.clock
        value, given = self._last.get(key, (start, self._opened))
        return value + (int((now - given) * 1e9) if is_in_nanoseconds else now - given)
