"""What a replay takes."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

import loopscope
from benchmarks.figures import Figure, alternating_medians, milliseconds
from benchmarks.stepping import looping_agent
from benchmarks.talker import conversation
from loopscope.cli import main

_TURNS = 101


def replaying(folder: Path) -> Iterator[Figure]:
    """A replay is timed from reading the file to its verdict."""
    graph, path, runs = looping_agent(0), folder / "loop.json", folder / "runs.sqlite"
    with loopscope.Debugger(graph, runs) as debugger:
        debugger.start(conversation(1))
        thread_id = debugger.run().thread_id
    main(["record", thread_id, "--db", str(runs), "-o", str(path)])
    replayed = partial(milliseconds, partial(loopscope.replay, path, graph))
    with closing(sqlite3.connect(folder / "plain.sqlite", check_same_thread=False)) as connection:
        connection.execute("PRAGMA synchronous=NORMAL")
        savers = {
            "with SQLite": SqliteSaver(connection),
            "in memory": InMemorySaver(),
            "with no checkpointer": None,
        }
        for label, saver in savers.items():
            invoked = partial(milliseconds, partial(_invoke, graph.copy({"checkpointer": saver})))
            times = alternating_medians(replayed, invoked, _TURNS)
            yield Figure(f"Replaying an agent loop, against `invoke` {label}", *times, "ms", 2)


def _invoke(graph: Any) -> None:
    graph.invoke(conversation(1), {"configurable": {"thread_id": uuid.uuid4().hex}})
