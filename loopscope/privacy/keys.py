"""The keys that this process knows: those of its environment, of its workers', and of runs' settings."""

import json
import os
import re
import threading
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

from loopscope.privacy.names import is_key_variable, is_ordinary, reads_as_a_label, without_scheme

_MOST_GIVEN = 200  # a server may be given another token with each request, and each is searched for


class KnownKeys:
    """A key stays known once it has been replaced, because a thread's state may still hold it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._environment: Any = None  # as it was last read
        self._variables: dict[str, str] = {}
        self._of_workers: set[str] = set()
        self._lasting: set[str] = set()
        self._given: dict[str, None] = {}  # the one that was met last is last
        self._spellings: tuple[str, ...] = ()

    def variable_names(self) -> list[str]:
        self._read_environment()
        return list(self._variables)

    def of_environments(self) -> list[str]:
        """Those that are in this process's environment now, and those of its workers."""
        self._read_environment()
        return [*(key for key in self._variables.values() if not is_ordinary(key)), *self._of_workers]

    def spellings(self) -> tuple[str, ...]:
        """Of every key, longest first."""
        self._read_environment()
        return self._spellings

    def add_of_a_worker(self, keys: Iterable[str]) -> None:
        with self._lock:
            self._of_workers = self._of_workers.union(keys)
            self._spell()

    def add_given(self, texts: Iterable[str]) -> None:
        """The texts in a secret setting. A provider's error may quote one.

        Such a setting may also hold a user's or a region's name, so a short text must not read as one.
        """
        words = (text for text in texts if text.count(" ") < 2 and not is_ordinary(text))
        keys = [without_scheme(text) for text in words if len(text) >= 16 or not reads_as_a_label(text)]
        with self._lock:
            is_news = not self._given.keys() >= set(keys)
            for key in keys:
                self._given[key] = self._given.pop(key, None)
            if is_news:
                self._given = dict.fromkeys(islice(self._given, max(len(self._given) - _MOST_GIVEN, 0), None))
                self._spell()

    def _read_environment(self) -> None:
        # Comparing the undecoded entries is quick enough to do whenever a graph writes.
        entries = getattr(os.environ, "_data", os.environ)
        if entries != self._environment:
            with self._lock:
                seen = dict(entries)
                found = ((name, os.environ.get(name, "")) for name in list(os.environ))
                self._variables = {name: value for name, value in found if is_key_variable(name, value)}
                self._spell()
                self._environment = seen  # last, or another thread could take the old keys for current

    def _spell(self) -> None:
        self._lasting.update(
            self._of_workers, (key for key in self._variables.values() if not is_ordinary(key))
        )
        self._spellings = longest_first(
            one for key in (*self._lasting, *self._given) for one in spellings_of(key)
        )

    def _after_a_fork(self) -> None:
        self._lock = threading.RLock()


@lru_cache(4096)
def spellings_of(key: str) -> frozenset[str]:
    """Also as JSON or a repr spells it, and as JSON spells those."""
    once = [key, as_in_json(key), json.dumps(key, ensure_ascii=False)[1:-1], repr(key)[1:-1]]
    if re.fullmatch("[0-9a-f]{32}", key):  # it may have been made as a UUID, which is recorded with dashes
        once.append("-".join([key[:8], key[8:12], key[12:16], key[16:20], key[20:]]))
    return frozenset([*once, *map(as_in_json, once)])


def longest_first(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(texts), key=len, reverse=True))


def as_in_json(text: str) -> str:
    return json.dumps(text)[1:-1]


KEYS = KnownKeys()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=KEYS._after_a_fork)
