"""Checkpoints in Postgres. Imported only when a Postgres URL is used, because the driver is an extra."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from psycopg.rows import dict_row, tuple_row

from loopscope.records.errors import StorageError
from loopscope.stores.database import Database, Statement
from loopscope.values.redaction import HIDDEN, redact

CONNECT_SECONDS = 5
_TRY_LOCK = "SELECT pg_try_advisory_lock(hashtextextended(?, 0))"
_HAS_TASK_PATH = (
    "SELECT 1 FROM pg_attribute WHERE attrelid = 'checkpoint_writes'::regclass AND attname = 'task_path'"
)


class _Saver(PostgresSaver):
    database: "PostgresDatabase"

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Iterator[Any]:
        # The connection may have been released while the run was idle, or lost in a server restart.
        with self.database.connection() as self.conn, super()._cursor(pipeline=pipeline) as cursor:
            yield cursor


class PostgresDatabase(Database):
    splits_checkpoints = True
    writes_table = "checkpoint_writes"
    value_column = "blob"
    sized_columns = (
        ("checkpoints", "checkpoint::text"),
        ("checkpoint_blobs", "blob"),
        ("checkpoint_writes", "blob"),
    )

    def __init__(self, url: str, *, read_only: bool = False) -> None:
        self.label = redact(url)
        self.read_only = read_only
        self._url = url
        self._lock = threading.RLock()
        self._connection: psycopg.Connection[Any] | None = None
        self._held: set[str] = set()
        if read_only:
            self.require_checkpoints()
            if not self.query(_HAS_TASK_PATH):
                self.path_column = "''"
            return
        # Polled, because setup() builds indexes concurrently and would wait for a blocked lock request.
        while not (unlock := self.try_lock("loopscope:setup")):
            time.sleep(0.05)
        try:
            with self.explaining(), self.connection() as connection:
                PostgresSaver(connection).setup()
        finally:
            unlock()

    @contextmanager
    def connection(self) -> Iterator[psycopg.Connection[Any]]:
        with self._lock:
            if self._connection is None or _is_lost(self._connection):
                self._connection = self._connect()
            yield self._connection

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(
            self._url,
            autocommit=True,
            prepare_threshold=None,
            row_factory=dict_row,
            connect_timeout=CONNECT_SECONDS,
        )
        if self.read_only:
            connection.execute("SET default_transaction_read_only = on")
        for name in list(self._held):  # advisory locks went with the old connection
            if not connection.cursor(row_factory=tuple_row).execute(_sql(_TRY_LOCK), [name]).fetchall()[0][0]:
                connection.close()
                raise StorageError(
                    "Another Loopscope took this run while the connection was down. Close it there."
                )
        return connection

    def saver(self, serde: SerializerProtocol | None = None) -> BaseCheckpointSaver[str]:
        with self.explaining(), self.connection() as connection:
            saver = _Saver(connection, serde=serde)
        saver.database = self
        if self.path_column != "task_path":  # setup() would add the column, and so change the database
            saver.SELECT_SQL = saver.SELECT_SQL.replace("cw.task_path", "''")
            saver.SELECT_PENDING_SENDS_SQL = saver.SELECT_PENDING_SENDS_SQL.replace("task_path, ", "")
        return saver

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with self.explaining(), self.connection() as connection:
            return connection.cursor(row_factory=tuple_row).execute(_sql(sql), parameters).fetchall()

    def write(self, statements: Sequence[Statement]) -> None:
        with self.explaining(), self.connection() as connection, connection.transaction():
            for sql, parameters in statements:
                if sql.startswith("CREATE"):  # IF NOT EXISTS alone fails when two processes race
                    connection.execute(
                        "SELECT pg_advisory_xact_lock(hashtextextended('loopscope:create', 0))"
                    )
                connection.execute(_sql(sql), parameters)

    def has_table(self, name: str) -> bool:
        return bool(self.query("SELECT to_regclass(?) IS NOT NULL", [name])[0][0])

    def check_writable(self) -> None:
        self.query("SELECT 1")

    def try_lock(self, thread_id: str) -> Callable[[], None] | None:
        with self._lock:
            if thread_id in self._held or not self.query(_TRY_LOCK, [thread_id])[0][0]:
                return None
            self._held.add(thread_id)

        def unlock() -> None:
            with self._lock, suppress(StorageError):  # a lost connection has dropped the lock already
                self._held.discard(thread_id)
                self.query("SELECT pg_advisory_unlock(hashtextextended(?, 0))", [thread_id])

        return unlock

    def release(self) -> None:
        with self._lock:
            if self._connection and not self._held:
                self._connection.close()

    def explain(self, error: BaseException) -> StorageError | None:
        if not isinstance(error, psycopg.Error):
            return None
        if isinstance(error, psycopg.ProgrammingError) and error.sqlstate is None:
            # libpq quotes the part of a URL that it cannot parse, which may be the password.
            return StorageError(
                f"{self.label} is not a valid Postgres URL. Percent-encode special characters."
            )
        detail = redact(str(error).split("\n")[0])
        if self._url.count("@") > 1:  # libpq took the end of the password for the host's name
            detail = f"its password ({HIDDEN}) holds an @, which must be written as %40"
        fix = "Check that the server is running and that the URL is right, then try again."
        if isinstance(error, psycopg.errors.UndefinedColumn):
            fix = "Its tables are from an old LangGraph; run PostgresSaver.setup() on a copy."
        return StorageError(f"Cannot use {self.label}: {detail}. {fix}")


def _is_lost(connection: psycopg.Connection[Any]) -> bool:
    """A server that restarted has hung up, but an idle connection learns so only by reading."""
    with suppress(psycopg.OperationalError):
        for _ in ("its farewell", "the end of the stream"):
            connection.pgconn.consume_input()  # never blocks
    return connection.closed


def _sql(sql: str) -> Any:
    return sql.replace("?", "%s")
