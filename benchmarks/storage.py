"""Opening and listing, with no browser."""

import sqlite3
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.agent import asking_for, graph, prose
from benchmarks.figures import Figure, alternating_medians, milliseconds
from benchmarks.stepping import step_through
from benchmarks.talker import conversation, talker
from loopscope.model.spans import ToolSpan
from loopscope.queries.runs import Runs
from loopscope.stores.locations import open_database
from loopscope.stores.own.runs import RunInfo, save_run
from loopscope.stores.own.thread import OwnThread
from loopscope.values.tree import ref_of

# In a process of its own, so that its peak memory is its own. It does what the page's first request does.
_OPEN = """
import os, sys, time
import loopscope.web.server
from loopscope.sources.own_runs import OwnRuns
from benchmarks.servers import megabytes
from loopscope.stores.locations import open_database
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
        theirs = talker(999).compile(SqliteSaver(connection))
        theirs.invoke(conversation(1), _thread("t"))
        baseline = milliseconds(lambda: list(theirs.get_state_history(_thread("t"))))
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
        pages.append(
            partial(milliseconds, partial(_first_page, Runs.in_database(open_database(path, read_only=True))))
        )
    yield Figure(
        "First page of 10,000 threads, against 100", *alternating_medians(pages[0], pages[1], 15), "ms", 3
    )


def _first_page(runs: Runs) -> None:
    list(runs.listed(limit=15))


def searching(folder: Path) -> Iterator[Figure]:
    """Whole processes. Each run has 50 kB of text, and one run has the phrase that is looked for."""
    paths = [_filled(folder / f"{runs}.sqlite", runs) for runs in (2000, 20)]
    for what, words in (
        ("a rare phrase", [prose((7, 3))[900:930]]),
        ("a common word", [prose(0).split()[0], "--limit", "20"]),
    ):
        many, few = (_command("inspect", path, "--search", *words) for path in paths)
        yield Figure(
            f"Searching 2,000 runs (100 MB) for {what}, against 20",
            *alternating_medians(many, few, 7),
            "ms",
            3,
        )


def _filled(path: Path, runs: int) -> Path:
    database = open_database(path)
    for run in range(runs):
        save_run(database, RunInfo(str(run), f"Run {run}", stepped=True))
        thread = OwnThread(database, str(run))
        for page in range(12):
            result = ref_of(thread.splitter.link({"content": prose((run, page), 4200)}))
            thread.add(ToolSpan(id=page + 1, name="read_page", status="ok", output=result))
        thread.commit()
    database.release()
    return path


def showing(folder: Path) -> Iterator[Figure]:
    importing = partial(
        milliseconds, partial(subprocess.check_output, [sys.executable, "-c", "import langgraph.graph"])
    )
    for steps in (50, 500):
        step_through(graph, asking_for(steps), path := folder / f"{steps}.sqlite")
        times = alternating_medians(_command("show", "last", "--db", path), importing, 7)
        yield Figure(f"`loopscope show`, {steps} steps, against `import langgraph.graph`", *times, "ms", 1)


def _command(*words: Any) -> Callable[[], float]:
    def run() -> None:
        assert subprocess.check_output([sys.executable, "-m", "loopscope", *words])

    return partial(milliseconds, run)
