"""Checkpoints in a SQLite file, or in memory."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.sqlite import SqliteSaver

from loopscope.compat.internals import skip_setup
from loopscope.files.paths import typed_path
from loopscope.files.private import create_private_file, make_database_private, make_private_folder
from loopscope.records.errors import StorageError
from loopscope.stores.database import Database, Statement

BUSY_SECONDS = 5.0
_FIXES = {
    "SQLITE_FULL": "Free some disk space, then try again.",
    "SQLITE_IOERR": "Check that the disk is attached and has free space, then try again.",
    "SQLITE_BUSY": "Close the program that holds the lock, then try again.",
    "SQLITE_NOTADB": (
        "Choose a SQLite file. If this one is damaged, move it away or pass --db with another path."
    ),
    "SQLITE_CORRUPT": "Salvage it with sqlite3's .recover command, or pass --db with another path.",
    "SQLITE_READONLY": "Make the file and its folder writable, or use a copy.",
    "SQLITE_CANTOPEN": "Check the path, and the permissions of the file and its folder.",
}


class _Saver(SqliteSaver):
    database: "SqliteDatabase"

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        # The connection may have been released while the run was idle.
        with self.database.connection() as self.conn:
            yield self.conn.cursor()
            if transaction and not self.database.commits_later:
                self.conn.commit()


class SqliteDatabase(Database):
    splits_checkpoints = False
    writes_table = "writes"
    value_column = "value"
    order_column = "rowid"
    sized_columns = (("checkpoints", "checkpoint"), ("writes", "value"))

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        self.label = str(path or "memory")
        self.read_only = read_only
        self.is_in_memory = path is None
        self._path = typed_path(str(path)).resolve() if path else None
        self.commits_later = False
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._read_at: object = None  # how the files were when a connection that takes no locks was made
        if read_only:
            if not (self._path and self._path.is_file()):
                raise StorageError(f"There is no database file at {path}. Check the path.")
            self.check_tables()
            return
        with self.explaining():
            if self._path:
                make_private_folder(self._path.parent)
            # Of two processes that switch a new file to WAL at once, SQLite fails one without waiting.
            with self.connection() as connection:
                unlock = self._lock_file("setup", wait=True)
                try:
                    self.check_tables()
                    if self._path:  # only now, since a mistyped path may name any file
                        make_database_private(self._path)
                    SqliteSaver(connection).setup()
                finally:
                    unlock()

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._read_at and self._read_at != self._state_of_files():
                self.release()
            if self._connection is None:
                self._connection = self._connect_to_read() if self.read_only else self._connect_to_write()
            try:
                yield self._connection
            except sqlite3.Error:
                self._connection.rollback()
                raise

    def _connect(self, options: str) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?{options}" if self._path else ":memory:"
        return sqlite3.connect(uri, timeout=BUSY_SECONDS, uri=True, check_same_thread=False)

    def _connect_to_write(self) -> sqlite3.Connection:
        if self._path:
            create_private_file(self._path)
        connection = self._connect("mode=rwc")
        # In WAL mode a commit then survives a killed process without waiting for the disk.
        connection.execute("PRAGMA synchronous=NORMAL")
        if self.is_in_memory:  # a large sort would spill to a temporary file
            connection.execute("PRAGMA temp_store=MEMORY")
        return connection

    def _connect_to_read(self) -> sqlite3.Connection:
        """A file in WAL mode is read through a `-shm` file, which cannot be made in a read-only folder.

        A program that has the database open keeps that file there. So without it none has, and reading
        needs no locks until the files change.
        """
        assert self._path
        self._read_at = None
        files, connection = self._state_of_files(), self._connect("mode=ro")
        try:
            connection.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            connection.close()
            is_shut_out = error.sqlite_errorname in ("SQLITE_CANTOPEN", "SQLITE_READONLY_DIRECTORY")
            if (
                not is_shut_out
                or files.keys() & {"-shm", "-journal"}
                or os.access(self._path.parent, os.W_OK)
            ):
                raise
        else:
            return connection
        self._read_at = files
        if "-wal" not in files:
            return self._connect("immutable=1")  # this never looks at a WAL file
        connection = self._connect(f"mode=ro&vfs={'win32' if os.name == 'nt' else 'unix'}-none")
        connection.execute("PRAGMA locking_mode=EXCLUSIVE")  # the WAL's index is then built in memory
        return connection

    def _state_of_files(self) -> dict[str, tuple[int, int, int]]:
        found = {}
        for ending in ("", "-wal", "-shm", "-journal"):
            with suppress(FileNotFoundError):
                stat = Path(f"{self._path}{ending}").stat()
                found[ending] = stat.st_ino, stat.st_size, stat.st_mtime_ns
        return found

    def saver(self, serde: SerializerProtocol | None = None) -> BaseCheckpointSaver[str]:
        with self.explaining(), self.connection() as connection:
            saver = _Saver(connection, serde=serde)
        saver.database = self
        skip_setup(saver, has_task_path=self.path_column == "task_path")
        return saver

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with self.explaining(), self.connection() as connection:
            return connection.execute(sql, parameters).fetchall()

    def write(self, statements: Sequence[Statement]) -> None:
        with self.in_one_commit(), self.connection() as connection:
            for sql, parameters in statements:
                connection.execute(sql, parameters)

    @contextmanager
    def in_one_commit(self) -> Iterator[None]:
        with self.explaining(), self.connection() as connection:
            outer, self.commits_later = self.commits_later, True
            try:
                with nullcontext() if outer else connection:
                    yield
            finally:
                self.commits_later = outer

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM pragma_table_info(?)", [table])}

    def containing(self, column: str, letters: Sequence[Sequence[str]]) -> tuple[str, str]:
        # In brackets nothing is special but a ^ that comes first.
        sets = ("^" if "^" in forms else f"[{''.join(forms)}]" for forms in letters)
        return f"{column} GLOB ?", f"*{''.join(sets)}*"

    def check_writable(self) -> None:
        if self._path:  # nothing else can reach one in memory
            self.write([("BEGIN IMMEDIATE", ())])

    def try_lock(self, thread_id: str) -> Callable[[], None] | None:
        with self.explaining():
            try:
                return self._lock_file(hashlib.sha256(thread_id.encode()).hexdigest()[:32], wait=False)
            except Timeout:
                return None

    def _lock_file(self, name: str, *, wait: bool) -> Callable[[], None]:
        """Take a lock that all processes share, and return what releases it."""
        if self._path is None:
            return lambda: None
        make_private_folder(folder := Path(f"{self._path}-locks"))
        lock = FileLock(folder / name, mode=0o600, thread_local=False)
        lock.acquire(blocking=wait)

        def unlock() -> None:
            # Removed while still held, so that one file per run is not left behind.
            with suppress(OSError):
                Path(lock.lock_file).unlink()
            lock.release()

        return unlock

    def release(self) -> None:
        with self._lock:
            if self._connection and self._path:
                self._connection.close()
                self._connection = None

    def explain(self, error: BaseException) -> StorageError | None:
        if isinstance(error, OSError):
            return StorageError(f"Cannot use {self.label}: {error.strerror}. Pass --db with a writable path.")
        if not isinstance(error, sqlite3.Error):
            return None
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        fix = _FIXES.get(code, "Check that it is a LangGraph checkpoint database.")
        return StorageError(f"Cannot use {self.label}: {error}. {fix}")
