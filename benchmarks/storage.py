"""Opening and listing, with no browser."""

import sqlite3
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.figures import Figure, alternating_medians, milliseconds
from benchmarks.talker import conversation, talker
from loopscope.stores.catalog import list_threads
from loopscope.stores.opening import open_database

# In a process of its own, so that its peak memory is its own. It does what the page's first request does.
_OPEN = """
import os, sys, time
import loopscope.ui.server
from benchmarks.servers import megabytes
from loopscope.stores.opening import open_database
from loopscope.sessions.exchange import exchange
from loopscope.sessions.protocol import Request
from loopscope.sessions.session import Preferences
from loopscope.sessions.registry import Registry

registry, start = Registry(OwnRuns()), time.perf_counter()
session = registry.inspect(open_database(sys.argv[1], read_only=True), "t", Preferences())
viewers = registry.viewers_of(session.id)
reply = exchange(registry, viewers, Request(tab="t"))
first = time.perf_counter() - start
assert any(entry["id"] == reply.state.place.at and "values" in entry for entry in reply.entries)
while reply.state.loading:
    reply = exchange(registry, viewers, Request(tab="t", entries=len(viewers.session.log.entries)))
print(first * 1000, (time.perf_counter() - start) * 1000, megabytes(os.getpid()))
"""


def _thread(id: str) -> Any:
    return {"configurable": {"thread_id": id}}


def opening(folder: Path) -> Iterator[Figure]:
    path = folder / "long.sqlite"
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        graph = talker(999).compile(SqliteSaver(connection))
        graph.invoke(conversation(1), _thread("t"))
        baseline = milliseconds(lambda: list(graph.get_state_history(_thread("t"))))
    first, whole, memory = map(float, subprocess.check_output([sys.executable, "-c", _OPEN, path]).split())
    yield Figure(
        "Open 1,000 checkpoints (timeline and head), against `get_state_history`",
        first,
        baseline,
        "ms",
        1 / 50,
    )
    yield Figure("Then read every step and its findings, against the same", whole, baseline, "ms", 1)
    yield Figure("Memory of that process, against the limit", memory, 350, "MB", 1)


def listing(folder: Path) -> Iterator[Figure]:
    pages = []
    for threads in (10_000, 100):
        path = folder / f"{threads}.sqlite"
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            talker(3).compile(SqliteSaver(connection)).invoke(conversation(1), _thread("first"))
            rows = connection.execute("SELECT * FROM checkpoints").fetchall()
            copies = [
                (id, *row[1:]) for id in (str(uuid.uuid4()) for _ in range(threads - 1)) for row in rows
            ]
            connection.executemany(
                f"INSERT INTO checkpoints VALUES ({', '.join('?' * len(rows[0]))})", copies
            )
            connection.commit()
        pages.append(partial(milliseconds, partial(list_threads, open_database(path, read_only=True))))
    yield Figure(
        "First page of 10,000 threads, against 100", *alternating_medians(pages[0], pages[1], 15), "ms", 3
    )
