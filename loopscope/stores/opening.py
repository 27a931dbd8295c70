"""Opens a database from a path, a URL or a Postgres connection string."""

import os
import re
from pathlib import Path

from loopscope.records.errors import StorageError
from loopscope.stores.database import Database
from loopscope.stores.schema import check_format, create_tables
from loopscope.stores.sqlite import SqliteDatabase
from loopscope.values.redaction import redact

Location = str | os.PathLike[str] | None
# SQLAlchemy names its driver in the scheme, as in postgresql+psycopg://.
_POSTGRES_URL = re.compile(r"\Apostgres(ql)?(\+\w+)?://", re.IGNORECASE)
_SQLITE_URL = re.compile(r"\Asqlite(\+\w+)?:///", re.IGNORECASE)
_ASYNCPG_SSL = re.compile(r"(?<=[?&])ssl=(?=disable|allow|prefer|require|verify-)")
_KEYWORDS = re.compile(
    r"(\w+\s*=.*\s)?(host|hostaddr|port|dbname|user|service)\s*=", re.DOTALL | re.IGNORECASE
)


def open_database(location: Location, *, read_only: bool = False) -> Database:
    """None is a database in memory. With `read_only`, nothing is created or changed."""
    database = _connect(None if location is None else os.fspath(location).strip(), read_only)
    try:
        check_format(database)
        if not read_only:
            create_tables(database)
    except StorageError:
        database.release()
        raise
    return database


def _connect(location: str | None, read_only: bool) -> Database:
    if location is None:
        return SqliteDatabase(None)
    if url := _POSTGRES_URL.match(location):
        scheme = "postgresql://" if url[1] else "postgres://"
        location = scheme + _ASYNCPG_SSL.sub("sslmode=", location[url.end() :])
    if url or _KEYWORDS.match(location):
        try:
            from loopscope.stores.postgres import PostgresDatabase
        except ImportError:
            raise StorageError(
                "Postgres needs its driver: pip install langgraph-checkpoint-postgres 'psycopg[binary]'"
            ) from None
        return PostgresDatabase(location, read_only=read_only)
    path = _SQLITE_URL.sub("", location)
    if "://" in path or re.search(r"(password|pwd)\s*=", path, re.IGNORECASE):
        shown = redact(path) if "://" in path else "That"
        raise StorageError(f"{shown} is neither a SQLite path nor a postgresql:// URL. Use one of those.")
    return SqliteDatabase(Path(path), read_only=read_only)
