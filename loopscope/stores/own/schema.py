"""Makes our tables, and tells which format a database has."""

from loopscope.model.errors import StorageError
from loopscope.stores.database import Database

FORMAT_VERSION = 6
_TABLES = (
    "loopscope_format (version INTEGER PRIMARY KEY)",
    "loopscope_summaries (number {key}, thread_id TEXT NOT NULL UNIQUE, name TEXT NOT NULL,"
    " created DOUBLE PRECISION NOT NULL, active DOUBLE PRECISION NOT NULL, stepped INTEGER NOT NULL,"
    " checkpoints INTEGER NOT NULL DEFAULT 0, size BIGINT NOT NULL DEFAULT 0,"
    " status TEXT NOT NULL DEFAULT 'waiting', owner TEXT NOT NULL DEFAULT '',"
    " faulty INTEGER NOT NULL DEFAULT 0, program_thread_id TEXT, graph TEXT NOT NULL DEFAULT '',"
    " tokens BIGINT, cost DOUBLE PRECISION, seconds DOUBLE PRECISION, outcome TEXT NOT NULL DEFAULT '{{}}')",
    "loopscope_settings (run BIGINT PRIMARY KEY, body {bytes} NOT NULL)",
    "loopscope_log (run BIGINT NOT NULL, number INTEGER NOT NULL, body {bytes} NOT NULL,"
    " PRIMARY KEY (run, number))",
    "loopscope_parts (id {key}, name {bytes} NOT NULL UNIQUE, body {bytes} NOT NULL)",
    "loopscope_uses (run BIGINT NOT NULL, part BIGINT NOT NULL, PRIMARY KEY (run, part)) {keyed}",
    "loopscope_breakpoints (thread_id TEXT PRIMARY KEY, body TEXT NOT NULL)",
)
_INDEXES = (
    "loopscope_summaries_active ON loopscope_summaries (active)",
    "loopscope_uses_part ON loopscope_uses (part)",
)


def version_of(database: Database) -> int:
    """0 for a database with no runs of ours."""
    if not database.has_table("loopscope_format"):
        return 0
    return int(database.query("SELECT MAX(version) FROM loopscope_format")[0][0] or 0)


def has_own_runs(database: Database) -> bool:
    return not database.read_only or database.has_table("loopscope_summaries")


def has_older_runs(database: Database) -> bool:
    """Formats 1 to 5 kept runs in LangGraph's tables, with this one beside them."""
    return database.has_table("loopscope_runs")


def check_format(database: Database) -> None:
    if (version := version_of(database)) > FORMAT_VERSION:
        raise StorageError(
            f"{database.label} holds runs in format {version}, and this Loopscope reads up to "
            f"{FORMAT_VERSION}. Upgrade Loopscope."
        )


def create_tables(database: Database) -> None:
    database.prepare()
    if version_of(database) == FORMAT_VERSION:
        return
    types = {"key": database.key_type, "bytes": database.bytes_type, "keyed": database.keyed_table}
    with database.transaction(alone=True):  # IF NOT EXISTS alone fails when two processes race
        for table in _TABLES:
            database.query(f"CREATE TABLE IF NOT EXISTS {table.format(**types)}")
        for statement in (*(f"CREATE INDEX IF NOT EXISTS {one}" for one in _INDEXES), *database.index_tables):
            database.query(statement)
        database.query("INSERT INTO loopscope_format VALUES (?) ON CONFLICT DO NOTHING", [FORMAT_VERSION])
