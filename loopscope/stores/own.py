"""Where the user's own runs are kept: in their database, or in memory if their graph encrypts its state."""

import threading
from collections.abc import Iterator

from loopscope.files.data import default_database
from loopscope.stores.database import Database
from loopscope.stores.opening import Location, open_database
from loopscope.stores.runs import RunInfo, find_run, list_runs, sweep_unstepped

IN_MEMORY_ONLY = (
    "This graph encrypts its checkpoints, so its runs are kept in memory only, and end with Loopscope. "
    "To store them unencrypted, name a database with --db."
)


class OwnRuns:
    """Owns both databases. Each is opened on first use, and tried again after a failure."""

    def __init__(self, named: Location = None) -> None:
        """A database that the user has named takes every run."""
        self._is_named = bool(named)
        self._location = named or default_database().absolute()
        self._lock = threading.Lock()
        self._database: Database | None = None
        self._memory: Database | None = None

    @property
    def database(self) -> Database:
        with self._lock:
            if self._database is None:
                self._database = _shared(self._location)
                self._database.takes_encrypted_state = self._is_named
            return self._database

    def for_a_run(self, *, is_encrypted: bool) -> Database:
        if self._is_named or not is_encrypted:
            return self.database
        with self._lock:
            self._memory = self._memory or _shared(None)
            return self._memory

    def holding(self, thread_id: str) -> Database:
        return self._memory if self._memory and find_run(self._memory, thread_id) else self.database

    def __contains__(self, database: object) -> bool:
        return any(database is one for one in self._opened())

    def newest(self, limit: int, offset: int = 0) -> list[RunInfo]:
        if self._memory is None:
            return list_runs(self.database, limit, offset)
        runs = [run for one in (self.database, self._memory) for run in list_runs(one, offset + limit)]
        return sorted(runs, key=lambda run: -run.created)[offset : offset + limit]

    def release(self) -> None:
        for database in self._opened():
            database.release()

    def _opened(self) -> Iterator[Database]:
        return filter(None, (self._database, self._memory))


def _shared(location: Location) -> Database:
    database = open_database(location)
    database.shared = True
    sweep_unstepped(database)
    return database
