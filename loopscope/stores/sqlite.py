"""A SQLite file, or a database in memory."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from loopscope.files.paths import typed_path
from loopscope.files.private import create_private_file, make_database_private, make_private_folder
from loopscope.model.errors import StorageError
from loopscope.stores.database import Database, Row

BUSY_SECONDS = 5.0
_INCREMENTAL = 2  # as `PRAGMA auto_vacuum` names that mode
_IN_WAL_MODE = b"\x02"  # byte 18 of a file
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


class SqliteDatabase(Database):
    key_type = "INTEGER PRIMARY KEY AUTOINCREMENT"
    bytes_type = "BLOB"
    keyed_table = "WITHOUT ROWID"
    # Without positions and without a copy of the texts, it is a fifth of the size. Each match is checked.
    index_tables = (
        "CREATE VIRTUAL TABLE IF NOT EXISTS loopscope_search USING"
        " fts5(text, content='', detail=none, columnsize=0, tokenize='trigram case_sensitive 1')",
    )
    checkpoint_tables = ("checkpoints", "writes")
    writes_table = "writes"
    value_column = "value"
    order_column = "rowid"

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        self.label = str(path or "memory")
        self.read_only = read_only
        self.is_in_memory = path is None
        self._path = typed_path(str(path)).resolve() if path else None
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._read_at: object = None  # how the files were when a connection that takes no locks was made
        if read_only and not (self._path and self._path.is_file()):
            raise StorageError(f"There is no database file at {path}. Check the path.")
        if self._path and not read_only:
            with self.explaining():
                make_private_folder(self._path.parent)

    def prepare(self) -> None:
        if self._path is None:
            return
        make_database_private(self._path)
        # Of two processes that switch a new file to WAL at once, SQLite fails one without waiting.
        with self.explaining():
            unlock = self._lock_file("setup", wait=True)
        try:
            if not self.query("SELECT 1 FROM sqlite_master LIMIT 1"):  # later it takes a VACUUM
                self.query("PRAGMA auto_vacuum=INCREMENTAL")
            self.query("PRAGMA journal_mode=WAL")
        finally:
            unlock()

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._read_at and self._read_at != self._state_of_files():
                self.release()
            if self._connection is None:
                self._connection = self._connect_to_read() if self.read_only else self._connect_to_write()
            yield self._connection

    def _connect(self, options: str) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?{options}" if self._path else ":memory:"
        return sqlite3.connect(
            uri, timeout=BUSY_SECONDS, uri=True, check_same_thread=False, isolation_level=None
        )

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
        """A file in WAL mode is read through a `-shm` file, which a reader would make and leave behind.

        A program that has the database open keeps that file there. So without it none has, and reading
        needs no locks until the files change.
        """
        assert self._path
        self._read_at, files = None, self._state_of_files()
        if files.keys() & {"-shm", "-journal"}:
            return self._connect("mode=ro")
        with self._path.open("rb") as file:
            if file.read(19)[18:] != _IN_WAL_MODE:
                return self._connect("mode=ro")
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

    def saver(self, serde: Any, *, has_task_path: bool) -> Any:
        from langgraph.checkpoint.sqlite import SqliteSaver

        from loopscope.compat.internals import skip_setup

        @contextmanager
        def cursor(transaction: bool = True) -> Iterator[sqlite3.Cursor]:
            with self.connection() as saver.conn:  # it may have been released meanwhile
                yield saver.conn.cursor()

        with self.explaining(), self.connection() as connection:
            saver: Any = SqliteSaver(connection, serde=serde)
        saver.cursor = cursor
        skip_setup(saver, has_task_path=has_task_path)
        return saver

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self.explaining(), self.connection() as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self, *, alone: bool = False) -> Iterator[None]:
        with self.explaining(), self.connection() as connection:
            if connection.in_transaction:
                yield
                return
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.connection() as connection:
            connection.executemany(sql, rows)

    def index(self, texts: Sequence[tuple[bytes, str]]) -> None:
        self.execute_many(
            "INSERT INTO loopscope_search (rowid, text)"
            " VALUES ((SELECT id FROM loopscope_parts WHERE name = ?), ?)",
            texts,
        )

    def unindex(self, texts: Iterable[tuple[int, str]]) -> None:
        self.execute_many(
            "INSERT INTO loopscope_search (loopscope_search, rowid, text) VALUES ('delete', ?, ?)", texts
        )

    def matching(self, trigrams: Iterable[str]) -> tuple[str, str]:
        quoted = ('"' + one.replace('"', '""') + '"' for one in trigrams)
        return "SELECT rowid FROM loopscope_search WHERE loopscope_search MATCH ?", " ".join(quoted)

    def compact(self, tables: Sequence[str], freed: float) -> None:
        self.write("INSERT INTO loopscope_search (loopscope_search) VALUES ('optimize')")
        with self.explaining(), self.connection() as connection:
            is_quick = connection.execute("PRAGMA auto_vacuum").fetchone()[0] == _INCREMENTAL and freed < 0.5
            connection.executescript(
                "PRAGMA incremental_vacuum" if is_quick else "PRAGMA auto_vacuum=INCREMENTAL; VACUUM"
            )
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def bytes_used(self, tables: Sequence[str]) -> int:
        return int(self.query("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0])

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM pragma_table_info(?)", [table])}

    def containing(self, column: str, letters: Sequence[Sequence[str]]) -> tuple[str, str]:
        # In brackets nothing is special but a ^ that comes first.
        sets = ("^" if "^" in forms else f"[{''.join(forms)}]" for forms in letters)
        return f"{column} GLOB ?", f"*{''.join(sets)}*"

    def try_lock(self, name: str) -> Callable[[], None] | None:
        with self.explaining():
            try:
                with self._looking_at_locks():
                    return self._lock_file(_file_name(name), wait=False)
            except Timeout:
                return None

    def is_locked(self, name: str) -> bool:
        file = Path(f"{self._path}-locks", _file_name(name))
        try:
            if self._path is None or not file.exists():
                return self._path is None  # only this process has it, and so is alive
            with self._looking_at_locks(), FileLock(file, mode=0o600, blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # a copy in a folder that cannot be written to
            return False

    @contextmanager
    def _looking_at_locks(self) -> Iterator[None]:
        """One process at a time. To look at a lock is to take it, which another would take for an owner."""
        unlock = self._lock_file("looking", wait=True)
        try:
            yield
        finally:
            unlock()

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
        fix = _FIXES.get(code, "Check that it holds runs or LangGraph's checkpoints.")
        return StorageError(f"Cannot use {self.label}: {error}. {fix}")


def _file_name(lock: str) -> str:
    return hashlib.sha256(lock.encode(errors="replace")).hexdigest()[:32]
