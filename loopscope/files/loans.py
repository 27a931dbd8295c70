"""Sets variables in this process for a while, for a graph that runs in it. Any thread may do so."""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_changed = threading.Condition()
_lent: dict[str, tuple[str | None, str | None]] = {}  # each value, with the one before it
_borrowers: Counter[str] = Counter()


def value_before_loans(name: str) -> str | None:
    with _changed:
        return _lent[name][1] if name in _lent else os.environ.get(name)


@contextmanager
def variables_lent(variables: Mapping[str, str | None]) -> Iterator[None]:
    """It waits for those who need another value of one. None is for a variable that is not to be set."""
    with _changed:
        _changed.wait_for(lambda: all(_lent[name][0] == variables[name] for name in _lent.keys() & variables))
        for name, value in variables.items():
            _lent.setdefault(name, (value, os.environ.get(name)))
            _set(name, value)
        _borrowers.update(variables.keys())
    try:
        yield
    finally:
        with _changed:
            _borrowers.subtract(variables.keys())
            for name in (name for name in variables if not _borrowers[name]):
                value, before = _lent.pop(name)
                if os.environ.get(name) == value:
                    _set(name, before)
            _changed.notify_all()


def _set(name: str, value: str | None) -> None:
    if os.environ.get(name) != value:
        os.environ.pop(name) if value is None else os.environ.update({name: value})
        if name == "TZ" and hasattr(time, "tzset"):
            time.tzset()
