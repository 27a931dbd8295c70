"""Opens a database from a path or URL."""

import os
from pathlib import Path

from loopscope.records.errors import StorageError
from loopscope.stores.database import Database
from loopscope.stores.schema import check_format, create_tables
from loopscope.stores.sqlite import SqliteDatabase
from loopscope.values.redaction import redact

Location = str | os.PathLike[str] | None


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
    if location.startswith(("postgresql://", "postgres://")):
        try:
            from loopscope.stores.postgres import PostgresDatabase
        except ImportError:
            raise StorageError(
                "Postgres needs its driver: pip install langgraph-checkpoint-postgres 'psycopg[binary]'"
            ) from None
        return PostgresDatabase(location, read_only=read_only)
    path = location.removeprefix("sqlite:///")
    if "://" in path or "password=" in path:
        shown = redact(path) if "://" in path else "That"
        raise StorageError(f"{shown} is neither a SQLite path nor a postgresql:// URL. Use one of those.")
    return SqliteDatabase(Path(path), read_only=read_only)
