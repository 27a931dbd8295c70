"""What a replay takes."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import loopscope
from benchmarks.agent import asking_for, graph
from benchmarks.figures import Figure, alternating_medians, milliseconds
from benchmarks.stepping import step_through
from loopscope.cli import main

_PEAK = """
import pathlib, re, sys, loopscope
from benchmarks.agent import graph
loopscope.replay(sys.argv[1], graph)
print(re.findall(r"VmHWM:\\s+(\\d+)", pathlib.Path("/proc/self/status").read_text())[0])
"""


def replaying(folder: Path) -> Iterator[Figure]:
    """A replay is timed from reading the file to its verdict."""
    for steps, turns in ((50, 15), (500, 3)):
        replay = partial(loopscope.replay, _recorded(folder, steps), graph)
        run = partial(graph.invoke, asking_for(steps))
        times = alternating_medians(partial(milliseconds, replay), partial(milliseconds, run), turns)
        yield Figure(f"Replaying {steps} steps, against a plain `invoke`", *times, "ms", 3)
        stepped = partial(step_through, graph, asking_for(steps), folder / "stepped.sqlite")
        times = alternating_medians(partial(milliseconds, replay), partial(milliseconds, stepped), turns)
        yield Figure(f"Replaying {steps} steps, against stepping that run", *times, "ms", 3)
    commands = ([sys.executable, "-c", _PEAK, str(_recorded(folder, steps))] for steps in (1000, 100))
    long, short = (int(subprocess.check_output(command)) / 1e3 for command in commands)
    yield Figure("A replay's peak memory at 1,000 steps, against 100", long, short, "MB", 1.5)


def _recorded(folder: Path, steps: int) -> Path:
    path, runs = folder / f"{steps}.json", folder / f"{steps}.sqlite"
    step_through(graph, asking_for(steps), runs)
    main(["record", "last", "--db", str(runs), "-o", str(path)])
    return path
