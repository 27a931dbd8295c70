"""Tells whether a database has checkpoint tables that can be read."""

from loopscope.model.errors import StorageError
from loopscope.stores.database import Database

_CHECKPOINT_COLUMNS = {"thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint", "metadata"}


def has_checkpoints(database: Database) -> bool:
    """Raises for tables that would be misread."""
    columns = database.columns("checkpoints")
    if "thread_ts" in columns:
        raise StorageError(
            f"{database.label} has the tables of LangGraph 0.1 or earlier (mid-2024), with `thread_ts` in "
            "place of `checkpoint_id`. Neither Loopscope nor a later LangGraph reads those. Read it with "
            "get_state_history in the release that wrote it."
        )
    if {"checkpoint_ns", "checkpoint"} <= columns and "checkpoint_id" not in columns:
        raise StorageError(
            f"{database.label} was written by ShallowPostgresSaver, which keeps only each thread's latest "
            "checkpoint, so it has no steps to show. Have your program use PostgresSaver, with tables "
            "of its own."
        )
    if columns and (lacking := sorted(_CHECKPOINT_COLUMNS - columns)):
        raise StorageError(
            f"{database.label} is not a LangGraph checkpoint database: its table `checkpoints` lacks "
            f"{', '.join(lacking)}. Choose another database."
        )
    return bool(columns) and database.has_table(database.writes_table)


def has_thread(database: Database, thread_id: str) -> bool:
    sql = "SELECT 1 FROM checkpoints WHERE thread_id = ? LIMIT 1"
    return has_checkpoints(database) and bool(database.query(sql, [thread_id]))


def has_any_thread(database: Database) -> bool:
    return has_checkpoints(database) and bool(database.query("SELECT 1 FROM checkpoints LIMIT 1"))
