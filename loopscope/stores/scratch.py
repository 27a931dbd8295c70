"""The database of a replay. It is in memory, and is thrown away with the run."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from loopscope.stores.schema import create_tables
from loopscope.stores.sqlite import SqliteDatabase


class ScratchDatabase(SqliteDatabase):
    """Owns the checkpoints and writes that wait until something reads them. A replay reads few."""

    is_scratch = True

    def __init__(self) -> None:
        self._waiting: dict[str, list[Callable[[], None]]] = {}  # by checkpoint id
        super().__init__(None)
        create_tables(self)

    def store_at(self, checkpoint_id: str, put: Callable[[], None]) -> None:
        with self._lock:
            self._waiting.setdefault(checkpoint_id, []).append(put)

    @contextmanager
    def limited_to(self, checkpoint_id: str) -> Iterator[None]:
        with self._lock:
            others = self._waiting
            self._waiting = {checkpoint_id: others.pop(checkpoint_id, [])}
            try:
                yield
            finally:
                others.update(self._waiting)
                self._waiting = others

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        with super().connection() as connection:
            waiting, self._waiting = self._waiting, {}
            for puts in waiting.values():
                for put in puts:
                    put()
            yield connection
