"""Where the user's own runs are kept: in their database, or in memory if their graph encrypts its state."""

import sys
import threading
from collections.abc import Callable, Iterator

from loopscope.files.data import default_database
from loopscope.stores.database import Database
from loopscope.stores.locations import Location, open_database
from loopscope.stores.own.deletion import sweep_unstepped
from loopscope.stores.own.schema import has_older_runs
from loopscope.stores.own.summaries import stored_status

MOVING = "Moving your runs to a new format"
_BAR = 20  # characters
IN_MEMORY_ONLY = (
    "This graph encrypts its checkpoints, so its runs are kept in memory only, and end with Loopscope. "
    "To store them unencrypted, name a database with --db."
)


def open_runs(location: Location, progress: Callable[[float], object] | None = None) -> Database:
    """For writing. Runs of an older format are moved first, by default with a progress bar on stderr."""
    database = open_database(location)
    if has_older_runs(database):
        from loopscope.sources.migration import migrate  # it imports LangGraph, which `delete` does not need

        try:
            migrate(database, progress or _ProgressBar())
        except BaseException:
            database.release()
            raise
    return database


class _ProgressBar:
    def __init__(self) -> None:
        self._shown = -1

    def __call__(self, share: float) -> None:
        if (filled := int(share * _BAR)) != self._shown:
            self._shown, end = filled, "\r" if sys.stderr.isatty() and filled < _BAR else "\n"
            print(f"loopscope: {MOVING} [{'#' * filled:{_BAR}}] {share:4.0%}", end=end, file=sys.stderr)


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
        return self.open()

    def open(self, progress: Callable[[float], object] | None = None) -> Database:
        with self._lock:
            if self._database is None:
                self._database = _shared(open_runs(self._location, progress))
                self._database.takes_encrypted_state = self._is_named
            return self._database

    def for_a_run(self, *, is_encrypted: bool) -> Database:
        if self._is_named or not is_encrypted:
            return self.database
        with self._lock:
            self._memory = self._memory or _shared(open_runs(None))
            return self._memory

    def holding(self, thread_id: str) -> Database:
        return self._memory if self._memory and stored_status(self._memory, thread_id) else self.database

    def __contains__(self, database: object) -> bool:
        return any(database is one for one in self._opened())

    def databases(self) -> list[Database]:
        return [self.database, *filter(None, [self._memory])]

    def release(self) -> None:
        for database in self._opened():
            database.release()

    def _opened(self) -> Iterator[Database]:
        return filter(None, (self._database, self._memory))


def _shared(database: Database) -> Database:
    database.shared = True
    sweep_unstepped(database)
    return database
