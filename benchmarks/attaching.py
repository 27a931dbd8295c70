"""What recording adds to a program: time, memory and disk."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.agent import RESULT_BYTES
from benchmarks.figures import Figure, alternating_medians
from loopscope.stores.locations import open_database
from loopscope.stores.own.parts import part_in
from loopscope.values.tree import text_in

# FILE.py:NAME,INPUT.json of a project of your own to measure as well. It must run without a checkpointer.
PROJECT = "LOOPSCOPE_BENCH_PROJECT"
_PROGRAM = [sys.executable, "-m", "benchmarks.agent"]
_LONG_TEXT = 256  # characters. Anything shorter may be an id or a name, and does not count as the run's text


def attaching(folder: Path) -> Iterator[Figure]:
    """Two programs take turns, so that both meet the same machine. One of them is under `exec`."""
    runs = {"50 steps": ("50", 21), "500 steps": ("500", 5)}
    if project := os.environ.get(PROJECT):
        graph, _, input_file = project.partition(",")
        runs["the project"] = json.dumps([*graph.rsplit(":", 1), input_file]), 7
    with _program(folder / "timed.sqlite") as recorded, _program(None) as alone:
        for what, (line, turns) in runs.items():
            times = alternating_medians(partial(_time, recorded, line), partial(_time, alone, line), turns)
            yield Figure(f"A program's time under `exec`, {what}, against the program alone", *times, "ms", 2)
    with _program(folder / "long.sqlite") as recorded, _program(None) as alone:
        peak, usual = (_run(program, "1000")[1] for program in (recorded, alone))
    yield Figure("Its peak memory, 1,000 steps, against the program alone", peak, usual, "MB", 1.3)
    for what, (line, _) in runs.items():
        with _program(path := folder / f"{what}.sqlite") as recorded:
            _run(recorded, line)
        text = int(line) // 2 * RESULT_BYTES if line.isdecimal() else _distinct_text(path)
        yield Figure(
            f"Disk with the index, {what}, against its text", path.stat().st_size / 1e3, text / 1e3, "kB", 4
        )


@contextmanager
def _program(database: Path | None) -> Iterator[Any]:
    under_exec = [sys.executable, "-m", "loopscope", "exec", "--no-page", "--db", str(database), "--"]
    pipes: dict[str, Any] = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
    }
    with subprocess.Popen(
        [*under_exec * bool(database), *_PROGRAM], text=True, bufsize=1, **pipes
    ) as process:
        yield process


def _run(program: Any, line: str) -> list[float]:
    print(line, file=program.stdin)
    return list(map(float, program.stdout.readline().split()))


def _time(program: Any, line: str) -> float:
    taken = _run(program, line)[0]
    time.sleep(0.3 + taken / 1000)  # Loopscope may still be storing it, which must not slow the other program
    return taken


def _distinct_text(path: Path) -> int:
    bodies = open_database(path, read_only=True).query("SELECT body FROM loopscope_parts")
    texts = {text_in(part_in(body)) for (body,) in bodies}
    return sum(len(text.encode()) for text in texts if len(text) >= _LONG_TEXT)
