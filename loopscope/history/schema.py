"""Loopscope's own tables, which sit beside LangGraph's. docs/architecture.md describes the format."""

from loopscope.errors import StorageError
from loopscope.history.database import Database

FORMAT_VERSION = 1
RUN_TABLES = ("loopscope_runs", "loopscope_records", "loopscope_items")
_TABLES = (
    "loopscope_format (version INTEGER PRIMARY KEY)",
    "loopscope_runs (thread_id TEXT PRIMARY KEY, name TEXT NOT NULL, created DOUBLE PRECISION NOT NULL,"
    " stepped INTEGER NOT NULL, body TEXT NOT NULL)",
    "loopscope_records (thread_id TEXT NOT NULL, number INTEGER NOT NULL, kind TEXT NOT NULL,"
    " body TEXT NOT NULL, PRIMARY KEY (thread_id, number))",
    "loopscope_items (thread_id TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL,"
    " PRIMARY KEY (thread_id, number))",
)


def is_ours(database: Database) -> bool:
    return database.has_table("loopscope_format")


def check_format(database: Database) -> None:
    version = database.query("SELECT MAX(version) FROM loopscope_format")[0][0] if is_ours(database) else None
    if version is not None and version > FORMAT_VERSION:
        raise StorageError(
            f"{database.label} holds runs in format {version}, and this Loopscope reads up to "
            f"{FORMAT_VERSION}. Upgrade Loopscope."
        )


def create_tables(database: Database) -> None:
    if not database.has_table("loopscope_items") or not database.query("SELECT 1 FROM loopscope_format"):
        database.write(
            [
                *((f"CREATE TABLE IF NOT EXISTS {table}", ()) for table in _TABLES),
                ("INSERT INTO loopscope_format VALUES (?) ON CONFLICT DO NOTHING", [FORMAT_VERSION]),
            ]
        )
