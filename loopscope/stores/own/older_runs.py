"""Lists and deletes the runs of formats 1 to 5."""

import json

from loopscope.stores.database import Database
from loopscope.stores.own.schema import has_older_runs

_TABLES = ("loopscope_records", "loopscope_items", "loopscope_underway", "loopscope_runs")


def older_thread_ids(database: Database) -> list[str]:
    """Another program's thread that was stepped in place has records, and no row of its own."""
    sql = "SELECT thread_id FROM loopscope_runs UNION SELECT thread_id FROM loopscope_records"
    return [id for (id,) in database.query(sql)] if has_older_runs(database) else []


def older_ids_of_program_thread(database: Database, thread_id: str) -> list[str]:
    """Newest first."""
    sql = "SELECT thread_id, body FROM loopscope_runs ORDER BY created DESC"
    origins = (
        (id, json.loads(body)["origin"])
        for id, body in (database.query(sql) if has_older_runs(database) else ())
    )
    return [id for id, origin in origins if origin.get("attached", {}).get("thread_id") == thread_id]


def delete_older_run(database: Database, thread_id: str, *, with_checkpoints: bool) -> None:
    with database.transaction():
        for table in filter(database.has_table, (*_TABLES, *database.checkpoint_tables * with_checkpoints)):
            database.query(f"DELETE FROM {table} WHERE thread_id = ?", [thread_id])


def drop_older_tables(database: Database) -> bool:
    """Unless they still hold a run."""
    with database.transaction(alone=True):
        is_empty = not older_thread_ids(database)
        for table in _TABLES * is_empty:
            database.query(f"DROP TABLE IF EXISTS {table}")
    return is_empty


def was_underway(database: Database, thread_id: str) -> bool:
    sql = "SELECT 1 FROM loopscope_underway WHERE thread_id = ?"
    return database.has_table("loopscope_underway") and bool(database.query(sql, [thread_id]))
