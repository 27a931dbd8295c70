"""Databases as another LangGraph program leaves them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver

from loopscope.history.history import History
from loopscope.stores.locations import open_database

DUMPS = Path(__file__).parents[1] / "fixtures" / "releases"


def is_postgres(db: str) -> bool:
    return db.startswith("postgresql://")


@contextmanager
def their_saver(db: str, serde: Any = None) -> Iterator[Any]:
    if is_postgres(db):
        from langgraph.checkpoint.postgres import PostgresSaver

        with PostgresSaver.from_conn_string(db) as saver:
            saver.serde = serde or saver.serde
            saver.setup()
            yield saver
    else:
        with closing(sqlite3.connect(db, check_same_thread=False)) as connection:
            yield SqliteSaver(connection, serde=serde)


def thread(thread_id: str = "t") -> dict[str, Any]:
    return {"configurable": {"thread_id": thread_id}}


def record(db: str, graph: Any, *inputs: Any, thread_id: str = "t", serde: Any = None, **options: Any) -> Any:
    """Invoke the graph with each input in turn. Returns LangGraph's own history, oldest first."""
    with their_saver(db, serde) as saver:
        graph = graph.copy({"checkpointer": saver})
        for input in inputs:
            graph.invoke(input, thread(thread_id), **options)
        return list(graph.get_state_history(thread(thread_id)))[::-1]


def execute(db: str, sql: str, parameters: Any = ()) -> list[tuple[Any, ...]]:
    if is_postgres(db):
        import psycopg

        with psycopg.connect(db) as connection:
            cursor = connection.execute(sql.replace("?", "%s"), parameters)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(db)) as file, file:
        return file.execute(sql, parameters).fetchall()


def restore_dump(name: str, db: str) -> str:
    """Fill an empty database with the threads that another release wrote."""
    sql = (DUMPS / f"{name}.sql").read_text()
    if is_postgres(db):
        import psycopg

        with psycopg.connect(db) as connection:
            connection.execute(sql)
    else:
        with closing(sqlite3.connect(db)) as file:
            file.executescript(sql)
    return db


def read(db: str, thread_id: str = "t") -> History:
    """A thread, read without its graph."""
    history = History(open_database(db, read_only=True), thread_id)
    history.refresh()
    return history
