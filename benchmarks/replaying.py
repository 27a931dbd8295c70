"""What a replay takes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import loopscope
from benchmarks.agent import asking_for, graph
from benchmarks.figures import Figure, alternating_medians, milliseconds
from benchmarks.stepping import step_through
from loopscope.cli import main


def replaying(folder: Path) -> Iterator[Figure]:
    """A replay is timed from reading the file to its verdict, and for each step."""
    replays = []
    for steps in (500, 50):
        path, runs = folder / f"{steps}.json", folder / f"{steps}.sqlite"
        step_through(graph, asking_for(steps), runs)
        main(["record", "last", "--db", str(runs), "-o", str(path)])
        replays.append(partial(milliseconds, partial(loopscope.replay, path, graph)))
    long, short = alternating_medians(replays[0], replays[1], 3)
    yield Figure("A step of a replay of 500 steps, against one of 50", long / 500, short / 50, "ms", 2)
