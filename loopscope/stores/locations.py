"""Opens a database from a path, a URL or a Postgres connection string."""

import os
import re
from pathlib import Path

from loopscope.files.paths import typed_path
from loopscope.model.errors import StorageError
from loopscope.stores.checkpoints.tables import has_checkpoints
from loopscope.stores.database import Database
from loopscope.stores.own.schema import check_format, create_tables, has_own_runs
from loopscope.stores.sqlite import SqliteDatabase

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
        if not (has_checkpoints(database) or has_own_runs(database)):
            raise StorageError(
                f"{database.label} is not a LangGraph checkpoint database: it lacks the tables `checkpoints` "
                f"and `{database.writes_table}`. Open the database that your graph's checkpointer writes to."
            )
        if not read_only:
            create_tables(database)
    except StorageError:
        database.release()
        raise
    return database


def from_any_folder(location: str | os.PathLike[str]) -> str:
    """The same database, named in a way that does not depend on the working folder."""
    text = os.fspath(location).strip()
    return text if _for_libpq(text) else str(typed_path(_sqlite_path(text)).resolve())


def _connect(location: str | None, read_only: bool) -> Database:
    if location is None:
        return SqliteDatabase(None)
    if not (address := _for_libpq(location)):
        return SqliteDatabase(Path(_sqlite_path(location)), read_only=read_only)
    try:
        from loopscope.stores.postgres import PostgresDatabase
    except ImportError:
        raise StorageError(
            "Postgres needs its driver: pip install langgraph-checkpoint-postgres 'psycopg[binary]'"
        ) from None
    return PostgresDatabase(address, read_only=read_only)


def _for_libpq(location: str) -> str | None:
    """None if it is no address of a Postgres server."""
    if url := _POSTGRES_URL.match(location):
        scheme = "postgresql://" if url[1] else "postgres://"
        return scheme + _ASYNCPG_SSL.sub("sslmode=", location[url.end() :])
    return location if _KEYWORDS.match(location) else None


def _sqlite_path(location: str) -> str:
    path = _SQLITE_URL.sub("", location)
    if "://" in path or re.search(r"(password|pwd)\s*=", path, re.IGNORECASE):
        shown = path if "://" in path else "That"
        raise StorageError(f"{shown} is neither a SQLite path nor a postgresql:// URL. Use one of those.")
    return path
