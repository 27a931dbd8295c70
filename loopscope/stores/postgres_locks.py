"""The locks on runs in Postgres, which also hold behind a pooler such as PgBouncer.

A pooler in transaction mode lends its server connection to another client after each transaction, and an
advisory lock would go with it. So the locks have a connection of their own, whose transaction stays open
for as long as it holds any. If this process dies, the pooler closes that server connection.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from loopscope.model.errors import StorageError

Connection = psycopg.Connection[Any]
# At this level an idle transaction has no snapshot, so it holds up neither VACUUM nor CREATE INDEX.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;"
    " SELECT set_config(name, '0', true) FROM pg_settings"
    " WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout')"
)


class AdvisoryLocks:
    """Owns one database's locks and their connection. Only one thread at a time may use it."""

    def __init__(self, connect: Callable[[], Connection]) -> None:
        self.held: set[str] = set()
        self._connect = connect
        self._connection: Connection | None = None

    def take(self, name: str) -> bool:
        if name in self.held:
            return False
        self.keep()
        if not self.held:
            self._begin()
        if self._call("pg_try_advisory_lock", name):
            self.held.add(name)
        elif not self.held:
            self._run("ROLLBACK")
        return name in self.held

    def drop(self, name: str) -> None:
        self.held.discard(name)
        with suppress(psycopg.Error):  # a lost connection has dropped the lock already
            self._call("pg_advisory_unlock", name)
            if not self.held:
                self._run("ROLLBACK")

    def keep(self) -> None:
        """Take the locks again if they went with a lost connection."""
        if self.held and self._connection and is_lost(self._connection):
            self._begin()
            if not all(self._call("pg_try_advisory_lock", name) for name in self.held):
                self.close()
                raise StorageError(
                    "Another Loopscope took this run while the connection was down. Close it there."
                )

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _begin(self) -> None:
        if self._connection is None or is_lost(self._connection):
            self._connection = self._connect()
        self._run(_BEGIN)

    def _call(self, function: str, name: str) -> bool:
        return bool(self._run(f"SELECT {function}(hashtextextended(%s, 0))", name).fetchall()[0][0])

    def _run(self, sql: Any, *parameters: str) -> psycopg.Cursor[Any]:
        assert self._connection
        try:
            # Bound here: a statement that the server binds keeps its snapshot until the next one.
            return psycopg.ClientCursor(self._connection, row_factory=tuple_row).execute(sql, parameters)
        except psycopg.Error:
            self.close()  # a failed transaction can unlock nothing
            raise


def is_lost(connection: Connection) -> bool:
    """A server that restarted has hung up, but an idle connection learns so only by reading."""
    with suppress(psycopg.OperationalError):
        for _ in ("its farewell", "the end of the stream"):
            connection.pgconn.consume_input()  # never blocks
    return connection.closed
