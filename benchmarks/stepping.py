"""What stepping in-process adds to a run."""

import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.figures import Figure, alternating_medians, milliseconds
from benchmarks.talker import conversation, talker
from loopscope import Debugger

_STEPS = 100
_ROUNDS = 20
_MODEL_SECONDS = 0.02


def stepping(folder: Path) -> Iterator[Figure]:
    stepped, invoked = _stepped_and_invoked(folder / "empty", talker(_STEPS + 1).compile())
    yield Figure(
        "Time that stepping adds to each step, against the limit", (stepped - invoked) / _STEPS, 2, "ms", 1
    )
    times = _stepped_and_invoked(folder / "agent", _looping_agent(_MODEL_SECONDS))
    what = f"Stepping an agent loop with a model that takes {_MODEL_SECONDS * 1000:.0f} ms, against `invoke`"
    yield Figure(what, *times, "ms", 1.3)


def step_through(graph: Any, input: Any, database: Path) -> str:
    """Gives the run's id."""
    with Debugger(graph, database) as debugger:
        stop = debugger.start(input)
        while stop.reason != "finished":
            stop = debugger.run()
    return stop.thread_id


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


class _Model(GenericFakeChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self


def _looping_agent(seconds: float) -> Any:
    def replies() -> Iterator[AIMessage]:
        while True:
            for number in range(_ROUNDS + 1):
                time.sleep(seconds)
                call = {"name": "add", "args": {"a": number, "b": 1}, "id": f"call-{number}"}
                yield AIMessage("", tool_calls=[call]) if number < _ROUNDS else AIMessage("Done.")

    return create_agent(_Model(messages=replies()), [add])


def _stepped_and_invoked(folder: Path, graph: Any) -> tuple[float, float]:
    """Both store each step in SQLite, with the same settings."""
    folder.mkdir()
    with (
        closing(sqlite3.connect(folder / "plain.sqlite", check_same_thread=False)) as connection,
        Debugger(graph, folder / "stepped.sqlite") as debugger,
    ):
        connection.execute("PRAGMA synchronous=NORMAL")
        plain = graph.copy({"checkpointer": SqliteSaver(connection)})

        def stepped() -> None:
            debugger.start(conversation(1))
            while debugger.step().reason != "finished":
                pass

        def invoked() -> None:
            plain.invoke(conversation(1), {"configurable": {"thread_id": uuid.uuid4().hex}})

        return alternating_medians(partial(milliseconds, stepped), partial(milliseconds, invoked), 9)
