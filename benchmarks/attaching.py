"""What recording adds to a program's own calls."""

import asyncio
import os
import sqlite3
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.figures import Figure, alternating_medians, milliseconds
from benchmarks.stepping import looping_agent
from benchmarks.talker import conversation

_IN_A_ROW = 5  # Loopscope then stores one call while the program makes the next
_TURNS = {
    "`invoke` with SQLite": 101,
    "`invoke` in memory": 101,
    "`ainvoke` in memory": 101,
    f"`invoke` with SQLite, {_IN_A_ROW} calls in a row": 31,
}


def attaching(folder: Path) -> Iterator[Figure]:
    """Two programs take turns, so that both meet the same machine. One of them is under `exec`."""
    program = [sys.executable, "-m", "benchmarks.attaching", str(folder)]
    under_exec = [sys.executable, "-m", "loopscope", "exec", "--no-page", "--db", str(folder / "runs.sqlite")]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        subprocess.Popen([*under_exec, "--", *program], stderr=subprocess.DEVNULL, **pipes) as recorded,
        subprocess.Popen(program, **pipes) as alone,
    ):
        for form, turns in _TURNS.items():
            times = alternating_medians(partial(_timed, recorded, form), partial(_timed, alone, form), turns)
            yield Figure(f"Recording an agent loop with an instant model, against {form}", *times, "ms", 1.3)


def _timed(program: Any, form: str) -> float:
    time.sleep(0.15)  # Loopscope may still be storing the last turn, which must not slow the baseline
    print(form, file=program.stdin)
    return float(program.stdout.readline())


def _call_when_asked(folder: str) -> None:
    connection = sqlite3.connect(Path(folder, f"{os.getpid()}.sqlite"), check_same_thread=False)
    connection.execute("PRAGMA synchronous=NORMAL")
    savers = SqliteSaver(connection), InMemorySaver()
    on_disk, in_memory = (looping_agent(0).copy({"checkpointer": saver}) for saver in savers)
    forms = (
        lambda: on_disk.invoke(*_new_thread()),
        lambda: in_memory.invoke(*_new_thread()),
        lambda: asyncio.run(in_memory.ainvoke(*_new_thread())),
        lambda: [on_disk.invoke(*_new_thread()) for _ in range(_IN_A_ROW)],
    )
    calls = dict(zip(_TURNS, forms))
    for form in sys.stdin:
        print(milliseconds(calls[form.strip()]), flush=True)


def _new_thread() -> tuple[Any, Any]:
    return conversation(1), {"configurable": {"thread_id": uuid.uuid4().hex}}


if __name__ == "__main__":
    _call_when_asked(sys.argv[1])
