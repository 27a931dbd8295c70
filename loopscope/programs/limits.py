"""How much of a program is recorded before recording stops."""

import os
import threading

from loopscope.model.errors import LoopscopeError

_RUNS, _MEGABYTES = "LOOPSCOPE_MAX_RUNS", "LOOPSCOPE_MAX_MEGABYTES"
_DEFAULTS = {_RUNS: 2000, _MEGABYTES: 1000}


class Allowance:
    """Owns the counts. Each method gives why recording must stop, or an empty text."""

    def __init__(self) -> None:
        self._limits = {name: _limit(name) for name in _DEFAULTS}
        self._lock = threading.Lock()
        self.renew()

    def renew(self) -> None:
        self._runs = self._bytes = 0

    def take_a_run(self) -> str:
        with self._lock:
            self._runs += 1
            return self._reached(_RUNS, "runs") * (self._runs > self._limits[_RUNS])

    def take_bytes(self, size: int) -> str:
        with self._lock:
            self._bytes += size
            return self._reached(_MEGABYTES, "MB") * (self._bytes > self._limits[_MEGABYTES] * 10**6)

    def _reached(self, name: str, unit: str) -> str:
        return f"The limit of {self._limits[name]:,} {unit} is reached. {name} sets another."


def _limit(name: str) -> int:
    typed = os.environ.get(name, "").strip()
    if typed and not (typed.isdecimal() and len(typed) < 19 and int(typed)):
        raise LoopscopeError(f"{name} must be a whole number above 0, such as {_DEFAULTS[name]}. Correct it.")
    return int(typed or _DEFAULTS[name])
