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

_TURNS = 61
_FORMS = ("`invoke` with SQLite", "`invoke` in memory", "`ainvoke` in memory")


def attaching(folder: Path) -> Iterator[Figure]:
    """Two programs take turns, so that both meet the same machine. One of them is under `exec`."""
    program = [sys.executable, "-m", "benchmarks.attaching", str(folder)]
    under_exec = [sys.executable, "-m", "loopscope", "exec", "--no-page", "--db", str(folder / "runs.sqlite")]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        subprocess.Popen([*under_exec, "--", *program], stderr=subprocess.DEVNULL, **pipes) as recorded,
        subprocess.Popen(program, **pipes) as alone,
    ):
        for form in _FORMS:
            times = alternating_medians(partial(_timed, recorded, form), partial(_timed, alone, form), _TURNS)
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
    calls = dict(
        zip(_FORMS, (on_disk.invoke, in_memory.invoke, lambda *given: asyncio.run(in_memory.ainvoke(*given))))
    )
    for form in sys.stdin:
        config = {"configurable": {"thread_id": uuid.uuid4().hex}}
        print(milliseconds(partial(calls[form.strip()], conversation(1), config)), flush=True)


if __name__ == "__main__":
    _call_when_asked(sys.argv[1])
