"""Loopscope's own tables, which sit beside LangGraph's. docs/architecture.md describes the format."""

from loopscope.records.errors import StorageError
from loopscope.stores.database import Database

FORMAT_VERSION = 5
RUN_TABLES = ("loopscope_runs", "loopscope_records", "loopscope_items", "loopscope_breakpoints")
UNDERWAY_TABLE = "loopscope_underway"
_TABLES = (
    "loopscope_format (version INTEGER PRIMARY KEY)",
    "loopscope_runs (thread_id TEXT PRIMARY KEY, name TEXT NOT NULL, created DOUBLE PRECISION NOT NULL,"
    " stepped INTEGER NOT NULL, body TEXT NOT NULL)",
    "loopscope_records (thread_id TEXT NOT NULL, number INTEGER NOT NULL, kind TEXT NOT NULL,"
    " body TEXT NOT NULL, PRIMARY KEY (thread_id, number))",
    "loopscope_items (thread_id TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL,"
    " PRIMARY KEY (thread_id, number))",
    "loopscope_breakpoints (thread_id TEXT PRIMARY KEY, body TEXT NOT NULL)",
    f"{UNDERWAY_TABLE} (thread_id TEXT PRIMARY KEY)",
)


def is_ours(database: Database) -> bool:
    return database.has_table("loopscope_format")


def _version(database: Database) -> int:
    """0 for a database with no runs of ours."""
    rows = database.query("SELECT MAX(version) FROM loopscope_format") if is_ours(database) else [(0,)]
    return int(rows[0][0] or 0)


def check_format(database: Database) -> None:
    if (version := _version(database)) > FORMAT_VERSION:
        raise StorageError(
            f"{database.label} holds runs in format {version}, and this Loopscope reads up to "
            f"{FORMAT_VERSION}. Upgrade Loopscope."
        )


def create_tables(database: Database) -> None:
    """This also upgrades older formats. They lack tables and forms of record, and no row has to change."""
    if _version(database) < FORMAT_VERSION:
        database.write(
            [
                *((f"CREATE TABLE IF NOT EXISTS {table}", ()) for table in _TABLES),
                ("INSERT INTO loopscope_format VALUES (?) ON CONFLICT DO NOTHING", [FORMAT_VERSION]),
            ]
        )
