"""A Postgres database. Imported only when a Postgres URL is used, because the driver is an extra."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row, tuple_row

from loopscope.model.errors import StorageError
from loopscope.privacy.marks import HIDDEN
from loopscope.privacy.policy import hide
from loopscope.stores.database import Database, Row, trigrams_of
from loopscope.stores.postgres_locks import AdvisoryLocks, is_lost

CONNECT_SECONDS = 5
_COLUMNS = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?) AND attnum > 0"
# A tsvector holds at most 1 MB. A text with more trigrams gets this word, and every search checks it.
_MOST_TRIGRAMS, _ANYTHING = 50_000, "'anything'"
_WRITERS = "hashtextextended('loopscope:create', 0)"
# A lock's key is stored as its two halves.
_IS_LOCKED = (
    "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    " AND (classid::bigint << 32 | objid::bigint) = hashtextextended(?, 0)"
)


class PostgresDatabase(Database):
    key_type = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
    bytes_type = "BYTEA"
    keyed_table = ""
    # Each trigram is a word of its own, so that parts of words are found without an extension.
    index_tables = (
        "CREATE TABLE IF NOT EXISTS loopscope_search (part BIGINT PRIMARY KEY, trigrams TSVECTOR NOT NULL)",
        "CREATE INDEX IF NOT EXISTS loopscope_search_trigrams ON loopscope_search USING GIN (trigrams)",
    )
    checkpoint_tables = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
    writes_table = "checkpoint_writes"
    value_column = "blob"

    def __init__(self, url: str, *, read_only: bool = False) -> None:
        """`url` may also be libpq's `host=... dbname=...`."""
        self._is_url = url.startswith(("postgresql://", "postgres://"))
        self.label = hide(url if self._is_url else _without_password(url))
        self.read_only = read_only
        self._url = url
        self._lock = threading.RLock()
        self._connection: psycopg.Connection[Any] | None = None
        self._locks = AdvisoryLocks(self._connect)

    @contextmanager
    def connection(self) -> Iterator[psycopg.Connection[Any]]:
        with self._lock:
            self._locks.keep()
            if self._connection is None or is_lost(self._connection):
                self._connection = self._connect()
            with self._connection.transaction() if self.read_only else nullcontext():
                yield self._connection

    def _connect(self) -> psycopg.Connection[Any]:
        """Behind a pooler a session is shared with other programs, so nothing is set or prepared in it."""
        connection = psycopg.connect(
            self._url,
            autocommit=True,
            prepare_threshold=None,
            row_factory=dict_row,
            connect_timeout=CONNECT_SECONDS,
        )
        connection.read_only = self.read_only or None  # psycopg then begins with BEGIN READ ONLY
        return connection

    def saver(self, serde: Any, *, has_task_path: bool) -> Any:
        from langgraph.checkpoint.postgres import PostgresSaver

        @contextmanager
        def cursor(**options: Any) -> Iterator[Any]:
            # The connection may have been released meanwhile, or lost in a server restart.
            with self.connection() as saver.conn, PostgresSaver._cursor(saver, **options) as opened:
                yield opened

        with self.explaining(), self.connection() as connection:
            saver: Any = PostgresSaver(connection, serde=serde)
        saver._cursor = cursor
        if not has_task_path:  # setup() would add the column, and so change the database
            saver.SELECT_SQL = saver.SELECT_SQL.replace("cw.task_path", "''")
            saver.SELECT_PENDING_SENDS_SQL = saver.SELECT_PENDING_SENDS_SQL.replace("task_path, ", "")
        return saver

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self.explaining(), self.connection() as connection:
            cursor = connection.cursor(row_factory=tuple_row).execute(_sql(sql), parameters)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def transaction(self, *, alone: bool = False) -> Iterator[None]:
        with self.explaining(), self.connection() as connection:
            if connection.info.transaction_status != TransactionStatus.IDLE:
                yield
                return
            with connection.transaction():
                connection.execute(f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({_WRITERS})")
                yield

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.connection() as connection:
            connection.cursor().executemany(_sql(sql), rows)

    def index(self, texts: Sequence[tuple[bytes, str]]) -> None:
        self.execute_many(
            "INSERT INTO loopscope_search SELECT id, ?::tsvector FROM loopscope_parts WHERE name = ?"
            " ON CONFLICT DO NOTHING",
            [(_words_of(text), name) for name, text in texts],
        )

    def unindex(self, texts: Iterable[tuple[int, str]]) -> None:
        self.query("DELETE FROM loopscope_search WHERE part = ANY(?)", [[id for id, _ in texts]])

    def matching(self, trigrams: Iterable[str]) -> tuple[str, str]:
        words = " & ".join(map(_lexeme, trigrams))
        return "SELECT part FROM loopscope_search WHERE trigrams @@ ?::tsquery", f"({words}) | {_ANYTHING}"

    def compact(self, tables: Sequence[str], freed: float) -> None:
        """Only FULL makes the files smaller, but it stops all writers. Without it the room is used again."""
        self.query(f"VACUUM ({'FULL, ' * (freed > 0.25)}SKIP_LOCKED) {', '.join(tables)}")

    def bytes_used(self, tables: Sequence[str]) -> int:
        sql = "SELECT SUM(pg_total_relation_size(name::regclass)) FROM unnest(?::text[]) AS name"
        return int(self.query(sql, [list(tables)])[0][0])

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self.query(_COLUMNS, [table])}

    def containing(self, column: str, letters: Sequence[Sequence[str]]) -> tuple[str, str]:
        return f"{column} ~ ?", "".join(f"(?:{'|'.join(map(re.escape, forms))})" for forms in letters)

    def is_locked(self, name: str) -> bool:
        return bool(self.query(_IS_LOCKED, [name]))

    def try_lock(self, name: str) -> Callable[[], None] | None:
        with self._lock, self.explaining():
            if not self._locks.take(name):
                return None

        def unlock() -> None:
            with self._lock:
                self._locks.drop(name)

        return unlock

    def release(self) -> None:
        with self._lock:
            if self._connection and not self._locks.held:
                self._connection.close()
                self._locks.close()

    def explain(self, error: BaseException) -> StorageError | None:
        if not isinstance(error, psycopg.Error):
            return None
        if isinstance(error, psycopg.ProgrammingError) and error.sqlstate is None:
            return StorageError(self._why_unparsed(str(error)))
        detail = str(error).split("\n")[0]
        if self._is_url and self._url.count("@") > 1:  # libpq took the password's end for the host's name
            detail = f"its password ({HIDDEN}) holds an @, which must be written as %40"
        form = "URL" if self._is_url else "connection string"
        fix = f"Check that the server is running and that the {form} is right, then try again."
        if isinstance(error, psycopg.errors.UndefinedColumn):
            fix = "Its tables are from an old LangGraph; run PostgresSaver.setup() on a copy."
        if "query_wait_timeout" in detail:
            fix = (
                "The pooler has no free connection. A Loopscope that drives a run needs two; raise pool_size."
            )
        return StorageError(f"Cannot use {self.label}: {detail}. {fix}")

    def _why_unparsed(self, complaint: str) -> str:
        """libpq quotes the part that it cannot parse, which may be the password."""
        if not self._is_url:
            return (
                "That is not a valid Postgres connection string. Write it as host=... dbname=... user=..., "
                "with single quotes around a value that has a space."
            )
        option = re.search(r'query parameter: "(\w+)"', complaint)
        if option and re.search(f"[?&]{option[1]}=", self.label):
            return (
                f"{self.label} has the option {option[1]}, which Postgres does not know. Take it off the URL."
            )
        return f"{self.label} is not a valid Postgres URL. Percent-encode special characters."


def _without_password(keywords: str) -> str:
    try:
        options = conninfo_to_dict(keywords)
    except psycopg.ProgrammingError:
        return "that connection string"
    if any(re.search(r";\s*\w+\s*=", str(value)) for key, value in options.items() if "password" not in key):
        raise StorageError("Separate the parts of a Postgres connection string with spaces, not semicolons.")
    secret = [key for key in options if re.search("password|secret|scram", key)]
    return make_conninfo(keywords, **dict.fromkeys(secret, HIDDEN))


def _sql(sql: str) -> Any:
    return sql.replace("?", "%s")


def _words_of(text: str) -> str:
    trigrams = trigrams_of(text)
    return _ANYTHING if len(trigrams) > _MOST_TRIGRAMS else " ".join(map(_lexeme, trigrams))


def _lexeme(trigram: str) -> str:
    return "'" + trigram.replace("\\", "\\\\").replace("'", "''") + "'"
